"""Keeping glibc from handing each image's arrays back to the kernel.

Dask's nannies start workers with `MALLOC_TRIM_THRESHOLD_`, under which every large array is
faulted in afresh. That costs as much as half of the encoding itself.
"""

import ctypes
import os
import platform
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

_TRIM, _MMAP = "MALLOC_TRIM_THRESHOLD_", "MALLOC_MMAP_THRESHOLD_"
_PARAMETERS = {_TRIM: -1, _MMAP: -3}
_GLIBC_DEFAULT = str(128 * 2**10)

THRESHOLDS = {_TRIM: str(128 * 2**20), _MMAP: str(32 * 2**20)}

_tasks = 0
_counting = threading.Lock()


def _set(thresholds: Mapping[str, str]) -> None:
    # Where none was given glibc adapts them by itself, which setting one would end for good.
    if os.environ.get(_TRIM, "").isdigit() and platform.libc_ver()[0] == "glibc":
        for name, parameter in _PARAMETERS.items():
            ctypes.CDLL(None).mallopt(parameter, int(thresholds.get(name, _GLIBC_DEFAULT)))


def _count(change: int) -> None:
    global _tasks
    with _counting:
        _tasks += change
        _set(THRESHOLDS if _tasks else os.environ)


@contextmanager
def reusing_memory() -> Iterator[None]:
    """Use our thresholds for as long as one of our tasks runs, and then the worker's own again."""
    _count(1)
    try:
        yield
    finally:
        _count(-1)
