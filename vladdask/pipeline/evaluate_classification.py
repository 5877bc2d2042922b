"""Evaluate classification: repeated random splits, through the stages of a run."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from vladdask.config import Settings, load_settings
from vladdask.errors import InputError
from vladdask.evaluation.classification import (
    Protocol,
    choose_protocol,
    draw_split,
    fit_protocol,
    percent_right,
)
from vladdask.pipeline.classifier import predict_held_out
from vladdask.pipeline.cluster import Cluster
from vladdask.pipeline.collection import Role
from vladdask.pipeline.observer import Observer
from vladdask.pipeline.workspace import Workspace, open_workspace, write_results
from vladdask.store.collection import Collection

# What a split leaves behind, and no other split can use.
_SPENT = ("samples/", "grams/", "encodings/")


def _variants(settings: Settings, protocol: Protocol) -> dict[int | None, Settings]:
    """The settings for each K. A backbone's own vector has none."""
    if not settings.aggregated:
        return {None: settings}
    values = sorted({1, *(protocol.neighbors or [settings.n_neighbors])})
    return {
        k: load_settings("paper", None, settings.model_dump() | {"n_neighbors": k}) for k in values
    }


def _accuracies(
    workspace: Workspace, collection: Collection, trainings: list[list[str]], tests: list[str]
) -> list[float]:
    """One for each training set. A test image without features counts as wrong."""
    job = workspace.job
    rows = [np.flatnonzero(np.isin(collection.contents, np.array(t, "S32"))) for t in trainings]
    predictions = job.stage("classifier", lambda: predict_held_out(job, collection, rows))
    scored = [content.decode() for content in collection.contents[collection.held_out]]
    readable = workspace.corpus.usable(tests)
    truth = [workspace.labels[content] for content in readable]
    guesses = [
        dict(zip(scored, (collection.classes[c] for c in found), strict=True))
        for found in predictions
    ]
    return [percent_right(truth, [guess.get(content) for content in readable]) for guess in guesses]


def _run_split(
    workspace: Workspace, protocol: Protocol, variants: list[Settings], repeat: int
) -> list[list[float]]:
    """Accuracies by variant and training size. All of them share one pass over the images."""
    trainings, tests = draw_split(workspace.labels, protocol, workspace.job.settings.seed, repeat)
    roles = {content: Role(workspace.labels[content], False) for content in trainings[-1]}
    roles |= {content: Role(workspace.labels[content], True) for content in tests}
    collections = workspace.encode(roles, variants, learn_from=trainings[0])
    return [_accuracies(workspace, collection, trainings, tests) for collection in collections]


def evaluate(
    cluster: Cluster,
    observer: Observer,
    *,
    source: str,
    settings: Settings,
    labels: str | None = None,
    protocol: str | None = None,
    train: int | Sequence[int] | None = None,
    test: int | None = None,
    repeats: int = 5,
    neighbors: int | Sequence[int] | None = None,
    out: str | None = None,
    store: str | None = None,
) -> dict[str, Any]:
    if repeats < 1:
        raise InputError(f"--repeats must be at least 1, not {repeats}.")
    plan = choose_protocol(protocol, train, test, neighbors)
    variants = _variants(settings, plan)
    with open_workspace(cluster, observer, source, settings, labels, store) as workspace:
        job, plan = workspace.job, fit_protocol(plan, list(workspace.labels.values()))
        classes = sorted(set(workspace.labels.values()) - set(plan.left_out))
        if plan.classes not in (None, len(classes)):
            job.say(
                f"{protocol} has {plan.classes} classes and this source {len(classes)}, "
                "so the results cannot be compared with the paper's."
            )
        splits = []
        for repeat in range(repeats):
            observer.say(f"Split {repeat + 1} of {repeats}.")
            splits.append(_run_split(workspace, plan, list(variants.values()), repeat))
            if store is None and settings.aggregated:
                job.store.delete_all(name for prefix in _SPENT for name in job.store.names(prefix))
        if failures := workspace.corpus.failures:
            job.say(f"Left out as unreadable: {len(failures):,} of the images drawn.")

    scores = np.array(splits)
    results = [
        {
            "method": settings.features if k is None else "vlad" if k == 1 else "vlad-llc",
            "neighbors": k,
            "train": size,
            "mean": float(scores[:, row, column].mean()),
            "std": float(scores[:, row, column].std(ddof=min(1, repeats - 1))),
            "splits": scores[:, row, column].tolist(),
            "paper": plan.published.get((k or 0, size)) if plan.classes == len(classes) else None,
        }
        for column, size in enumerate(plan.train)
        for row, k in enumerate(variants)
    ]
    result = {
        "results": results,
        "protocol": protocol,
        "test": plan.test,
        "classes": classes,
        "settings": settings.model_dump(mode="json"),
        "seconds": job.seconds,
        "notes": job.notes,
    }
    if out:
        from vladdask.report.classification_plot import plot_accuracy

        write_results(out, "classification", result, {"classification": plot_accuracy(results)})
    return result
