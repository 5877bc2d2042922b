"""Features from a pretrained backbone. torch is imported when the first one is loaded."""

import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, lru_cache
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from vladdask.arrays import Array
from vladdask.config import Settings
from vladdask.features.extractor import Features
from vladdask.features.weights import locate_weights
from vladdask.images.frame import Frame

if TYPE_CHECKING:
    from vladdask.features.deep_backbone import Backbone

_loading = threading.Lock()


class DeepExtractor:
    """One float32 row for each picture, or float16 patch features with `pooling="vlad"`.

    `weights` is the record that `fetch_weights` returned. Any other weights are refused.
    """

    def __init__(self, settings: Settings, weights: dict[str, str]) -> None:
        record = tuple(sorted(weights.items()))
        with _loading:
            self._backbone = _load(record, settings.features, settings.pooling, settings.precision)
        self.frame = Frame(colour=True, exact=self._backbone.size)

    @property
    def width(self) -> int:
        return self._shape[1]

    def patches(self, width: int, height: int) -> int:
        """The number of descriptors, which is the same for a picture of any size."""
        return self._shape[0]

    def describe(self, pictures: Iterable[Array]) -> Iterator[Features]:
        for batch in _prefetch(iter(pictures), self._backbone.batch_size):
            maps = self._backbone(np.stack(batch))
            positions = _centres(*maps.shape[1:3])
            for descriptors in maps.reshape(len(maps), len(positions), -1):
                yield Features(descriptors, positions)

    @cached_property
    def _shape(self) -> tuple[int, ...]:
        blank = np.zeros((*self._backbone.size[::-1], 3), np.uint8)
        return next(self.describe([blank])).descriptors.shape


@lru_cache(maxsize=1)
def _load(
    record: tuple[tuple[str, str], ...], features: str, pooling: str, precision: str
) -> "Backbone":
    folder = locate_weights(dict(record))
    from vladdask.features.deep_backbone import Backbone

    return Backbone(folder, features, pooling, precision)


def _prefetch(pictures: Iterator[Array], size: int) -> Iterator[list[Array]]:
    """Batches of `size`, each decoded while the one before it is in the backbone."""

    def take() -> list[Array]:
        return list(islice(pictures, size))

    with ThreadPoolExecutor(1, "vladdask-prefetch") as thread:
        ahead = thread.submit(take)
        while batch := ahead.result():
            ahead = thread.submit(take)
            yield batch


def _centres(rows: int, columns: int) -> Array:
    y, x = np.mgrid[:rows, :columns] + 0.5
    return np.stack([x.ravel() / columns, y.ravel() / rows], axis=1).astype(np.float32)
