"""Near-duplicates: pairs of images far closer to each other than to anything else.

No fixed cosine marks a copy, since images of one class can be very alike. A pair's isolation is
(c - b) / (1 - b), where c is its cosine and b, the background, is the cosine of either image to
its ninth neighbour. Copies differ by noise, which the leading principal dimensions leave out.
"""

from collections.abc import Iterator, Sequence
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
    pairs: Array
    scores: Array
    background: Array


def tree_count(n: int) -> int:
    return 1 if n <= ALL_PAIRS else TREES


def find_candidates(codes: Array, tree: int, seed: int) -> Candidates:
    """The isolated pairs that one tree finds, from each image's principal dimensions."""
    # Half as many dimensions as images are too few to hold the differences between copies.
    codes = codes[:, : max(1, min(DIMENSIONS, len(codes) // 2))]
    background = np.zeros(len(codes), np.float32)
    pairs, scores = [], []
    for leaf in _leaves(codes, np.random.default_rng([seed, tree])):
        close, others = nearest(codes[leaf], codes[leaf], NEIGHBOURS + 1)
        if len(leaf) > NEIGHBOURS:
            background[leaf] = close[:, -1]
        own, place = np.nonzero((close > DOUBTFUL.principal) & (leaf[others] != leaf[:, None]))
        found, close = np.sort([leaf[own], leaf[others[own, place]]], axis=0).T, close[own, place]
        kept = _isolation(close, background[found], HIGHEST.principal) > DOUBTFUL.principal
        pairs.append(found[kept])
        scores.append(close[kept])
    return Candidates(np.concatenate(pairs), np.concatenate(scores), background)


def _leaves(codes: Array, random: np.random.Generator) -> Iterator[Array]:
    """Halve the rows at the median of a random direction, again and again."""
    leaves = [np.arange(len(codes))]
    while len(codes) > ALL_PAIRS and len(leaves[-1]) > LEAF:
        direction = random.standard_normal((1, codes.shape[1]), np.float32)
        blocks = np.array_split(codes, len(codes) // LEAF)
        heights = np.concatenate([project(block, direction)[:, 0] for block in blocks])
        ordered = (leaf[np.argsort(heights[leaf], kind="stable")] for leaf in leaves)
        leaves = [half for leaf in ordered for half in np.split(leaf, [len(leaf) // 2])]
    return map(np.sort, leaves)


def _isolation(cosines: Array, backgrounds: Array, highest: float) -> Array:
    background = np.clip(backgrounds.max(axis=1), 0, highest)
    isolation: Array = (cosines - background) / (1 - background)
    return isolation


def near_duplicates(found: Sequence[Candidates], gram: Array | None) -> tuple[Array, Array]:
    """Pairs of rows and their cosines, closest first.

    A small collection has few principal dimensions, in which images can meet by chance, so the
    Gram matrix of the whole encodings has to agree, where there is one, and settles doubtful pairs.
    """
    background = np.max([tree.background for tree in found], axis=0)
    pairs, first = np.unique(np.concatenate([t.pairs for t in found]), axis=0, return_index=True)
    scores = np.concatenate([tree.scores for tree in found])[first]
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
