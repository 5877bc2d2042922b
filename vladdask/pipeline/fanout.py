"""Running one function over many items as plain Dask tasks, and surviving lost workers."""

import os
import pickle
import queue
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from vladdask import __version__
from vladdask.errors import TransientError, VladdaskError
from vladdask.pipeline import cache, reach
from vladdask.pipeline.allocator import reusing_memory

if TYPE_CHECKING:
    from distributed import Client

NO_WORKERS_SECONDS = 900
# The scheduler's memory and each message to it stay small, however many shards there are.
MOST_IN_FLIGHT, SUBMITTED_TOGETHER, MESSAGE_BYTES = 2048, 128, 2**22


class Killed:
    """Stands for the result of a task that killed its worker even when run alone."""


@contextmanager
def connected() -> Iterator[None]:
    """Turn the many ways in which Dask reports a lost scheduler into one error."""
    try:
        yield
    except (CancelledError, OSError) as error:
        raise TransientError(f"Lost the Dask scheduler ({error}). Run again to resume.") from None


def _call(item: bytes, work: bytes) -> Any:
    """Arguments travel pickled, which keeps Dask from searching them for its own keys."""
    from distributed import get_worker

    version, probes, function, shared = pickle.loads(work)
    # A worker may have joined since the driver checked them all.
    if problem := cache.cached("reach", probes, partial(reach.problems, version, probes)):
        cache.release("reach")
        return reach.refuse({get_worker().address: problem})
    try:
        with reusing_memory():
            return function(pickle.loads(item), *shared)
    except VladdaskError as error:
        return error
    except (OSError, MemoryError) as error:
        return TransientError(f"Worker {get_worker().address} failed: {error!r}")


def _message(items: Sequence[Any]) -> list[bytes]:
    """The first of these items, pickled, up to the one that makes the message full."""
    pickled, size = [], 0
    for item in items:
        pickled.append(pickle.dumps(item))
        if (size := size + len(pickled[-1])) >= MESSAGE_BYTES:
            break
    return pickled


def _results(client: "Client", key: str, work: bytes, items: Sequence[Any]) -> Iterator[Any]:
    """Yield (index, result) as tasks finish. Leaving early cancels the rest."""
    from distributed import Future, KilledWorker

    prefix, submitted = f"{key}-{os.urandom(8).hex()}", 0
    running: dict[int, Future[Any]] = {}
    finished: queue.SimpleQueue[int] = queue.SimpleQueue()
    try:
        for _ in items:
            while submitted < len(items) and len(running) < MOST_IN_FLIGHT:
                pickled = _message(items[submitted : submitted + SUBMITTED_TOGETHER])
                indices = range(submitted, submitted + len(pickled))
                keys = [(prefix, index) for index in indices]
                futures = client.map(_call, pickled, [work] * len(indices), key=keys)
                for index, future in zip(indices, futures, strict=True):
                    running[index] = future
                    future.add_done_callback(lambda _, index=index: finished.put(index))
                submitted = indices.stop
            index = _next_finished(client, finished)
            try:
                result = running[index].result()
            except KilledWorker:
                result = Killed()
            running.pop(index).release()
            if isinstance(result, VladdaskError):
                raise result
            yield index, result
    finally:
        for future in running.values():
            with suppress(Exception):
                future.release()


def _next_finished(client: "Client", finished: "queue.SimpleQueue[int]") -> int:
    """Wait for a task, but not for ever on a cluster that has no scheduler or no workers."""
    staffed = time.monotonic()
    while time.monotonic() - staffed < NO_WORKERS_SECONDS:
        with suppress(queue.Empty):
            return finished.get(timeout=1)
        if client.status != "running":
            raise OSError("the connection closed")
        if client.scheduler_info()["n_workers"]:
            staffed = time.monotonic()
    raise TransientError(f"The cluster has had no workers for {NO_WORKERS_SECONDS} seconds.")


def fan_out(
    client: "Client",
    probes: tuple[reach.Probe, ...],
    function: Callable[..., Any],
    items: Sequence[Any],
    shared: tuple[Any, ...],
) -> Iterator[tuple[int, Any]]:
    """Yield (index, `function(items[index], *shared)`) as they finish.

    When a worker dies Dask blames every task that it held, so each suspect is run again alone.
    """
    import cloudpickle

    work = cloudpickle.dumps((__version__, probes, function, shared))
    key = getattr(function, "__name__", "task").strip("_")
    suspects = []
    with connected():
        for index, result in _results(client, key, work, items):
            if isinstance(result, Killed):
                suspects.append(index)
            else:
                yield index, result
        for index in suspects:
            [(_, result)] = _results(client, key, work, [items[index]])
            yield index, result
