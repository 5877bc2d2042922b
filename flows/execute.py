"""The body of every flow: one job, with its stages as tasks and its result as an artifact."""

import importlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from vladdask.pipeline.cluster import Cluster
from vladdask.pipeline.observer import Observer

JOBS = {
    "run": ("vladdask.pipeline.run", "run"),
    "evaluate-classification": ("vladdask.pipeline.evaluate_classification", "evaluate"),
    "evaluate-retrieval": ("vladdask.pipeline.evaluate_retrieval", "evaluate"),
    "predict": ("vladdask.pipeline.predict", "predict"),
}


def find_job(job: str) -> Callable[..., dict[str, Any]]:
    module, name = JOBS[job]
    function: Callable[..., dict[str, Any]] = getattr(importlib.import_module(module), name)
    return function


def execute(
    job: str,
    function: Callable[..., dict[str, Any]],
    cluster: Cluster,
    observer: Observer,
    keywords: Mapping[str, Any],
    delays: Sequence[float],
    recorded: bool = True,
) -> dict[str, Any]:
    """Call within a flow. Logs and artifacts are `recorded` only where they outlive the run."""
    from .observer import RecordingObserver, TaskObserver
    from .summary import write_summary

    stages = (RecordingObserver if recorded else TaskObserver)(observer, delays)
    result = function(cluster, stages, **keywords)
    if recorded:
        write_summary(job, keywords, result)
    return result
