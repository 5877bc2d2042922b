"""Predict: labels for many images, from the workers, into one table."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from vladdask.errors import DamagedError, InputError, TransientError
from vladdask.locations import resolve
from vladdask.model import Model
from vladdask.pipeline import cache
from vladdask.pipeline.cluster import Cluster
from vladdask.pipeline.fanout import Killed
from vladdask.pipeline.job import Job
from vladdask.pipeline.observer import Observer
from vladdask.pipeline.reach import Probe
from vladdask.pipeline.shares import split_evenly
from vladdask.queries import Query, expand
from vladdask.store import Store

BATCH = 64
# The driver holds the results of this many tasks for each worker, then writes them.
WINDOW = 64
KILLED = "it killed the worker that described it"

Record = dict[str, Any]


def predict(
    cluster: Cluster,
    observer: Observer,
    *,
    store: str,
    images: Sequence[str],
    out: str,
    top: int = 5,
) -> dict[str, Any]:
    """Write a row for each image in these files and folders, all from the current release."""
    import pyarrow as pa

    from vladdask import tables

    started, out = time.perf_counter(), resolve(out)
    if top < 1:
        raise InputError(f"top must be at least 1, not {top}.")
    model = Model(store, parts=())
    top = min(top, len(model.classifier.classes))
    schema = pa.schema(
        (name, pa.float32() if name.startswith("probability") else pa.string())
        for name in _row({"image": "", "top": []}, top)
    )
    tables.check_target(out, schema.names)
    if not (queries := expand(images)):
        raise InputError("Give at least one image or folder to predict.")
    job = Job(cluster, observer, model.store, model.release.settings)
    if cluster.borrowed:
        job.probes = _probes(model, queries)

    def write() -> Counter[str]:
        counts: Counter[str] = Counter()
        with tables.open_table(out, schema) as append:
            for records in _windows(job, model.name, queries, top):
                rows = [_row(record, top) for record in records]
                append({name: [row[name] for row in rows] for name in schema.names})
                counts.update(
                    key for record in records for key in ("error", "note") if key in record
                )
        return counts

    counts = job.stage("predict", write)
    return {
        "out": out,
        "release": model.release.number,
        "images": len(queries),
        "failed": counts["error"],
        "featureless": counts["note"],
        "seconds": round(time.perf_counter() - started, 3),
    }


def _row(record: Record, top: int) -> Record:
    ranked = [*record["top"], *[{"label": None, "probability": None}] * top][:top]
    row = {"image": record["image"], **ranked[0]}
    row["problem"] = record.get("error") or record.get("note")
    for rank, guess in enumerate(ranked[1:], 2):
        row |= {f"{key}_{rank}": value for key, value in guess.items()}
    return row


def _probes(model: Model, queries: Sequence[Query]) -> tuple[Probe, ...]:
    folder = str(queries[0].image).rpartition("/")[0]
    places = (str(query.image) for query in queries)
    names = [place[len(folder) + 1 :] for place in places if place.startswith(f"{folder}/")]
    return Probe.of_object(model.store, model.name), Probe.among("images in", folder or "/", names)


@dataclass
class _Overall(Observer):
    """Tells a window's progress as that of all the queries."""

    observer: Observer
    before: int
    total: int

    def progress(self, title: str, done: int, total: int) -> None:
        self.observer.progress(title, self.before + done, self.total)


def _windows(job: Job, release: str, queries: Sequence[Query], top: int) -> Iterator[list[Record]]:
    """The records of consecutive runs of queries, in order."""
    # Before the job is copied, so that the workers are checked once.
    _ = job.client
    size = min(BATCH, max(1, len(queries) // (4 * job.workers)))
    step, shared = size * WINDOW * job.workers, (job.store, release, top)
    for start in range(0, len(queries), step):
        window = replace(job, observer=_Overall(job.observer, start, len(queries)))
        batches = split_evenly(queries[start : start + step], size)
        records: list[Record] = []
        for batch, found in window.isolate("predict", predict_batch, batches, *shared):
            if isinstance(found, Killed):
                records.append({"image": batch[0].name, "top": [], "error": KILLED})
            else:
                records += found
        yield records


def predict_batch(queries: Sequence[Query], store: Store, release: str, top: int) -> list[Record]:
    def load() -> Model:
        try:
            return Model(store.location, release, parts=("classifier",))
        except DamagedError:
            if store.has(release):
                raise
            raise TransientError("The release was pruned during the batch. Run again.") from None

    return cache.cached("model", (store.location, release), load).predict(queries, top)
