"""Forming the collection to learn from, and copying its scattered rows into compact shards."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from vladdask.pipeline.job import Job
from vladdask.pipeline.shares import split_evenly
from vladdask.store import Store, layout
from vladdask.store.collection import Collection
from vladdask.store.shards import Holdings, mean_usage


class Role(NamedTuple):
    label: str | None
    held_out: bool


def assign_roles(files: Iterable[tuple[str | None, str | None, bool]]) -> dict[str, Role]:
    """One role for each content, from its files' (content, label, held_out).

    A copy in the training split keeps an image out of the test split. Copies whose labels
    differ teach nothing, and count as unlabelled.
    """
    roles: dict[str, Role] = {}
    disputed = set()
    for content, label, held_out in files:
        if content:
            known = roles.setdefault(content, role := Role(label, held_out))
            if known.held_out > held_out:
                roles[content] = role
                disputed.discard(content)
            elif known.held_out == held_out and label not in (None, known.label):
                roles[content] = role
                if known.label is not None:
                    disputed.add(content)
    return roles | {content: Role(None, roles[content].held_out) for content in disputed}


def collect(held: Holdings, roles: Mapping[str, Role]) -> Collection:
    """The images of `roles` that have features. A class exists if it has a training image."""
    contents = sorted(c for c in roles if c in held.places and held.places[c].descriptors)
    places, cast = [held.places[c] for c in contents], [roles[c] for c in contents]
    shards = sorted({place.shard for place in places})
    classes = sorted({label for label, held_out in cast if label is not None and not held_out})
    shard_index = {shard: index for index, shard in enumerate(shards)}
    class_index: dict[str | None, int] = {label: index for index, label in enumerate(classes)}
    return Collection(
        contents=np.array(contents, "S32"),
        shards=shards,
        shard_of=np.array([shard_index[place.shard] for place in places], np.int32),
        row_of=np.array([place.row for place in places], np.int32),
        classes=classes,
        labels=np.array([class_index.get(role.label, -1) for role in cast], np.int32),
        held_out=np.array([role.held_out for role in cast], bool),
        width=held.width,
        recipe=held.recipe,
    )


def copy_rows(rows: list[tuple[str, int]], store: Store, recipe: str, kind: str) -> str:
    """Write these (shard, row) pairs, which are sorted, as one shard."""
    wanted: dict[str, list[int]] = {}
    for shard, row in rows:
        wanted.setdefault(shard, []).append(row)
    sources = [(store.read(shard), chosen) for shard, chosen in wanted.items()]
    attrs = {
        key: [stored.attrs[key][row] for stored, chosen in sources for row in chosen]
        for key in ("contents", "counts")
    }
    name = layout.shard_name(kind, recipe, ["copied", *attrs["contents"]])
    if not store.has(name):
        usages = (stored.attrs.get("usage", []) for stored, _ in sources)
        usage = mean_usage(usages, [len(chosen) for _, chosen in sources])
        codes = np.concatenate([stored["codes"][chosen] for stored, chosen in sources])
        store.write(name, {"codes": codes}, {**attrs, "width": codes.shape[1], "usage": usage})
    return name


def _copy(job: Job, rows: list[tuple[str, int]], recipe: str, kind: str) -> dict[str, int]:
    """The new shards' names and lengths, in the order of the sorted `rows`."""
    groups = split_evenly(rows, job.settings.shard_size)
    sizes = [len(group) for group in groups]
    names = job.map("gather", copy_rows, groups, job.store, recipe, kind, sizes=sizes)
    return dict(zip(names, sizes, strict=True))


def compact(job: Job, held: Holdings, contents: list[str]) -> None:
    """Merge the shards that have dwindled, so that months of small runs leave few of them."""
    rows = sorted(held.places[c][:2] for c in held.scattered(contents, job.settings.shard_size))
    held.add(_copy(job, rows, held.recipe, "encodings"))


def gather(job: Job, collection: Collection) -> Collection:
    """The same collection in scratch shards of its own, for a subset that is read many times."""
    parts = collection.parts()
    rows = [(part.shard, int(row)) for part in parts for row in part.rows]
    lengths = _copy(job, rows, collection.recipe, "scratch")
    order = np.argsort(np.concatenate([part.members for part in parts]))
    return replace(
        collection,
        shards=list(lengths),
        shard_of=np.repeat(np.arange(len(lengths), dtype=np.int32), list(lengths.values()))[order],
        row_of=np.concatenate([np.arange(n, dtype=np.int32) for n in lengths.values()])[order],
    )
