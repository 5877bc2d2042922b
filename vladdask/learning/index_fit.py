"""Fitting the index's dimensions on a Gram matrix, and weighing their kinds against each other."""

from typing import NamedTuple

import numpy as np

from vladdask.arrays import Array
from vladdask.encoding.codes import quantise
from vladdask.learning.balance import Balance
from vladdask.learning.graph import code_graph, contrasts, graph_targets
from vladdask.learning.index import Embedder
from vladdask.learning.products import project
from vladdask.learning.spectrum import leading, solve_shifted

MOST_CLASS = 128
PASSES = 3
# A regression stops with this share of its residual left. Going on does not change a ranking.
TOLERANCE = 0.12
# Graph dimensions are left out where fewer images than this share have no label.
UNLABELLED = 0.1
PRINCIPAL_TO_GRAPH = 1 / 3
# Among fewer images, a graph's dimensions would only be the principal ones over again.
LEAST_FOR_GRAPH = 100


def centre(columns: Array) -> Array:
    """J V, where J X is the centred data.

    The mean is that of the rows and the origin, so that even a single image keeps a direction.
    """
    centred: Array = columns - columns.sum(axis=0) / (len(columns) + 1)
    return centred


class Spectrum(NamedTuple):
    """The leading eigenpairs of J K J, and the mean of its other non-zero eigenvalues."""

    values: Array
    vectors: Array
    rest: Array


def principal(gram: Array, width: int, count: int, seed: int) -> Spectrum:
    n = len(gram)
    shape = (n, min(n, width, count + 16))
    start = np.random.default_rng(seed).standard_normal(shape, np.float32)
    values, vectors = leading(lambda block: centre(gram @ centre(block)), start, PASSES)
    # The n-th direction is only what centring leaves of the mean.
    count = min(count, max(3, n - 1))
    values, vectors = values[:count], vectors[:, :count]
    trace = gram.trace() - gram.sum() * (n + 2) / (n + 1) ** 2
    rest = max(0, trace - values.sum()) / max(1, min(n, width) - len(values))
    return Spectrum(values, vectors, np.array([rest], np.float32))


class Targets(NamedTuple):
    """What to regress on: the collection's row `rows[i]` should give `table[picks[i]]`."""

    rows: Array
    picks: Array
    table: Array


def targets_of_classes(labels: Array, seed: int) -> Targets | None:
    """A point for each class, as far from the others as the dimensions allow, centred."""
    rows = np.flatnonzero(labels >= 0)
    _, picks, sizes = np.unique(labels[rows], return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        return None
    table = contrasts(np.arange(len(sizes)), np.ones(len(sizes)), MOST_CLASS, seed)
    return Targets(rows, picks, (table - sizes @ table / len(rows)).astype(np.float32))


def needs_graph(labels: Array, classes: Targets | None) -> bool:
    return len(labels) >= LEAST_FOR_GRAPH and (classes is None or (labels < 0).mean() > UNLABELLED)


def table_of_graph(principal_codes: Array, n_neighbors: int, count: int, seed: int) -> Array:
    """Neighbours are sought among the principal dimensions, where they are more often alike."""
    table = graph_targets(code_graph(principal_codes, n_neighbors), count, seed)
    table -= table.mean(axis=0)
    return table.astype(np.float32)


class Dimensions(NamedTuple):
    """Directions as rows of any length, and the mean square of the fitted images along each."""

    directions: Array
    energies: Array


def principal_dual(spectrum: Spectrum) -> Dimensions:
    """The principal directions, of unit length, by their coefficients of the rows."""
    coefficients = centre(spectrum.vectors / np.sqrt(spectrum.values))
    return Dimensions(coefficients.T, spectrum.values / len(coefficients))


def regress(gram: Array, spectrum: Spectrum, targets: Targets, alpha: float) -> Dimensions:
    """Ridge regression in the dual: each direction is given by its coefficients of the rows."""
    rows = targets.rows

    def spread(block: Array) -> Array:
        everyone = np.zeros((len(gram), block.shape[1]), np.float32)
        everyone[rows] = block
        return centre(everyone)

    solution, outputs = solve_shifted(
        lambda block: centre(gram @ spread(block))[rows],
        targets.table[targets.picks],
        alpha,
        spectrum.vectors[rows] * np.sqrt(spectrum.values),
        float(spectrum.rest[0]),
        TOLERANCE,
    )
    return Dimensions(spread(solution).T, (outputs**2).mean(axis=0))


def blend(
    mean: Array,
    classes: Dimensions | None,
    graph: Dimensions | None,
    principal: Dimensions,
    balance: Balance,
) -> Embedder:
    """Give each kind its share of a typical image's squared length."""
    variances = _variances(principal)
    share = PRINCIPAL_TO_GRAPH if graph else 1
    whitening, odds = balance.whitening(variances), 1.0
    kinds = [(principal, whitening * np.sqrt(share / (variances @ whitening**2)))]
    if graph:
        kinds.insert(0, (graph, _even_gains(graph, 1)))
    if classes:
        # Few classes need little weight to stay apart, and say little about an unknown image.
        count = len(classes.energies) + 1
        weight = 0.9 * count / (count + 4)
        odds = weight / (1 - weight)
        kinds.insert(0, (classes, _even_gains(classes, odds)))
    directions = np.concatenate([quantise(kind.directions) for kind, _ in kinds])
    gains = np.concatenate([gain for _, gain in kinds]).astype(np.float32)
    offsets = project(directions, mean[None])[:, 0]
    n_class, n_graph = (len(kind.energies) if kind else 0 for kind in (classes, graph))
    return Embedder(directions, offsets, gains, n_class, n_graph, balance.gate, odds**0.5)


def _variances(kind: Dimensions) -> Array:
    """Mean squares along the directions when those have unit length."""
    squares = np.vecdot(kind.directions, kind.directions)
    variances: Array = np.maximum(kind.energies / np.maximum(squares, 1e-30), 1e-12)
    return variances


def _even_gains(kind: Dimensions, energy: float) -> Array:
    return np.full(len(kind.energies), np.sqrt(energy / _variances(kind).sum()))
