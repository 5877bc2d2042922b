"""Extract: store every descriptor of each shard, for collections whose descriptors are kept."""

from collections.abc import Sequence

from vladdask.features.extractor import Features
from vladdask.pipeline.corpus import Batch, Corpus
from vladdask.store import layout
from vladdask.store.objects import Writer

CHUNK_BYTES = 4 * 2**20


def extract_shard(batch: Batch) -> str | None:
    """Descriptors are written as they come: a shard of large pictures holds a gigabyte."""
    store = batch.extraction.store
    name = layout.shard_name("descriptors", batch.extraction.recipe, batch.contents)
    if store.has(name):
        return name
    writer = Writer(store, name)
    contents, counts, width = [], [], 0
    for content, features in batch.features():
        count, width = features.descriptors.shape
        rows = CHUNK_BYTES // (width * features.descriptors.itemsize)
        writer.add(dict(zip(Features._fields, features, strict=True)), rows)
        contents.append(content)
        counts.append(count)
    if not contents:
        return None
    writer.finish({"contents": contents, "counts": counts, "width": width})
    return name


def extract(corpus: Corpus, contents: Sequence[str]) -> None:
    """Keep the descriptors of these images, and merge the shards that have dwindled."""
    held = corpus.descriptors
    wanted = held.missing(contents) + held.scattered(
        corpus.usable(), corpus.job.settings.shard_size
    )
    held.add(filter(None, corpus.map("extract", extract_shard, wanted)))
