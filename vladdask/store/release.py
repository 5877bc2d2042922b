"""A release: the manifest that says which images and which objects make up one model."""

import json
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, Self

import numpy as np

from vladdask.arrays import Array
from vladdask.config import Settings
from vladdask.store.collection import Collection
from vladdask.store.objects import Store


class Skipped(NamedTuple):
    path: str
    reason: str


@dataclass(frozen=True, eq=False)
class Images:
    """Every file in a release, in order of path. Byte-identical files share a collection row."""

    paths: list[str]
    """Relative to the source."""
    labels: list[str | None]
    held_out: Array
    contents: Array
    rows: Array
    """Each file's row in the collection, or -1 if it has no features."""

    def __len__(self) -> int:
        return len(self.paths)

    def same_as(self, other: "Images") -> bool:
        return (
            self.paths == other.paths
            and self.labels == other.labels
            and np.array_equal(self.held_out, other.held_out)
            and np.array_equal(self.contents, other.contents)
        )


@dataclass(frozen=True, eq=False)
class Release:
    number: int
    created: str
    source: str
    settings: Settings
    versions: dict[str, str]
    weights: dict[str, str] | None
    """Which pretrained weights made the features, if any did."""
    images: Images
    skipped: list[Skipped]
    unreadable: dict[str, str]
    """Why these contents cannot be decoded. They are not read again."""
    collection: Collection
    vocabulary: str | None
    usage: list[float]
    """Each word's share of the collection's descriptors when the vocabulary was learned."""
    classifier: str | None
    index: str
    report: str | None
    objects: list[str]
    """Every object that pruning must keep for this release."""
    notes: list[str]
    summary: dict[str, Any]
    """What `run` and `status` print: counts, classes, accuracy, `seconds` and `disk` by kind."""

    def save(self, store: Store, name: str) -> None:
        images, collection = self.images, self.collection
        arrays = {
            "paths": _pack(images.paths),
            "labels": _pack(images.labels),
            "skipped": _pack(self.skipped),
            "unreadable": _pack(self.unreadable),
            **{key: getattr(images, key) for key in _IMAGE_ARRAYS},
            **{f"collection_{key}": getattr(collection, key) for key in _COLLECTION_ARRAYS},
        }
        attrs = {
            **{key: getattr(self, key) for key in _PLAIN},
            "settings": self.settings.model_dump(mode="json"),
            "collection": {key: getattr(collection, key) for key in _COLLECTION_ATTRS},
        }
        store.write(name, arrays, attrs)

    @classmethod
    def load(cls, store: Store, name: str) -> Self:
        stored = store.read(name)
        collection = {key: stored[f"collection_{key}"] for key in _COLLECTION_ARRAYS}
        return cls(
            **{key: stored.attrs[key] for key in _PLAIN},
            settings=Settings.model_validate(stored.attrs["settings"]),
            images=Images(
                _unpack(stored["paths"]), _unpack(stored["labels"]), **stored.arrays(_IMAGE_ARRAYS)
            ),
            skipped=[Skipped(*entry) for entry in _unpack(stored["skipped"])],
            unreadable=_unpack(stored["unreadable"]),
            collection=Collection(**stored.attrs["collection"] | collection),
        )


_IMAGE_ARRAYS = ("held_out", "contents", "rows")
_COLLECTION_ARRAYS = ("contents", "shard_of", "row_of", "labels", "held_out")
_COLLECTION_ATTRS = ("shards", "classes", "width", "recipe")
_CONVERTED = {"settings", "images", "skipped", "unreadable", "collection"}
_PLAIN = {field.name for field in fields(Release)} - _CONVERTED


def _pack(values: Any) -> Array:
    """JSON as bytes: one call reads a million paths, and a missing label stays apart from text."""
    return np.frombuffer(json.dumps(values).encode(), np.uint8)


def _unpack(array: Array) -> Any:
    return json.loads(array.tobytes())
