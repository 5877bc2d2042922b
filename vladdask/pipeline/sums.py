"""Products of a collection's vectors X with thin matrices, across workers."""

import os
from collections.abc import Iterator, Sequence

import numpy as np

from vladdask.arrays import Array
from vladdask.learning.products import add_weighted_sums, project
from vladdask.pipeline.collection import Collection, Part, read_codes
from vladdask.pipeline.job import Job
from vladdask.store import Store, layout

BATCH_BYTES = 2**25
# A task reads or writes a whole (k, width) matrix, so it should cover many rows.
ROWS_PER_TASK = 1024
MOST_SCORED = 16_384


def members(parts: Sequence[Part]) -> Array:
    return np.concatenate([part.members for part in parts])


def read_parts(store: Store, parts: Sequence[Part]) -> Array:
    """The codes of the parts' members, one part after another."""
    codes, start = None, 0
    for part in parts:
        found = read_codes(store, part)
        if len(parts) == 1:
            return found
        if codes is None:
            codes = np.empty((sum(len(p.rows) for p in parts), found.shape[1]), np.int8)
        codes[start : start + len(found)] = found
        start += len(found)
    assert codes is not None
    return codes


def split_parts(parts: Sequence[Part], count: int) -> list[list[Part]]:
    """At most `count` runs of consecutive parts, of nearly equal numbers of rows."""
    sizes = np.array([len(part.rows) for part in parts])
    runs: dict[int, list[Part]] = {}
    for part, middle in zip(parts, np.cumsum(sizes) - sizes / 2, strict=True):
        runs.setdefault(int(middle * count / sizes.sum()), []).append(part)
    return list(runs.values())


def batches(
    store: Store, parts: Sequence[Part], width: int, size: int = BATCH_BYTES
) -> Iterator[tuple[Array, Array]]:
    """The members and the codes of the parts, about `size` bytes at a time."""
    for run in split_parts(parts, -(-len(members(parts)) * width // size)):
        yield members(run), read_parts(store, run)


def _sum(parts: list[Part], store: Store, coefficients: str, width: int) -> str:
    name = layout.name("scratch", "sums", coefficients, parts)
    if not store.has(name):
        factors = store.read(coefficients)["coefficients"]
        sums = np.zeros((factors.shape[1], width), np.float32)
        for rows, codes in batches(store, parts, width):
            add_weighted_sums(codes, factors[rows], sums)
        store.write(name, {"sums": sums})
    return name


def weighted_sums(job: Job, collection: Collection, coefficients: Array) -> Array:
    """coefficients.T @ X, float32 (k, width), for (n, k) coefficients in collection order.

    Rows whose coefficients are all zero are not read.
    """
    sums = np.zeros((coefficients.shape[1], collection.width), np.float32)
    used = np.flatnonzero(coefficients.any(axis=1))
    if not len(used):
        return sums
    factors = coefficients[used].astype(np.float32)
    stored = job.store.write(layout.name("scratch", factors), {"coefficients": factors})
    tasks = min(job.workers, -(-len(used) // ROWS_PER_TASK))
    runs = split_parts(collection.subset(used).parts(), max(1, tasks))
    for name in job.map("weights", _sum, runs, job.store, stored, collection.width):
        sums += job.store.read(name)["sums"]
        job.store.delete(name)
    return sums


def _project(parts: list[Part], store: Store, model: str, width: int) -> str:
    weights, intercepts = store.read(model).arrays(("weights", "intercepts")).values()
    scores = np.vstack([project(codes, weights) for _, codes in batches(store, parts, width)])
    arrays = {"rows": members(parts), "scores": scores + intercepts}
    return store.write(layout.name("scratch", "scores", model, parts), arrays)


def linear_scores(
    job: Job, collection: Collection, rows: Array, weights: Array, intercepts: Array
) -> list[str]:
    """Scratch objects, each with some `rows` and their `scores`, X @ weights.T + intercepts."""
    if not len(rows):
        return []
    name = f"scratch/{os.urandom(16).hex()}"
    model = job.store.write(name, {"weights": weights, "intercepts": intercepts})
    parts = [p._replace(members=rows[p.members]) for p in collection.subset(rows).parts()]
    tasks = max(-(-len(rows) // MOST_SCORED), min(job.workers, -(-len(rows) // ROWS_PER_TASK)))
    names = job.map(
        "scores", _project, split_parts(parts, tasks), job.store, model, weights.shape[1]
    )
    job.store.delete(model)
    return names
