"""Retrieval protocols: which images are the queries, and which the gallery."""

import os
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import xxhash

from vladdask.arrays import Array
from vladdask.errors import InputError

PROTOCOLS = {"caltech70": 70}
CLUTTER = ("BACKGROUND_Google", "257.clutter")
QUERIES = 500
# The baselines are exact, and take memory in the square of the number of images.
MOST_GALLERY = 10_000
MOST_QUERIES = 2_000


class Split(NamedTuple):
    """Positions of the images on each side, ascending."""

    queries: Array
    gallery: Array


def check_options(protocol: str | None, queries: int | None, gallery: int | None) -> None:
    if protocol is not None and protocol not in PROTOCOLS:
        raise InputError(f"There is no protocol {protocol!r}. Choose from {', '.join(PROTOCOLS)}.")
    if queries is not None and not 1 <= queries <= MOST_QUERIES:
        raise InputError(f"--queries must be from 1 to {MOST_QUERIES:,}, not {queries}.")
    if gallery is not None and gallery < 1:
        raise InputError(f"--gallery must be at least 1, not {gallery}.")


def protocol_classes(labels: Sequence[str | None], protocol: str | None) -> list[str]:
    """The classes that take part: all of them, or the protocol's first object classes."""
    classes = sorted({label for label in labels if label is not None})
    if len(classes) < 2:
        raise InputError(
            f"Evaluating retrieval needs two classes or more, and the source has {len(classes)}. "
            "Put each class in a folder, or give --labels."
        )
    if protocol is None:
        return classes
    objects = [name for name in classes if name not in CLUTTER]
    if len(objects) < PROTOCOLS[protocol]:
        raise InputError(
            f"The protocol {protocol} needs {PROTOCOLS[protocol]} object classes, and the source "
            f"has {len(objects)}. Leave out --protocol to use them all."
        )
    return objects[: PROTOCOLS[protocol]]


def draw_split(
    paths: Sequence[str],
    labels: Sequence[str | None],
    *,
    protocol: str | None = None,
    queries: int | None = None,
    gallery: int | None = None,
    seed: int = 0,
) -> Split:
    """Draw the queries and the gallery.

    Without `gallery`, the queries are a uniform sample and the rest is the gallery. With it, each
    class gives that many images to the gallery, and the classes take turns to give the queries,
    so that a large class has no more weight on either side. Every query has a relevant image.
    """
    check_options(protocol, queries, gallery)
    classes = set(protocol_classes(labels, protocol))
    members = [row for row, label in enumerate(labels) if label in classes]
    # Shuffling by a hash of the path keeps the draw stable when a few files come or go.
    members.sort(key=lambda row: xxhash.xxh3_64_intdigest(os.fsencode(paths[row]), seed))
    rows, turns = np.array(members), _turns([labels[row] for row in members])
    if gallery is None:
        spare = rows[turns > 0]
        usual = QUERIES if protocol else min(QUERIES, max(1, len(rows) // 5))
        asked = _take(spare, queries or min(usual, len(spare)))
        rest = np.r_[rows[turns == 0], spare[len(asked) :]]
        return Split(asked, np.sort(rest[:MOST_GALLERY]))
    _require_sizes(Counter(labels[row] for row in members), gallery)
    spare = rows[np.argsort(turns, kind="stable")][gallery * len(classes) :]
    asked = _take(spare, queries or min(QUERIES, len(spare)))
    return Split(asked, np.sort(rows[turns < gallery]))


def _turns(labels: Sequence[str | None]) -> Array:
    """For each image, how many of its class come before it."""
    seen: Counter[str | None] = Counter()
    turns = []
    for label in labels:
        turns.append(seen[label])
        seen[label] += 1
    return np.array(turns)


def _require_sizes(sizes: Counter[str | None], gallery: int) -> None:
    small = sorted((size, name) for name, size in sizes.items() if size < gallery)
    if small:
        named = ", ".join(f"{name} has {size}" for size, name in small[:5])
        raise InputError(
            f"--gallery {gallery} needs that many distinct images in each class, but {named}. "
            "Ask for fewer, or leave it out to use whole classes."
        )
    if gallery * len(sizes) > MOST_GALLERY:
        raise InputError(
            f"--gallery {gallery} in {len(sizes):,} classes is over the limit of "
            f"{MOST_GALLERY:,} images. Ask for fewer."
        )


def _take(spare: Array, count: int) -> Array:
    if not len(spare):
        raise InputError("No image is left as a query: each class needs one beside its gallery.")
    if count > len(spare):
        raise InputError(f"--queries {count} is too many: the gallery leaves {len(spare)} images.")
    return np.sort(spare[:count])
