"""Products of a collection's vectors X with thin matrices, across workers."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice

import numpy as np

from vladdask.arrays import Array
from vladdask.learning.products import add_weighted_sums, project
from vladdask.pipeline.job import Job
from vladdask.pipeline.shares import split_evenly, split_parts
from vladdask.store import Store, layout
from vladdask.store.collection import Collection, Part, members, read_codes

BATCH_BYTES = 2**25
# A task reads or writes a whole (k, width) matrix, so it should cover many rows.
ROWS_PER_TASK = 1024
MOST_SCORED = 16_384
FAN_IN = 10


def batches(
    store: Store, parts: Sequence[Part], width: int, size: int = BATCH_BYTES
) -> Iterator[tuple[Array, Array]]:
    """The members and the codes of the parts, about `size` bytes at a time."""
    for run in split_parts(parts, -(-len(members(parts)) * width // size)):
        yield members(run), read_codes(store, run)


def read_sum(store: Store, names: Sequence[str], array: str) -> Array:
    sums = store.read(names[0])[array]
    for name in names[1:]:
        sums += store.read(name)[array]
    return sums


def _add(names: list[str], store: Store, array: str) -> str:
    return store.write_scratch({array: read_sum(store, names, array)})


def condense(job: Job, groups: list[list[str]], array: str) -> list[list[str]]:
    """For each group of objects, at most `FAN_IN` whose arrays have the same sum.

    No process then has to read a matrix from every worker. New objects are the caller's to delete.
    """
    if max(map(len, groups)) <= FAN_IN:
        return groups
    bunches = [split_evenly(group, FAN_IN) for group in groups]
    added = job.map("add", _add, list(chain.from_iterable(bunches)), job.store, array)
    names = iter(added)
    condensed = condense(job, [list(islice(names, len(each))) for each in bunches], array)
    job.store.delete_all(set(added).difference(*condensed))
    return condensed


def total(job: Job, names: list[str]) -> Array:
    """The sum of these objects' `sums`. They are deleted."""
    [few] = condense(job, [names], "sums")
    sums = read_sum(job.store, few, "sums")
    job.store.delete_all({*names, *few})
    return sums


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
    used = np.flatnonzero(coefficients.any(axis=1))
    if not len(used):
        return np.zeros((coefficients.shape[1], collection.width), np.float32)
    factors = coefficients[used].astype(np.float32)
    stored = job.store.write(layout.name("scratch", factors), {"coefficients": factors})
    tasks = min(job.workers, -(-len(used) // ROWS_PER_TASK))
    runs = split_parts(collection.subset(used).parts(), max(1, tasks))
    return total(job, job.map("weights", _sum, runs, job.store, stored, collection.width))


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
    model = job.store.write_scratch({"weights": weights, "intercepts": intercepts})
    parts = [p._replace(members=rows[p.members]) for p in collection.subset(rows).parts()]
    tasks = max(-(-len(rows) // MOST_SCORED), min(job.workers, -(-len(rows) // ROWS_PER_TASK)))
    names = job.map(
        "scores", _project, split_parts(parts, tasks), job.store, model, weights.shape[1]
    )
    job.store.delete(model)
    return names
