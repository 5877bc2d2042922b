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
from typing import Any

FORMAT_VERSION = 1

RECORD = "zarr.json"
POINTER = f"releases/{RECORD}"
LOCK = f"lock/{RECORD}"
DAMAGE_MARK = "damaged"

KINDS = (
    "scans",
    "descriptors",
    "samples",
    "vocabularies",
    "encodings",
    "grams",
    "classifiers",
    "indexes",
    "reports",
    "releases",
    "scratch",
)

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


def shard_prefix(kind: str, recipe: str) -> str:
    """How the names of all shards made by one recipe begin."""
    return f"{kind}/{recipe[:16]}-"


def shard_name(kind: str, recipe: str, contents: list[str]) -> str:
    return shard_prefix(kind, recipe) + digest(recipe, contents)[:24]


def release_name(number: int, *parts: Any) -> str:
    return f"releases/{number:06d}-{digest(*parts)[:16]}"
