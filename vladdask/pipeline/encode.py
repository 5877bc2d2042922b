"""Encode: one int8 code for each image that does not have one yet."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from vladdask.config import EncodingSettings, Settings
from vladdask.encoding.coder import Coder
from vladdask.pipeline.cache import cached
from vladdask.pipeline.corpus import Batch, Corpus
from vladdask.store import Store, layout
from vladdask.store.shards import Holdings, mean_usage


class Variant(NamedTuple):
    """One way of encoding. An evaluation makes several from each image's descriptors."""

    recipe: str
    settings: Settings
    vocabulary: str | None


def variant(corpus: Corpus, vocabulary: str | None, settings: Settings | None = None) -> Variant:
    settings = settings or corpus.job.settings
    if vocabulary is None:
        return Variant(corpus.extraction.recipe, settings, None)
    # The words themselves, since two machines can round one k-means differently.
    words = corpus.job.store.read(vocabulary).attrs["digest"]
    recipe = layout.digest(corpus.extraction.recipe, words, settings.part(EncodingSettings))
    return Variant(recipe, settings, vocabulary)


def _coders(store: Store, variants: Sequence[Variant]) -> list[Coder]:
    return [
        Coder(settings, store.read(vocabulary).arrays() if vocabulary else None)
        for _, settings, vocabulary in variants
    ]


def encode_shard(batch: Batch, variants: Sequence[Variant]) -> list[str]:
    """Write one shard for each variant, and return their names."""
    store, recipes = batch.extraction.store, tuple(each.recipe for each in variants)
    names = [layout.shard_name("encodings", recipe, batch.contents) for recipe in recipes]
    if all(map(store.has, names)):
        return names
    coders = cached("coders", recipes, partial(_coders, store, variants))
    contents, counts, codes, usages = [], [], [], []
    for content, features in batch.features():
        contents.append(content)
        codes.append([coder.code(features) for coder in coders])
        counts.append(len(features.descriptors) if codes[-1][0].any() else 0)
        usages.append([coder.usage(features) for coder in coders])
    if not contents:
        return []
    for index, name in enumerate(names):
        matrix = np.stack([row[index] for row in codes])
        attrs = {"contents": contents, "counts": counts, "width": matrix.shape[1]}
        if not store.has(name):
            store.write(
                name, {"codes": matrix}, attrs | {"usage": mean_usage(row[index] for row in usages)}
            )
    return names


def encode(
    corpus: Corpus, variants: Sequence[Variant], contents: Sequence[str] | None = None
) -> list[Holdings]:
    """Encode what is missing of these images, or of all, and say where each variant's codes are."""
    wanted = corpus.usable(contents)
    holdings = [corpus.holdings("encodings", each.recipe) for each in variants]
    missing = sorted({content for held in holdings for content in held.missing(wanted)})
    written = [names for names in corpus.map("encode", encode_shard, missing, variants) if names]
    for index, held in enumerate(holdings):
        held.add(names[index] for names in written)
    return holdings
