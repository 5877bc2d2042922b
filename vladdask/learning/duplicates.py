"""Near-duplicates: pairs of images far closer to each other than to anything else.

No fixed cosine marks a copy, since images of one class can be very alike. A pair's isolation is
(c - b) / (1 - b), where c is its cosine and b, the background, is the cosine of either image to
its ninth neighbour. Copies differ by noise, which the leading principal dimensions leave out.
"""

from collections.abc import Iterable, Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from vladdask.arrays import Array
from vladdask.learning.nearest import nearest
from vladdask.learning.products import project

DIMENSIONS = 96
NEIGHBOURS = 9

# Larger collections are searched in the leaves of several random trees.
ALL_PAIRS = 16_384
LEAF = 2048
TREES = 6
BRANCH = 2**20
BLOCK = 256


class Levels(NamedTuple):
    """A figure for the principal dimensions, and one for the whole encodings."""

    principal: float
    whole: float


# A pair is reported when it is as isolated as either of these asks.
CLEAR, DOUBTFUL = Levels(0.9, 0.35), Levels(0.8, 0.55)
# Backgrounds are capped, so that a crowd of copies cannot hide itself.
HIGHEST = Levels(0.94, 0.7)


class Candidates(NamedTuple):
    """Pairs of rows and their cosines, and the `background` of the `rows` that were searched."""

    pairs: Array
    scores: Array
    rows: Array
    background: Array


class Branch(NamedTuple):
    """The part of a tree that these turns from its root lead to: 0 for a lower half, else 1."""

    tree: int
    turns: tuple[int, ...]


def _halvings(n: int, size: int) -> int:
    """How often n rows must be halved to leave at most `size` in any part."""
    return ((n - 1) // size).bit_length()


def branches(n: int) -> list[Branch]:
    """Searches of bounded size, which together cover n images."""
    paths = list(product((0, 1), repeat=_halvings(n, BRANCH)))
    return [
        Branch(tree, turns) for tree in range(1 if n <= ALL_PAIRS else TREES) for turns in paths
    ]


def find_candidates(codes: Array, branch: Branch, seed: int) -> Candidates:
    """The isolated pairs in one branch, from each image's principal dimensions."""
    # Half as many dimensions as images are too few to hold the differences between copies.
    codes = codes[:, : max(1, min(DIMENSIONS, len(codes) // 2))]
    found = [_search(codes[leaf], leaf) for leaf in _leaves(codes, branch, seed)]
    return Candidates(*map(np.concatenate, zip(*found, strict=True)))


def _search(codes: Array, rows: Array) -> Candidates:
    close, others = nearest(codes, codes, NEIGHBOURS + 1)
    background = close[:, -1] if len(rows) > NEIGHBOURS else np.zeros(len(rows), np.float32)
    own, place = np.nonzero((close > DOUBTFUL.principal) & (rows[others] != rows[:, None]))
    pairs, scores = np.sort([own, others[own, place]], axis=0).T, close[own, place]
    kept = _isolation(scores, background[pairs], HIGHEST.principal) > DOUBTFUL.principal
    return Candidates(rows[pairs[kept]], scores[kept], rows, background)


def _leaves(codes: Array, branch: Branch, seed: int) -> Iterator[Array]:
    """Halve the rows at the median of a random direction, again and again."""
    random, leaves = np.random.default_rng([seed, branch.tree]), [np.arange(len(codes))]
    for level in range(_halvings(len(codes), LEAF) if len(codes) > ALL_PAIRS else 0):
        direction = random.standard_normal((1, codes.shape[1]), np.float32)
        leaves = [half for leaf in leaves for half in _halves(codes, leaf, direction)]
        if level < len(branch.turns):
            leaves = [leaves[branch.turns[level]]]
    return map(np.sort, leaves)


def _halves(codes: Array, rows: Array, direction: Array) -> list[Array]:
    blocks = np.array_split(rows, -(-len(rows) // LEAF))
    heights = np.concatenate([project(codes[block], direction)[:, 0] for block in blocks])
    return np.split(rows[np.argsort(heights, kind="stable")], [len(rows) // 2])


def _isolation(cosines: Array, backgrounds: Array, highest: float) -> Array:
    background = np.clip(backgrounds.max(axis=1), 0, highest)
    isolation: Array = (cosines - background) / (1 - background)
    return isolation


def near_duplicates(found: Iterable[Candidates], n: int, gram: Array | None) -> tuple[Array, Array]:
    """Pairs among the n rows, and their cosines, closest first.

    A small collection has few principal dimensions, in which images can meet by chance, so the
    Gram matrix of the whole encodings has to agree, where there is one, and settles doubtful pairs.
    """
    background, proposed = np.zeros(n, np.float32), []
    for branch in found:
        background[branch.rows] = np.maximum(background[branch.rows], branch.background)
        proposed.append((branch.pairs, branch.scores))
    pairs, scores = map(np.concatenate, zip(*proposed, strict=True))
    pairs, first = np.unique(pairs, axis=0, return_index=True)
    scores = scores[first]
    principal = _isolation(scores, background[pairs], HIGHEST.principal)
    kept = principal > CLEAR.principal
    if gram is not None and len(pairs):
        whole = _whole_isolation(pairs, gram)
        kept &= whole > CLEAR.whole
        kept |= (principal > DOUBTFUL.principal) & (whole > DOUBTFUL.whole)
    order = np.flatnonzero(kept)[np.argsort(-scores[kept], kind="stable")]
    return pairs[order], scores[order]


def _whole_isolation(pairs: Array, gram: Array) -> Array:
    means = gram.mean(axis=1)
    shifts = means - means.mean() / 2
    inverse = np.maximum(gram.diagonal() - 2 * shifts, 1e-6) ** -0.5

    def centred(rows: Array, columns: Array) -> Array:
        products = gram[rows, columns] - shifts[rows] - shifts[columns]
        cosines: Array = products * inverse[rows] * inverse[columns]
        return cosines

    background, everyone = np.zeros(len(gram)), np.arange(len(gram))
    involved = np.unique(pairs) if len(gram) > NEIGHBOURS else everyone[:0]
    for start in range(0, len(involved), BLOCK):
        rows = involved[start : start + BLOCK]
        ranked = np.partition(centred(rows[:, None], everyone), -NEIGHBOURS - 1)
        background[rows] = ranked[:, -NEIGHBOURS - 1]
    return _isolation(centred(*pairs.T), background[pairs], HIGHEST.whole)
