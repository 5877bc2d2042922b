"""What RLPI regresses on: smooth functions of a neighbour graph, or contrasts between classes."""

from collections.abc import Callable

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import eigsh

from vladdask.arrays import Array
from vladdask.learning.nearest import Table
from vladdask.learning.ranking import Ranking
from vladdask.learning.spectrum import orthonormal

Products = Callable[[slice], Array]
"""Some rows of the Gram matrix of the centred data."""

BLOCK = 256
# In a tiny collection a neighbour can have a negative cosine, which would leave D indefinite.
LEAST_WEIGHT = 1e-4


def neighbour_graph(products: Products, lengths: Array, n_neighbors: int) -> sparse.csr_array:
    """W: the cosine of i and j where either is among the other's nearest, and zero elsewhere."""
    n = len(lengths)
    count = min(n_neighbors, n - 1)
    inverse = 1 / np.maximum(lengths, 1e-6)
    weights, columns = [], []
    for start in range(0, n, BLOCK):
        rows = slice(start, start + BLOCK)
        scaled = products(rows) * inverse
        np.fill_diagonal(scaled[:, start:], -np.inf)
        scores, nearest = Ranking(len(scaled), count).add(scaled, np.arange(n)).best()
        weights.append(scores * inverse[rows, None])
        columns.append(nearest)
    return _join(np.concatenate(weights), np.concatenate(columns))


def code_graph(codes: Array, n_neighbors: int) -> sparse.csr_array:
    """The same graph, between the vectors of int8 codes."""
    scores, columns = Table(codes).nearest(codes, n_neighbors + 1)
    # Where rows are equal, an image need not come first among its own neighbours.
    own = columns == np.arange(len(codes))[:, None]
    others = np.argsort(own, axis=1, kind="stable")[:, :-1]
    return _join(np.take_along_axis(scores, others, 1), np.take_along_axis(columns, others, 1))


def _join(cosines: Array, columns: Array) -> sparse.csr_array:
    n, count = columns.shape
    weights = np.clip(cosines.ravel(), LEAST_WEIGHT, 1).astype(np.float64)
    graph = sparse.csr_array((weights, columns.ravel(), np.arange(n + 1) * count), (n, n))
    return graph.maximum(graph.T)


def graph_targets(graph: sparse.csr_array, count: int, seed: int) -> Array:
    """The leading `count` solutions of W y = lambda D y, less the constant one, as columns.

    Each connected part repeats eigenvalue 1. Those solutions are written down, and the others are
    found part by part, because an iterative solver misses copies of a repeated eigenvalue.
    """
    degrees = np.maximum(graph.sum(axis=1), LEAST_WEIGHT)
    n_parts, parts = connected_components(graph, directed=False)
    between = contrasts(parts, degrees, count, seed)
    wanted = count - between.shape[1]
    if not wanted:
        return between
    scale = sparse.diags_array(degrees**-0.5)
    normalised = (scale @ graph @ scale).tocsr()
    found = []
    for part in range(n_parts):
        rows = np.flatnonzero(parts == part)
        values, vectors = _after_the_first(normalised[rows][:, rows], wanted, seed)
        found += [(value, rows, vector) for value, vector in zip(values, vectors.T, strict=True)]
    found.sort(key=lambda solution: -solution[0])
    within = np.zeros((len(degrees), min(wanted, len(found))))
    for column, (_, rows, vector) in enumerate(found[:wanted]):
        within[rows, column] = vector
    return np.hstack([between, scale @ within])


def _after_the_first(matrix: sparse.csr_array, count: int, seed: int) -> tuple[Array, Array]:
    n = matrix.shape[0]
    if n <= max(500, 4 * count):
        values, vectors = linalg.eigh(matrix.toarray(), driver="evd")
    else:
        start = np.random.default_rng(seed).standard_normal(n)
        values, vectors = eigsh(matrix, count + 1, which="LA", v0=start, tol=1e-6)
    kept = np.argsort(-values, kind="stable")[1 : count + 1]
    return values[kept], vectors[:, kept]


def class_targets(labels: Array, count: int, seed: int) -> Array:
    """Orthonormal columns that span the centred class indicators, or `count` dimensions of them."""
    return contrasts(np.unique(labels, return_inverse=True)[1], np.ones(len(labels)), count, seed)


def contrasts(groups: Array, weights: Array, count: int, seed: int) -> Array:
    """Columns that are constant on each group, and orthonormal and centred under `weights`.

    The basis is random, so that all groups stay apart when there are fewer columns than groups.
    """
    masses = np.sqrt(np.bincount(groups, weights))
    if len(masses) < 2:
        return np.zeros((len(groups), 0))
    draws = np.random.default_rng(seed).standard_normal((min(count, len(masses) - 1), len(masses)))
    basis = orthonormal(np.column_stack([masses, draws.T]))[:, 1:]
    result: Array = (basis / masses[:, None])[groups]
    return result
