"""Fitting the index where the Gram matrix would be too large.

The principal directions come from a sample, and so does the graph. A regression fitted on a sample
ranks the other images much worse than its own, so each one streams all of its rows instead: every
step of conjugate gradients on (X'X + alpha I) A = X'Y is one pass over the shards.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from vladdask.arrays import Array
from vladdask.learning import index_fit
from vladdask.learning.index_fit import Dimensions, Targets
from vladdask.learning.products import add_weighted_sums, project
from vladdask.learning.spectrum import solve_shifted
from vladdask.pipeline.collection import gather
from vladdask.pipeline.gram import compute_gram
from vladdask.pipeline.index_exact import find_graph, find_spectrum, sum_directions
from vladdask.pipeline.index_steps import Steps
from vladdask.pipeline.sums import batches, total
from vladdask.store import Store
from vladdask.store.collection import Collection, Part

PRINCIPAL_SAMPLE = 6_000
GRAPH_SAMPLE = 32_768


class Sums(NamedTuple):
    sums: Array


def fit_streamed(steps: Steps, collection: Collection, labels: Array) -> tuple[str, list[str]]:
    """The stored embedder, and the objects that hold every image's place."""
    job = steps.job
    # Rows are in order of content hash, so the first are random, and lie in few shards.
    drawn = np.arange(min(len(collection), GRAPH_SAMPLE))
    shuffled = np.random.default_rng(job.settings.seed).permutation(drawn)
    rows = np.sort(shuffled[: min(PRINCIPAL_SAMPLE, job.settings.gram_limit)])
    sample = gather(job, collection.subset(rows))
    _, spectrum = find_spectrum(steps, sample, compute_gram(job, sample))
    mean, [principal] = sum_directions(steps, sample, [index_fit.principal_dual(spectrum)])
    classes, graph = index_fit.targets_of_classes(labels, job.settings.seed), None
    if index_fit.needs_graph(labels, classes):
        whitening = steps.put_embedder(index_fit.blend(mean, None, None, principal, steps.balance))
        graph = find_graph(steps, drawn, steps.place(collection.subset(drawn), whitening))
    # The variance that is left for the other directions, of which there are no more than rows.
    left = max(0, 1 - mean @ mean - principal.energies.sum())
    fitted = [
        targets and _regress(steps, collection.subset(targets.rows), targets, mean, principal, left)
        for targets in (classes, graph)
    ]
    model = steps.put_embedder(
        index_fit.blend(mean, fitted[0], fitted[1], principal, steps.balance)
    )
    return model, steps.place(collection, model)


def _regress(
    steps: Steps,
    fitted: Collection,
    targets: Targets,
    mean: Array,
    principal: Dimensions,
    left: float,
) -> Dimensions:
    n = len(fitted)
    runs = steps.runs([p._replace(members=targets.picks[p.members]) for p in fitted.parts()])

    def stream(weigh: Callable[..., Array], matrix: Array) -> Array:
        stored = steps.put({"mean": mean, "matrix": matrix})
        count = targets.table.shape[1]
        sums = total(steps.job, steps.map("regress", _sum_weighted, runs, weigh, stored, count))
        steps.store.delete(stored)
        return sums.T

    solution, image = solve_shifted(
        lambda block: stream(_outputs, block.T),
        stream(_targets, targets.table),
        steps.job.settings.rlpi_alpha,
        principal.directions.T * np.sqrt(n * principal.energies),
        float(n * left / min(n, fitted.width)),
        index_fit.TOLERANCE,
    )
    return Dimensions(solution.T, np.einsum("ij,ij->j", solution, image) / n)


def _targets(picks: Array, codes: Array, table: Array, mean: Array) -> Array:
    found: Array = table[picks]
    return found


def _outputs(picks: Array, codes: Array, directions: Array, mean: Array) -> Array:
    found: Array = project(codes, directions) - directions @ mean
    return found


def _sum_weighted(
    parts: list[Part], store: Store, weigh: Callable[..., Array], stored: str, count: int
) -> Sums:
    """W'X over these parts, for centred X and the weights W that `weigh` gives its rows."""
    mean, matrix = store.read(stored).arrays(("mean", "matrix")).values()
    sums, totals = np.zeros((count, len(mean)), np.float32), np.zeros(count, np.float32)
    for picks, codes in batches(store, parts, len(mean)):
        weights = weigh(picks, codes, matrix, mean)
        add_weighted_sums(codes, weights, sums)
        totals += weights.sum(axis=0)
    return Sums(sums - np.outer(totals, mean))
