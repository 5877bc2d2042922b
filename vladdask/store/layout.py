"""Everything that a store holds, and what it is called.

    zarr.json              the format version
    releases/zarr.json     the pointer: the current release, and the history
    lock/zarr.json         who is writing, if anyone
    KIND/NAME/ARRAY/...    an object's Zarr arrays
    KIND/NAME/zarr.json    its completion record, written last

docs/store.md describes the format for readers of other programs.
"""

import hashlib
import json
import os
from typing import Any, NamedTuple

FORMAT_VERSION = 1

RECORD = "zarr.json"
POINTER = f"releases/{RECORD}"
LOCK = f"lock/{RECORD}"
DAMAGE_MARK = "damaged"


class Declared(NamedTuple):
    """`dtypes` are NumPy's codes, with `|` between alternatives."""

    dtypes: str
    dimensions: tuple[str, ...]
    meaning: str


_FEATURES = {
    "descriptors": Declared("u1|f2", ("descriptors", "values"), "one image's after another's"),
    "positions": Declared("f4", ("descriptors", "xy"), "centres, as fractions of the picture"),
}

# Each kind of object, and the arrays that one may hold. `images` counts the distinct images with
# features, in order of content hash, and `files` all of a release's files, in order of path.
KINDS: dict[str, dict[str, Declared]] = {
    "scans": {
        "fingerprints": Declared("S32", ("files",), "a hash of a file's path, size and times"),
        "contents": Declared("S32", ("files",), "the hash of its bytes"),
    },
    "descriptors": _FEATURES,
    "samples": _FEATURES,
    "vocabularies": {
        "words": Declared("f4", ("words", "projected"), "the cluster centres"),
        "descriptor_kind": Declared("i4", ("two",), "a descriptor's length, and 1 for SIFT"),
        "pca_mean": Declared("f4", ("values",), "the descriptors' mean"),
        "pca_axes": Declared("f4", ("components", "values"), "their whitened principal axes"),
        "images": Declared("S32", ("sampled",), "the images that it was learned from"),
    },
    "encodings": {
        "codes": Declared("i1", ("rows", "width"), "an encoding is its row over the row's length"),
    },
    "grams": {"cosines": Declared("f4", ("rows", "columns"), "between two panels of shards")},
    "classifiers": {
        "weights": Declared("f4", ("classes", "width"), "of the SVM"),
        "intercepts": Declared("f4", ("classes",), "of the SVM"),
        "predicted": Declared("i4", ("images",), "the class given when unseen, or -1"),
        "confidence": Declared("f4", ("images",), "that class's probability"),
        "own_probability": Declared("f4", ("images",), "the probability of the image's label"),
        "suspect": Declared("b1", ("images",), "whether that label is likely to be wrong"),
        "contents": Declared("S32", ("images",), "for a warm start: the images of the duals"),
        "places": Declared("u4", ("duals",), "their flat indices into the attribute `shape`"),
        "values": Declared("f4", ("duals",), "their values"),
    },
    "indexes": {
        "directions": Declared("i1", ("dimensions", "width"), "unit directions, as codes"),
        "offsets": Declared("f4", ("dimensions",), "subtracted from the cosine with each"),
        "gains": Declared("f4", ("dimensions",), "which then multiply it"),
        "codes": Declared("i1", ("images", "dimensions"), "each image's place in the index"),
        "near_duplicates": Declared("i8", ("pairs", "two"), "images, the closest pair first"),
        "duplicate_scores": Declared("f4", ("pairs",), "how alike they are"),
    },
    "reports": {
        "html": Declared("u1", ("bytes",), "the page, in UTF-8"),
        "thumbnails": Declared("u1", ("bytes",), "JPEG files, end to end, for the next report"),
        "thumbnail_lengths": Declared("i4", ("thumbnails",), "their sizes"),
        "thumbnail_contents": Declared("S32", ("thumbnails",), "their images"),
    },
    "releases": {
        "paths": Declared("u1", ("bytes",), "JSON: each file's path, relative to the source"),
        "labels": Declared("u1", ("bytes",), "JSON: each file's label, or null"),
        "skipped": Declared("u1", ("bytes",), "JSON: [path, reason] for each skipped file"),
        "unreadable": Declared("u1", ("bytes",), "JSON: the reason, by content hash"),
        "held_out": Declared("b1", ("files",), "whether the file is in a test split"),
        "contents": Declared("S32", ("files",), "the hash of its bytes"),
        "rows": Declared("i4", ("files",), "its image, or -1 if it has no features"),
        "collection_contents": Declared("S32", ("images",), "each image's hash"),
        "collection_shard_of": Declared("i4", ("images",), "its shard in `collection.shards`"),
        "collection_row_of": Declared("i4", ("images",), "its row there"),
        "collection_labels": Declared("i4", ("images",), "its class, or -1"),
        "collection_held_out": Declared("b1", ("images",), "whether its label enters no fit"),
    },
    # What passes between the tasks of one run. No release refers to it.
    "scratch": {},
}

# Descriptors and codes are left plain: zstd saves a third at a third of the extraction's speed.
COMPRESSED = ("scans", "reports", "releases")

# A run can do without these, and only the current release keeps them.
CACHES = ("descriptors", "samples", "grams")


def content_hash(data: bytes) -> str:
    """What an image is known by: 128 bits of the SHA-256 of its file."""
    return hashlib.sha256(data).hexdigest()[:32]


def digest(*parts: Any) -> str:
    """A hash of JSON values and arrays."""
    return content_hash(json.dumps(parts, sort_keys=True, default=_array_digest).encode())


def _array_digest(array: Any) -> list[Any]:
    return [array.dtype.str, array.shape, content_hash(array.tobytes())]


def name(kind: str, *parts: Any) -> str:
    """The name of the object that these parts determine."""
    return f"{kind}/{digest(*parts)}"


def scratch_name() -> str:
    """A name for an object that no later task or run could use again."""
    return f"scratch/{os.urandom(16).hex()}"


def shard_prefix(kind: str, recipe: str) -> str:
    """How the names of all shards made by one recipe begin."""
    return f"{kind}/{recipe[:16]}-"


def shard_name(kind: str, recipe: str, contents: list[str]) -> str:
    return shard_prefix(kind, recipe) + digest(recipe, contents)[:24]


def release_name(number: int, *parts: Any) -> str:
    return f"releases/{number:06d}-{digest(*parts)[:16]}"
