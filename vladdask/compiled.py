"""The one way in which this package compiles Python."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

from vladdask.arrays import Array

P = ParamSpec("P")
R = TypeVar("R")

_LANES = zlib.crc32(Path(__file__).with_name("lanes.py").read_bytes())


class _Cache(FunctionCache):  # type: ignore[misc]
    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba's own method first loads the whole compiler and SciPy, which takes a third of a
        # second. Finished machine code needs only the memory allocator.
        rtsys.initialize(context)
        return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        # A full disk costs the next process a compilation, and need not fail this one.
        with suppress(OSError):
            super().save_overload(signature, compiled)

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        # Numba watches only a kernel's own file, though the vector operations are compiled in.
        return (*super()._index_key(signature, codegen), _LANES)


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile `function` on its first call, without the GIL, and keep the machine code on disk.

    Sums may be reordered and fused, so that they vectorise. NaN and infinity keep their meaning.
    """
    dispatcher = numba.njit(
        function, nogil=True, error_model="numpy", fastmath={"reassoc", "contract", "nsz"}
    )
    # Where neither the install nor the user's cache folder is writable, each process compiles.
    with suppress(RuntimeError):
        dispatcher._cache = _Cache(function)
    return cast(Callable[P, R], dispatcher)


def frozen(array: Array, dtype: type) -> Array:
    """A read-only contiguous view, so that a kernel is compiled for one kind of array alone."""
    view: Array = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view
