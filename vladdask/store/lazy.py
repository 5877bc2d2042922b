"""A release's encodings as a Dask array."""

import dask.array
import numpy as np
from dask.delayed import delayed

from vladdask.arrays import Array
from vladdask.encoding.codes import unit_rows
from vladdask.errors import InputError
from vladdask.store.objects import Store
from vladdask.store.release import Release


def _read(location: str, shard: str, rows: Array) -> Array:
    return unit_rows(Store(location).read(shard)["codes"][rows])


def lazy_encodings(store: Store, release: Release) -> tuple[list[str], dask.array.Array]:
    """Rows follow the shards, so that each chunk reads one. Featureless rows are zero."""
    collection, images = release.collection, release.images
    if not set(collection.shards) & set(release.objects):
        raise InputError(f"{store.location} is a model-only bundle, which holds no encodings.")
    shard_of = np.where(images.rows < 0, len(collection.shards), collection.shard_of[images.rows])
    order = np.argsort(shard_of, kind="stable")
    edges = np.searchsorted(shard_of[order], np.arange(1, len(collection.shards) + 1))
    *groups, featureless = np.split(order, edges)
    chunks = [
        dask.array.from_delayed(
            delayed(_read)(store.location, shard, collection.row_of[images.rows[files]]),
            (len(files), collection.width),
            np.float32,
        )
        for shard, files in zip(collection.shards, groups, strict=True)
    ]
    if len(featureless):
        shape = len(featureless), collection.width
        chunks.append(dask.array.zeros(shape, dtype=np.float32, chunks=("auto", -1)))
    return [images.paths[file] for file in order], dask.array.concatenate(chunks)
