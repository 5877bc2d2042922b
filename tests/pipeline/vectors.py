"""A job and a collection made from a plain matrix, for the stages that follow encoding."""

import numpy as np

from vladdask.config import load_settings
from vladdask.encoding.codes import quantise
from vladdask.pipeline.collection import Role, collect
from vladdask.pipeline.job import Job
from vladdask.pipeline.observer import Observer
from vladdask.store import Store, layout
from vladdask.store.shards import Holdings


def make_job(cluster, folder, **settings):
    return Job(cluster, Observer(), Store.create(folder), load_settings("paper", None, settings))


def make_collection(job, vectors, labels=None, held_out=None, seed=0):
    """Row i of the collection is `vectors[i]`. Labels are integers, or -1; `seed` deals the shards.

    Rows that the store already holds are reused, as they are in a later run.
    """
    count, codes = len(vectors), quantise(np.asarray(vectors))
    contents = [f"{i:08x}{layout.digest(code)[:24]}" for i, code in enumerate(codes)]
    recipe = layout.digest(codes.shape[1])
    held = Holdings(job.store, "encodings", recipe)
    order = [
        i for i in np.random.default_rng(seed).permutation(count) if contents[i] not in held.places
    ]
    for start in range(0, len(order), job.settings.shard_size):
        rows = order[start : start + job.settings.shard_size]
        names = [contents[row] for row in rows]
        ones = [1] * len(rows)
        attrs = {"contents": names, "counts": ones, "width": codes.shape[1]}
        name = layout.shard_name("encodings", recipe, names)
        held.add([job.store.write(name, {"codes": codes[rows]}, attrs)])
    labels = np.full(count, -1) if labels is None else labels
    held_out = np.zeros(count, bool) if held_out is None else held_out
    roles = {
        content: Role(None if label < 0 else f"class-{label:04d}", bool(test))
        for content, label, test in zip(contents, labels, held_out, strict=True)
    }
    return collect(held, roles)
