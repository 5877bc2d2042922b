"""Progress on standard error: bars on a terminal, and occasional lines in a log."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from vladdask.cli.output import complain, plain
from vladdask.pipeline.observer import Observer

SECONDS_BETWEEN_LINES = 10


class _Rate(Observer):
    def __init__(self) -> None:
        self._started = time.monotonic()

    def _pace(self, done: int, total: int) -> str:
        if not done:
            self._started = time.monotonic()
            return ""
        rate = done / max(time.monotonic() - self._started, 1e-3)
        left = timedelta(seconds=round((total - done) / rate))
        return f"{rate:,.{0 if rate > 10 else 1}f}/s" + (f", {left} left" if done < total else "")


class Lines(_Rate):
    _printed = 0.0

    def progress(self, title: str, done: int, total: int) -> None:
        pace, now = self._pace(done, total), time.monotonic()
        if not done:
            self._printed = now
        elif now - self._printed > SECONDS_BETWEEN_LINES or (
            done == total and now - self._started > 3
        ):
            self._printed = now
            complain(f"{title}: {done:,}/{total:,}, {pace}" if total > 1 else f"{title}: done")

    def say(self, text: str) -> None:
        complain(text)


class _Bars(_Rate):
    def __init__(self) -> None:
        from rich import progress
        from rich.console import Console

        super().__init__()
        self.display = progress.Progress(
            progress.SpinnerColumn(),
            progress.TextColumn("{task.description:<14}", markup=False),
            progress.BarColumn(),
            progress.TextColumn("{task.fields[count]}  {task.fields[pace]}", markup=False),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
            refresh_per_second=5,
        )
        self._bar = self.display.add_task("starting", total=None, count="", pace="")

    def progress(self, title: str, done: int, total: int) -> None:
        count, pace = f"{done:,}/{total:,}", self._pace(done, total)
        if not done:
            self.display.reset(self._bar)
        self.display.update(
            self._bar, description=title, completed=done, total=total, count=count, pace=pace
        )

    def say(self, text: str) -> None:
        self.display.console.print(plain(text), markup=False, highlight=False, emoji=False)


@contextmanager
def watching() -> Iterator[Observer]:
    if not sys.stderr.isatty():
        yield Lines()
        return
    bars = _Bars()
    with bars.display:
        yield bars
