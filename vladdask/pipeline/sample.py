"""Sample: draw descriptors uniformly from the training images.

Every descriptor has a random key that depends only on the seed, its image's content and its
number in that image. The sample is the `sample_size` smallest keys, in order, so it is shuffled,
and the same however the images are sharded.
"""

import heapq
import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from vladdask.arrays import Array
from vladdask.config import Settings
from vladdask.errors import InputError
from vladdask.pipeline.corpus import Batch, Corpus
from vladdask.store import Store, layout

# A shard first keeps this multiple of an even share, which is nearly always enough.
MARGIN = 1.5


class Draw(NamedTuple):
    """A stored shard's share: every descriptor with a key under `cutoff`, out of `seen`."""

    name: str
    contents: list[str]
    seen: int
    cutoff: float


def choose_images(contents: Sequence[str], settings: Settings) -> list[str]:
    """The images that descriptors are drawn from: all, or a uniform `sample_images` of them."""

    def key(content: str) -> str:
        return layout.content_hash(f"{settings.seed}{content}".encode())

    return sorted(heapq.nsmallest(settings.sample_images, contents, key))


def _smallest(parts: list[dict[str, Array]], count: int) -> dict[str, Array]:
    order = np.argsort(np.concatenate([part["keys"] for part in parts]), kind="stable")[:count]
    return {
        key: np.concatenate([part.pop(key) for part in parts]).take(order, axis=0)
        for key in list(parts[0])
    }


def draw_shard(batch: Batch, per_image: float) -> Draw:
    store, seed = batch.extraction.store, batch.extraction.settings.seed
    budget = math.ceil(per_image * len(batch.items))
    name = layout.name("scratch", "draw", batch.extraction.recipe, batch.contents, seed, budget)
    if store.has(name):
        return Draw(name, **store.read(name).attrs)

    parts: list[dict[str, Array]] = []
    contents, seen, cutoff = [], 0, 1.0
    for content, features in batch.features():
        keys = np.random.default_rng([seed, int(content, 16)]).random(len(features.descriptors))
        chosen = np.flatnonzero(keys < cutoff)
        parts.append({"keys": keys[chosen]} | {k: v[chosen] for k, v in features._asdict().items()})
        contents.append(content)
        seen += len(keys)
        if sum(len(part["keys"]) for part in parts) > 1.25 * budget:
            parts = [_smallest(parts, budget)]
            cutoff = float(parts[0]["keys"][-1])
    if batch.failures:
        name = layout.name("scratch", name, contents)
    attrs = {"contents": contents, "seen": seen, "cutoff": cutoff}
    store.write(name, _smallest(parts, seen) if parts else {}, attrs)
    return Draw(name, contents, seen, cutoff)


def merge_draws(draws: list[Draw], store: Store, name: str, cutoff: float, size: int) -> None:
    parts = []
    for draw in draws:
        stored = store.read(draw.name)
        # Keys are stored in order, so those that can make the sample come first.
        stop = int(np.searchsorted(stored["keys"], cutoff))
        parts.append({key: array[:stop].copy() for key, array in stored.arrays().items()})
    sample = _smallest(parts, size)
    del sample["keys"]
    store.write(name, sample)


def sample_name(corpus: Corpus, images: list[str]) -> str:
    settings, usable = corpus.job.settings, corpus.usable(images)
    return layout.name(
        "samples", corpus.extraction.recipe, usable, settings.sample_size, settings.seed
    )


def draw_sample(corpus: Corpus, images: list[str]) -> str:
    """Store the sample of these images, and return its name."""
    job, size = corpus.job, corpus.job.settings.sample_size

    # The name changes as images turn out to be unreadable.
    name = partial(sample_name, corpus, images)
    draws: list[Draw] = []
    short, per_image, cutoff = images, MARGIN * size / max(1, len(images)) + 16, 1.0
    while short and not job.store.has(name()):
        draws += corpus.map("sample", draw_shard, short, per_image)
        # With six deviations to spare, at least `size` keys lie under this cutoff.
        cutoff = min(1, (size + 6 * math.sqrt(size) + 36) / max(1, sum(d.seen for d in draws)))
        lacking = [draw for draw in draws if draw.cutoff < cutoff]
        draws = [draw for draw in draws if draw.cutoff >= cutoff and draw.seen]
        short = [content for draw in lacking for content in draw.contents]
        per_image *= MARGIN * max((cutoff / draw.cutoff for draw in lacking), default=1)

    if not job.store.has(name()):
        if not draws:
            raise InputError(corpus.explain_emptiness())
        job.map("merge sample", merge_draws, [draws], job.store, name(), cutoff, size)
        job.store.delete_all(draw.name for draw in draws)
    return name()
