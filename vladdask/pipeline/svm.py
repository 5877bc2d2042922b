"""What the exact and the streamed SVM share: their problem, their result and its stored duals."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vladdask.arrays import Array
from vladdask.store import Store
from vladdask.store.collection import Collection


@dataclass(frozen=True, eq=False)
class Problem:
    name: str
    """A digest of everything that affects the result."""
    collection: Collection
    labels: Array
    """-1 in the rows that do not train."""
    folds: Array
    """-1 in the rows that no fold holds out."""
    fold_count: int
    """0 for no cross-validation."""
    c: float
    earlier: Sequence[str] = ()
    """Stored duals to start from."""


class Solution(NamedTuple):
    weights: Array
    intercepts: Array
    scored: list[list[str]]
    """Stored `rows` and their unseen `scores`. The objects of one list share out the classes."""
    duals: list[str]
    folds_tried: int
    converged: bool


def read_scores(store: Store, names: list[str]) -> tuple[Array, Array]:
    groups = [store.read(name) for name in names]
    return groups[0]["rows"], np.hstack([group["scores"] for group in groups])


def write_duals(store: Store, name: str, duals: Array, classes: list[str], contents: Array) -> str:
    """Store (classes, models, n) duals, most of which are zero. The final model is the last."""
    places = np.flatnonzero(duals)
    arrays = {
        "contents": contents,
        "places": places.astype(np.uint32),
        "values": duals.ravel()[places],
    }
    return store.write(name, arrays, {"classes": classes, "shape": duals.shape})


def read_duals(
    store: Store, names: Sequence[str], classes: list[str], models: int, contents: Array
) -> Array:
    """Whatever those objects hold for these classes and sorted contents, and zero for the rest."""
    duals = np.zeros((len(classes), models, len(contents)), np.float32)
    index = {label: place for place, label in enumerate(classes)}
    for stored in map(store.read, names):
        class_of = np.array([index.get(label, -1) for label in stored.attrs["classes"]])
        if class_of.max() < 0:
            continue
        known = stored["contents"]
        row_of = np.minimum(np.searchsorted(contents, known), len(contents) - 1)
        row_of[contents[row_of] != known] = -1
        label, model, row = np.unravel_index(stored["places"], stored.attrs["shape"])
        label, model, row = class_of[label], model + models - stored.attrs["shape"][1], row_of[row]
        kept = (label >= 0) & (model >= 0) & (row >= 0)
        duals[label[kept], model[kept], row[kept]] = stored["values"][kept]
    return duals
