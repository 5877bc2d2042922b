"""The index stage: fit its dimensions, place every image, and find the near-duplicates."""

import numpy as np

from vladdask.config.index import IndexSettings
from vladdask.learning import duplicates
from vladdask.learning.index import Embedder
from vladdask.pipeline.collection import Collection
from vladdask.pipeline.gram import Gram
from vladdask.pipeline.index_steps import Steps, read_places
from vladdask.pipeline.job import Job
from vladdask.store import Store, layout

# Changes with the way that an index is made, so that a store never reuses an older kind.
VERSION = 1
MOST_PAIRS = 10_000


def build_index(job: Job, collection: Collection, gram: Gram | None) -> str:
    """The name of the collection's index. Without a Gram matrix, the fit streams the shards."""
    settings = job.settings
    labels = np.where(collection.held_out, -1, collection.labels)
    name = layout.name(
        "indexes",
        VERSION,
        collection.recipe,
        collection.contents,
        labels,
        settings.part(IndexSettings),
        settings.seed,
        settings.gram_limit if gram is None else None,
    )
    if job.store.has(name):
        return name
    # These import SciPy, which a run with nothing to do should not wait for.
    from vladdask.pipeline.index_exact import fit_exact
    from vladdask.pipeline.index_streamed import fit_streamed

    steps = Steps(job, name)
    if gram is None:
        embedder, principal = fit_streamed(steps, collection, labels)
    else:
        embedder, principal = fit_exact(steps, collection, labels, gram)
    model, places = steps.place(collection, embedder)
    trees = range(duplicates.tree_count(len(collection)))
    found = steps.map("duplicates", _find_candidates, trees, places, principal, settings.seed)
    job.map("index", _assemble, [name], job.store, model, places, found, gram, principal)
    steps.discard()
    return name


def _find_candidates(
    tree: int, store: Store, places: list[str], principal: int, seed: int
) -> duplicates.Candidates:
    return duplicates.find_candidates(read_places(store, places, principal), tree, seed)


def _assemble(
    name: str,
    store: Store,
    model: str,
    places: list[str],
    found: list[str],
    gram: Gram | None,
    principal: int,
) -> None:
    candidates = [duplicates.Candidates(**store.read(tree).arrays()) for tree in found]
    pairs, scores = duplicates.near_duplicates(
        candidates, None if gram is None else gram.load(store)
    )
    embedder = store.read(model)
    arrays = embedder.arrays(Embedder.ARRAYS) | {
        "codes": read_places(store, places),
        "near_duplicates": pairs[:MOST_PAIRS],
        "duplicate_scores": scores[:MOST_PAIRS],
    }
    sizes = {
        "graph_dimensions": len(arrays["gains"]) - embedder.attrs["class_dimensions"] - principal,
        "principal_dimensions": principal,
        "near_duplicates": len(pairs),
    }
    store.write(name, arrays, embedder.attrs | sizes)
