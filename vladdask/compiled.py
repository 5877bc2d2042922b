"""The one way in which this package compiles Python."""

from collections.abc import Callable
from contextlib import suppress
from typing import ParamSpec, TypeVar, cast

import numba

P = ParamSpec("P")
R = TypeVar("R")


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile `function` on its first call, without the GIL, and keep the machine code on disk.

    Sums may be reordered and fused, so that they vectorise. NaN and infinity keep their meaning.
    """
    dispatcher = numba.njit(
        function, nogil=True, error_model="numpy", fastmath={"reassoc", "contract", "nsz"}
    )
    # Where neither the install nor the user's cache folder is writable, each process compiles.
    with suppress(RuntimeError):
        dispatcher.enable_caching()
    return cast(Callable[P, R], dispatcher)
