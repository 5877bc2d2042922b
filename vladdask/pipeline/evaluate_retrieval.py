"""Evaluate retrieval: one set of features, and each method fitted on the gallery alone."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from vladdask.arrays import Array
from vladdask.config import Settings
from vladdask.encoding.codes import unit_rows
from vladdask.errors import InputError
from vladdask.evaluation.relevance import judge, summarise
from vladdask.evaluation.retrieval import MOST_GALLERY, check_options, draw_split
from vladdask.evaluation.retrieval_methods import SWEPT, choose_methods, score_method
from vladdask.learning.index import Index
from vladdask.learning.spectrum import coordinates
from vladdask.pipeline import cache
from vladdask.pipeline.cluster import Cluster
from vladdask.pipeline.collection import Role
from vladdask.pipeline.gram import Gram, compute_gram
from vladdask.pipeline.index import build_index
from vladdask.pipeline.job import Job
from vladdask.pipeline.observer import Observer
from vladdask.pipeline.sums import batches
from vladdask.pipeline.workspace import Workspace, open_workspace, write_results
from vladdask.store import Store, layout
from vladdask.store.collection import Collection

Row = dict[str, Any]


def evaluate(
    cluster: Cluster,
    observer: Observer,
    *,
    source: str,
    settings: Settings,
    labels: str | None = None,
    protocol: str | None = None,
    queries: int | None = None,
    gallery: int | None = None,
    methods: Sequence[str] | None = None,
    out: str | None = None,
    store: str | None = None,
) -> dict[str, Any]:
    chosen = choose_methods(methods)
    check_options(protocol, queries, gallery)
    with open_workspace(cluster, observer, source, settings, labels, store) as workspace:
        job = workspace.job
        collection = _encode(workspace, protocol, queries, gallery)
        rows = _score(job, collection, chosen)
    asked = collection.held_out
    result = {
        "results": [row for name in chosen for row in rows[name][:1]],
        "sweep": [row for name in SWEPT for row in rows.get(name, [])[1:]],
        "protocol": protocol,
        "features": _features(settings),
        "queries": int(asked.sum()),
        "gallery": int((~asked).sum()),
        "classes": collection.classes,
        "settings": settings.model_dump(mode="json"),
        "seconds": job.seconds,
        "notes": job.notes,
    }
    if out:
        from vladdask.report.retrieval_plots import draw_figures

        plots = {f"retrieval-{name}": picture for name, picture in draw_figures(result).items()}
        write_results(out, "retrieval", result, plots)
    return result


def _features(settings: Settings) -> str:
    if not settings.aggregated:
        return settings.features
    return f"{'VLAD' if settings.n_neighbors == 1 else 'VLAD-LLC'} over {settings.features}"


def _encode(
    workspace: Workspace, protocol: str | None, queries: int | None, gallery: int | None
) -> Collection:
    """The gallery and, held out so that even the vocabulary never sees them, the queries."""
    job, contents, labels = workspace.job, [*workspace.labels], [*workspace.labels.values()]
    paths = [workspace.paths[content] for content in contents]
    split = draw_split(
        paths, labels, protocol=protocol, queries=queries, gallery=gallery, seed=job.settings.seed
    )
    if gallery is None and len(split.gallery) == MOST_GALLERY:
        job.say(f"The gallery is a random sample of {MOST_GALLERY:,} images, its largest size.")
    roles = {contents[row]: Role(labels[row], False) for row in split.gallery}
    roles |= {contents[row]: Role(labels[row], True) for row in split.queries}
    [collection] = workspace.encode(roles)
    # A query has no label here when no image of its class is left in the gallery.
    collection = collection.subset(np.flatnonzero(collection.labels >= 0))
    if len(collection.classes) < 2 or not collection.held_out.any():
        raise InputError("Too few of the images drawn are readable and have features to evaluate.")
    if lost := len(roles) - len(collection):
        job.say(f"Left out as unreadable or without features: {lost:,} of the images drawn.")
    return collection


def _score(job: Job, collection: Collection, methods: list[str]) -> dict[str, list[Row]]:
    gram = job.stage("gram", lambda: compute_gram(job, collection))
    rows = {}
    if "index" in methods:
        rows["index"] = job.stage("index", lambda: _score_index(job, collection, gram))
    if others := [name for name in methods if name != "index"]:
        rows |= job.stage("methods", lambda: _score_methods(job, collection, gram, others))
    return rows


def _score_index(job: Job, collection: Collection, gram: Gram) -> list[Row]:
    """The index that `run` would build from the labelled gallery, asked as `search` asks it."""
    kept = np.flatnonzero(~collection.held_out)
    gallery, asked = collection.subset(kept), collection.subset(np.flatnonzero(collection.held_out))
    small = len(gallery) <= job.settings.gram_limit
    name = build_index(job, gallery, gram.subset(kept) if small else None)
    return job.map("search", _search, [name], job.store, asked, gallery.labels)


def _search(name: str, store: Store, asked: Collection, labels: Array) -> Row:
    stored = store.read(name)
    index = Index.from_stored(stored.arrays(Index.ARRAYS), stored.attrs)
    ranked = np.empty((len(asked), len(labels)), np.int32)
    for rows, codes in batches(store, asked.parts(), asked.width):
        ranked[rows] = index.search(unit_rows(codes), len(labels))[1]
    return summarise(
        "index", len(index.embedder.gains), judge(ranked, asked.labels, labels), labels
    )


def _score_methods(
    job: Job, collection: Collection, gram: Gram, methods: list[str]
) -> dict[str, list[Row]]:
    """No method depends on the axes, so all work on coordinates with the encodings' cosines.

    Those have no more dimensions than there are images, and no process holds the encodings.
    """
    name = layout.name("scratch", "coordinates", collection.recipe, collection.contents)
    if not job.store.has(name):
        job.map("coordinates", _store_coordinates, [name], job.store, gram)
    shared = job.store, name, collection.labels, collection.held_out, job.settings
    rows = job.map("methods", _score_method, methods, *shared)
    job.store.delete(name)
    return dict(zip(methods, rows, strict=True))


def _store_coordinates(name: str, store: Store, gram: Gram) -> None:
    store.write(name, {"coordinates": coordinates(gram.load(store))[0]})


def _score_method(
    method: str, store: Store, name: str, labels: Array, asked: Array, settings: Settings
) -> list[Row]:
    cache.release("gram", "panel")
    rows = store.read(name)["coordinates"]
    queries, rows = rows[asked], rows[~asked]
    return score_method(method, queries, labels[asked], rows, labels[~asked], settings)
