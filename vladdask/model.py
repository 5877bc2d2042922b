"""A published release that answers queries, with no cluster and no Prefect."""

import os
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from vladdask.arrays import Array
from vladdask.encoding.codes import unit_rows
from vladdask.errors import DamagedError, InputError
from vladdask.locations import join
from vladdask.queries import Coded, Images, QueryCoder, expand
from vladdask.store import Store
from vladdask.store.pointer import current_name
from vladdask.store.release import Release

if TYPE_CHECKING:
    import dask.array

    from vladdask.learning.classifier import Classifier
    from vladdask.learning.index import Index

BATCH = 64
PARTS = ("classifier", "index")


class Model:
    """One release, read whole when opened, so that later runs and pruning do not disturb it.

    `images` is everywhere a path or URL, a folder, a PIL image, an array, or a list of these.
    Results are a list with one record for each image, as `--json` prints them. The record of an
    image that cannot be read has an `error`, and that of one without features a `note`.

    `release` pins a release by name, and `parts` limits what is read ahead of its first use.
    """

    def __init__(
        self,
        store: str | os.PathLike[str],
        release: str | None = None,
        parts: tuple[str, ...] = PARTS,
    ) -> None:
        self.store = Store.open(store)
        while True:
            self.name = release or current_name(self.store)
            try:
                self._load(parts)
                return
            except DamagedError:
                # A release that was replaced and pruned while we read it is not damage.
                if release or current_name(self.store) == self.name:
                    raise

    def _load(self, parts: tuple[str, ...]) -> None:
        self.release = release = Release.load(self.store, self.name)
        vocabulary = self.store.read(release.vocabulary).arrays() if release.vocabulary else None
        self._coder = QueryCoder(release.settings, release.weights, vocabulary)
        for part in PARTS:
            self.__dict__.pop(part, None)
            if part in parts and getattr(release, part):
                getattr(self, part)

    def __repr__(self) -> str:
        sizes = f"{len(self.release.images)} images, {len(self.classes)} classes"
        return f"<vladdask.Model {self.store.location}, release {self.release.number}: {sizes}>"

    @property
    def classes(self) -> list[str]:
        return self.release.collection.classes

    @cached_property
    def classifier(self) -> "Classifier":
        from vladdask.learning.classifier import Classifier

        if self.release.classifier is None:
            raise InputError(
                f"{self.store.location} has no classifier, since its images had fewer than two "
                "classes. Use `search`, or run again with a folder for each class or --labels."
            )
        stored = self.store.read(self.release.classifier)
        return Classifier.from_stored(stored.arrays(Classifier.ARRAYS), stored.attrs)

    @cached_property
    def index(self) -> "Index":
        from vladdask.learning.index import Index

        stored = self.store.read(self.release.index)
        return Index.from_stored(stored.arrays(Index.ARRAYS), stored.attrs)

    def _batches(self, images: Images, top: int = 1) -> Iterator[tuple[list[Coded], Array]]:
        """Each batch of queries, and the unit vectors of those in it that have features."""
        if top < 1:
            raise InputError(f"top must be at least 1, not {top}.")
        coded, width = self._coder.code(expand(images)), self.release.collection.width
        while batch := list(islice(coded, BATCH)):
            codes = [query.code for query in batch if query.code is not None]
            yield batch, unit_rows(np.array(codes, np.int8).reshape(len(codes), width))

    def encode(self, images: Images) -> Array:
        """(images, dimensions) float32, of unit length, or zero for an image without features."""
        blocks = [np.zeros((0, self.release.collection.width), np.float32)]
        for batch, vectors in self._batches(images):
            if failed := next((query for query in batch if "error" in query.record), None):
                raise InputError(f"Cannot read {failed.record['image']}: {failed.record['error']}")
            blocks.append(np.zeros((len(batch), vectors.shape[1]), np.float32))
            blocks[-1][[query.code is not None for query in batch]] = vectors
        return np.concatenate(blocks)

    def predictions(self, images: Images, top: int = 5) -> Iterator[dict[str, Any]]:
        """`predict`, one record at a time."""
        classifier = self.classifier
        for batch, vectors in self._batches(images, top):
            rows = iter(classifier.probabilities(vectors) if len(vectors) else ())
            for record, code in batch:
                chances = np.empty(0) if code is None else next(rows)
                ranked = [
                    {"label": classifier.classes[best], "probability": float(chances[best])}
                    for best in np.argsort(-chances, kind="stable")[:top]
                ]
                yield record | {"label": ranked[0]["label"] if ranked else None, "top": ranked}

    def predict(self, images: Images, top: int = 5) -> list[dict[str, Any]]:
        """{"image", "label", "top": [{"label", "probability"}]} for each image."""
        return list(self.predictions(images, top))

    def search(self, images: Images, top: int = 10) -> list[dict[str, Any]]:
        """{"image", "matches": [{"image", "path", "score", "label"}]} for each image."""
        results = []
        for batch, vectors in self._batches(images, top):
            found = zip(*self.index.search(vectors, top), strict=True) if len(vectors) else iter(())
            for record, code in batch:
                matches = [] if code is None else self._matches(record["image"], *next(found))
                results.append(record | {"matches": matches[:top]})
        return results

    @cached_property
    def _files_by_row(self) -> tuple[Array, Array]:
        order = np.argsort(self.release.images.rows, kind="stable")
        return order, self.release.images.rows[order]

    def _matches(self, query: str, scores: Array, rows: Array) -> list[dict[str, Any]]:
        """A row stands for all byte-identical files. The query's own comes first among them."""
        images, (order, sorted_rows) = self.release.images, self._files_by_row
        spans = np.searchsorted(sorted_rows, np.array([rows, rows + 1], sorted_rows.dtype)).T
        own, matches = (query, os.path.abspath(query)), []
        for score, (first, last) in zip(scores, spans, strict=True):
            copies = [
                {
                    "image": join(self.release.source, images.paths[file]),
                    "path": images.paths[file],
                    "score": float(score),
                    "label": images.labels[file],
                }
                for file in order[first:last]
            ]
            matches += sorted(copies, key=lambda match: match["image"] not in own)
        return matches

    def encodings(self) -> tuple[list[str], "dask.array.Array"]:
        """Paths, and a lazy array whose row i is the encoding of path i."""
        from vladdask.store.lazy import lazy_encodings

        return lazy_encodings(self.store, self.release)


def open(store: str | os.PathLike[str]) -> Model:
    """The current release of a store or of a bundle."""
    return Model(store)
