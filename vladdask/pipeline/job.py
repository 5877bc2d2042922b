"""What every stage is given: the cluster, the store, the settings and somewhere to report."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, TypeVar

from vladdask.config import Settings
from vladdask.errors import TransientError, VladdaskError
from vladdask.pipeline.cluster import Cluster
from vladdask.pipeline.fanout import Killed, connected, fan_out
from vladdask.pipeline.observer import Observer
from vladdask.pipeline.reach import Probe, check_workers
from vladdask.store import Store, layout
from vladdask.store.release import Release

if TYPE_CHECKING:
    from distributed import Client

T = TypeVar("T")
U = TypeVar("U")


class _Abandoned(Observer):
    """Stops a stage at its next task, once the stage beside it has failed."""

    def progress(self, title: str, done: int, total: int) -> None:
        raise VladdaskError("The stage beside this one has failed.")


@dataclass
class Job:
    cluster: Cluster
    observer: Observer
    store: Store
    settings: Settings
    source: str = ""
    previous: Release | None = None
    probes: tuple[Probe, ...] = ()
    """What each worker must be able to reach."""
    damaged: bool = False
    """Whether the previous release has lost an object."""
    notes: list[str] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)
    _marker: str | None = None
    _checked: bool = False

    @property
    def workers(self) -> int:
        return self.cluster.slots

    def say(self, text: str) -> None:
        """Tell the user now, and keep the line with the release."""
        if text not in self.notes:
            self.notes.append(text)
            self.observer.say(text)

    def stage(self, name: str, work: Callable[[], T]) -> T:
        started = time.perf_counter()
        try:
            return self.observer.stage(name, work)
        finally:
            elapsed = time.perf_counter() - started
            self.seconds[name] = round(self.seconds.get(name, 0) + elapsed, 3)

    def together(
        self, name: str, work: Callable[["Job"], T], other: str, beside: Callable[["Job"], U]
    ) -> tuple[T, U]:
        """Two stages at once, so that one keeps the workers busy during the other's serial steps.

        Only the first shows progress. They share the elapsed time in proportion to their own.
        """
        _ = self.client
        quiet, started = replace(self, observer=Observer()), time.perf_counter()
        with ThreadPoolExecutor(1) as pool:
            # The context tells Prefect which flow the stage belongs to.
            second = pool.submit(copy_context().run, self.stage, other, lambda: beside(quiet))
            try:
                results = self.stage(name, lambda: work(self)), second.result()
            finally:
                quiet.observer = _Abandoned()
        share = (time.perf_counter() - started) / (self.seconds[name] + self.seconds[other] + 1e-9)
        self.seconds |= {stage: round(share * self.seconds[stage], 3) for stage in (name, other)}
        return results

    def expect_workers(self, paths: Sequence[str]) -> None:
        """Require that workers see these files of the source, and what we write to the store."""
        if self.cluster.borrowed:
            self.probes = (Probe.among("source", self.source, paths),)
            self._marker = layout.scratch_name()

    @property
    def client(self) -> "Client":
        """The cluster's client, once a borrowed cluster has been found fit for this job."""
        client = self.cluster.client
        if self.cluster.borrowed and not self._checked:
            if self._marker:
                self.probes += (Probe.of_object(self.store, self.store.write(self._marker, {})),)
                self._marker = None
            with connected():
                if not client.scheduler_info()["n_workers"]:
                    self.observer.say("Waiting for the cluster's workers.")
                check_workers(client, self.probes)
            self._checked = True
        return client

    def attempt(
        self,
        title: str,
        function: Callable[..., T],
        items: Sequence[Any],
        *shared: Any,
        sizes: Sequence[int] | None = None,
    ) -> list[T | Killed]:
        """Like `map`, but a task that keeps killing its worker gives `Killed`, not an error."""
        if not items:
            return []
        sizes = sizes or [1] * len(items)
        done, total = 0, sum(sizes)
        results: dict[int, T | Killed] = {}
        client = self.client
        self.observer.progress(title, done, total)
        for index, result in fan_out(client, self.probes, function, items, shared):
            results[index] = result
            done += sizes[index]
            self.observer.progress(title, done, total)
        return [results[index] for index in range(len(items))]

    def isolate(
        self, title: str, function: Callable[..., T], batches: Sequence[Sequence[U]], *shared: Any
    ) -> Iterator[tuple[Sequence[U], T | Killed]]:
        """Each batch and its result, in order. One that kills its worker is run item by item."""
        outcomes = self.attempt(title, function, batches, *shared, sizes=list(map(len, batches)))
        for batch, outcome in zip(batches, outcomes, strict=True):
            if isinstance(outcome, Killed) and len(batch) > 1:
                yield from self.isolate(title, function, [[item] for item in batch], *shared)
            else:
                yield batch, outcome

    def map(
        self,
        title: str,
        function: Callable[..., T],
        items: Sequence[Any],
        *shared: Any,
        sizes: Sequence[int] | None = None,
    ) -> list[T]:
        """`function(item, *shared)` for each item, on the workers. `sizes` weight the progress."""
        results = self.attempt(title, function, items, *shared, sizes=sizes)
        finished = [result for result in results if not isinstance(result, Killed)]
        if len(finished) < len(results):
            raise TransientError(f"Workers kept dying during {title!r}. They may lack memory.")
        return finished
