"""How a job tells its caller what it is doing."""

from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


class Observer:
    """Ignores everything. The command line draws progress bars, and a flow makes Prefect tasks."""

    def stage(self, name: str, work: Callable[[], T]) -> T:
        """Run one stage. It may be run again after a `TransientError`."""
        return work()

    def progress(self, title: str, done: int, total: int) -> None:
        """A fan-out has finished `done` of `total` units: images, where its tasks hold images."""

    def say(self, text: str) -> None:
        """A line for the user, as plain text."""
