"""A job's stages as Prefect tasks, and its progress as logs and artifacts."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar, cast
from uuid import UUID

from prefect import get_run_logger, task
from prefect.artifacts import create_progress_artifact, update_progress_artifact
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State

from vladdask.errors import TransientError
from vladdask.pipeline.observer import Observer

T = TypeVar("T")

SECONDS_BETWEEN_UPDATES = 5


@contextmanager
def optional(artifact: str) -> Iterator[None]:
    """A job does not fail for want of an artifact."""
    try:
        yield
    except Exception as error:
        get_run_logger().warning("Cannot write the %s: %s", artifact, type(error).__name__)


class TaskObserver(Observer):
    """Runs each stage as a task, tried again after each of `delays` if it fails transiently."""

    def __init__(self, observer: Observer, delays: Sequence[float]) -> None:
        self._observer = observer
        self._delays = list(delays)

    def stage(self, name: str, work: Callable[[], T]) -> T:
        # Prefect walks and hashes what a task takes and returns, so this one does neither.
        results: list[T] = []

        @task(
            name=name,
            task_run_name=name,
            cache_policy=NO_CACHE,
            persist_result=False,
            retries=len(self._delays),
            retry_delay_seconds=self._delays or 0,
            retry_condition_fn=self._worth_retrying,
        )
        def attempt() -> None:
            results.append(self._observer.stage(name, work))

        attempt()
        return results.pop()

    def _worth_retrying(self, _task: Any, run: Any, state: State[Any]) -> bool:
        transient = isinstance(state.data, TransientError)
        if transient and run.run_count <= len(self._delays):
            self._observer.say(
                f"Trying again in {self._delays[run.run_count - 1]:g} s: {state.data}"
            )
        return transient

    def progress(self, title: str, done: int, total: int) -> None:
        self._observer.progress(title, done, total)

    def say(self, text: str) -> None:
        self._observer.say(text)


class RecordingObserver(TaskObserver):
    """Also keeps a log and progress artifacts, for a server that somebody can look at."""

    def __init__(self, observer: Observer, delays: Sequence[float]) -> None:
        super().__init__(observer, delays)
        self._artifacts: dict[str, UUID] = {}
        self._updated = 0.0

    def progress(self, title: str, done: int, total: int) -> None:
        super().progress(title, done, total)
        known = self._artifacts.get(title)
        if known and done < total and time.monotonic() < self._updated + SECONDS_BETWEEN_UPDATES:
            return
        percent, description = 100 * done / max(total, 1), f"{title}: {done:,} of {total:,}"
        with optional("progress artifact"):
            if known:
                update_progress_artifact(known, percent, description)
            else:
                created = create_progress_artifact(percent, description=description)
                self._artifacts[title] = cast(UUID, created)
        self._updated = time.monotonic()

    def say(self, text: str) -> None:
        super().say(text)
        get_run_logger().info("%s", text)
