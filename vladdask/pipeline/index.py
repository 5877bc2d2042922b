"""The index stage: fit its dimensions, place every image, and find the near-duplicates."""

import numpy as np
from threadpoolctl import threadpool_limits

from vladdask.config.index import IndexSettings
from vladdask.learning import duplicates
from vladdask.pipeline.gram import Gram
from vladdask.pipeline.index_steps import Steps, read_places
from vladdask.pipeline.job import Job
from vladdask.store import Store, layout
from vladdask.store.collection import Collection

# Changes with the way that an index is made, so that a store never reuses an older kind.
VERSION = 5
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
        model, places = fit_streamed(steps, collection, labels)
    else:
        # The driver's own products are small, and its threads would spin beside busy workers.
        with threadpool_limits(1, "blas"):
            model, places = fit_exact(steps, collection, labels, gram)
    branches = duplicates.branches(len(collection))
    found = steps.map("duplicates", _find_candidates, branches, model, places, settings.seed)
    job.map("index", _assemble, [name], job.store, model, places, found, gram)
    steps.discard()
    return name


def _find_candidates(
    branch: duplicates.Branch, store: Store, model: str, places: list[str], seed: int
) -> duplicates.Candidates:
    principal = read_places(store, places, store.read(model).attrs["principal_dimensions"])
    return duplicates.find_candidates(principal, branch, seed)


def _assemble(
    name: str, store: Store, model: str, places: list[str], found: list[str], gram: Gram | None
) -> None:
    codes = read_places(store, places)
    candidates = (duplicates.Candidates(**store.read(branch).arrays()) for branch in found)
    cosines = None if gram is None else gram.load(store)
    pairs, scores = duplicates.near_duplicates(candidates, len(codes), cosines)
    embedder = store.read(model)
    arrays = embedder.arrays() | {
        "codes": codes,
        "near_duplicates": pairs[:MOST_PAIRS],
        "duplicate_scores": scores[:MOST_PAIRS],
    }
    store.write(name, arrays, embedder.attrs | {"near_duplicates": len(pairs)})
