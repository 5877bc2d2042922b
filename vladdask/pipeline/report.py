"""Report: the release's page, with thumbnails that the workers make."""

import time
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from vladdask.arrays import Array
from vladdask.config import Limits
from vladdask.errors import DamagedError, TransientError
from vladdask.locations import join
from vladdask.pipeline.fanout import Killed
from vladdask.pipeline.job import Job
from vladdask.report.thumbnails import thumbnail
from vladdask.store import layout
from vladdask.store.release import Release

# Thumbnails of large photographs may take this share of the run, or these seconds if that is more.
TIME_SHARE = 0.05
LEAST_SECONDS = 3.0
MOST_TASKS = 16


def write_report(job: Job, release: Release) -> str:
    """The name of an object whose array `html` is the page, in UTF-8."""
    from vladdask.report.neighbours import choose_queries, find_neighbours
    from vladdask.report.page import Report

    rows, size = choose_queries(release.collection.labels), len(release.collection)
    [neighbours] = job.map(
        "sample searches", find_neighbours, [rows], job.store, release.index, size
    )
    report = Report(job.store, release, job.previous, neighbours)
    images = release.images
    wanted = {bytes(images.contents[file]): images.paths[file] for file in report.wanted()}
    thumbnails = {content: jpeg for content, jpeg in _earlier(job).items() if content in wanted}
    thumbnails |= _make(job, [item for item in wanted.items() if item[0] not in thumbnails])
    page = report.html(thumbnails).encode(errors="backslashreplace")
    arrays: dict[str, Array] = {
        "html": np.frombuffer(page, np.uint8),
        "thumbnails": np.frombuffer(b"".join(thumbnails.values()), np.uint8),
        "thumbnail_lengths": np.array([len(jpeg) for jpeg in thumbnails.values()], np.int32),
        "thumbnail_contents": np.array(list(thumbnails), "S32"),
    }
    name = layout.name("reports", arrays)
    return name if job.store.has(name) else job.store.write(name, arrays, report.findings())


def _earlier(job: Job) -> dict[bytes, bytes]:
    """The last report's thumbnails, most of which the next one shows again."""
    with suppress(DamagedError):
        if job.previous and job.previous.report:
            stored = job.store.read(job.previous.report)
            jpegs = np.split(stored["thumbnails"], np.cumsum(stored["thumbnail_lengths"])[:-1])
            return dict(zip(stored["thumbnail_contents"].tolist(), map(bytes, jpegs), strict=False))
    return {}


def _make(job: Job, files: list[tuple[bytes, str]]) -> dict[bytes, bytes]:
    tasks = min(len(files), job.workers, MOST_TASKS)
    shares = [files[start::tasks] for start in range(tasks)]
    seconds = max(LEAST_SECONDS, TIME_SHARE * sum(job.seconds.values()))
    sizes = [len(share) for share in shares]
    made = job.attempt(
        "thumbnails", make_thumbnails, shares, job.source, job.settings, seconds, sizes=sizes
    )
    return {c: jpeg for share in made if not isinstance(share, Killed) for c, jpeg in share.items()}


def make_thumbnails(
    files: Sequence[tuple[bytes, str]], source: str, limits: Limits, seconds: float
) -> dict[bytes, bytes]:
    """JPEGs for as many of these (content, path) as can be read in the time."""
    made, deadline = {}, time.monotonic() + seconds
    with suppress(TransientError):
        for content, path in files:
            if jpeg := thumbnail(join(source, path), limits, content.decode()):
                made[content] = jpeg
            if time.monotonic() > deadline:
                break
    return made
