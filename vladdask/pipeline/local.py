"""The workers of the local cluster.

Dask's nannies start workers through `multiprocessing`, which runs the user's script again in each
of them and sets thread caps in the driver's own environment. Plain child processes do neither.
"""

import os
import subprocess
import sys
import threading
from contextlib import suppress

import psutil

from vladdask.pipeline import allocator

BYTES_PER_WORKER = 2 * 2**30

_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
    "NUMBA_NUM_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
    **allocator.THRESHOLDS,
}


def default_count() -> int:
    """One worker for each core, as far as the memory goes."""
    from dask.system import CPU_COUNT

    return max(1, min(CPU_COUNT, psutil.virtual_memory().total // BYTES_PER_WORKER))


def _spawn() -> "subprocess.Popen[bytes]":
    # A process group of its own keeps Ctrl-C from it: the driver decides when it stops.
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "vladdask.pipeline.worker"],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        bufsize=0,
        env=os.environ | _ENVIRONMENT,
        process_group=0,
    )


class LocalWorkers:
    """Starts `count` workers, and replaces any that dies."""

    def __init__(self, count: int) -> None:
        self._processes = [_spawn() for _ in range(count)]
        self._stopped = threading.Event()
        self._replacing = threading.Lock()

    def connect(self, address: str) -> None:
        threading.Thread(target=self._supervise, args=(address,), daemon=True).start()

    def _supervise(self, address: str) -> None:
        fresh = list(self._processes)
        while True:
            for process in fresh:
                with suppress(OSError, ValueError):
                    assert process.stdin
                    process.stdin.write(f"{address}\n".encode())
            self._stopped.wait(0.25)
            with self._replacing:
                if self._stopped.is_set():
                    return
                alive = [process for process in self._processes if process.poll() is None]
                fresh = [_spawn() for _ in range(len(self._processes) - len(alive))]
                self._processes = alive + fresh

    def stop(self) -> None:
        with self._replacing:
            self._stopped.set()
            for process in self._processes:
                with process:
                    process.kill()
