"""The body of every flow: one job, with its stages as tasks and its result as an artifact."""

from collections.abc import Mapping, Sequence
from typing import Any

from vladdask.pipeline.cluster import Cluster
from vladdask.pipeline.jobs import job_function
from vladdask.pipeline.observer import Observer

from .observer import RecordingObserver, TaskObserver
from .summary import write_summary


def execute(
    job: str,
    cluster: Cluster,
    observer: Observer,
    keywords: Mapping[str, Any],
    delays: Sequence[float],
    recorded: bool = True,
) -> dict[str, Any]:
    """Call within a flow. Logs and artifacts are `recorded` only where they outlive the run."""
    stages = (RecordingObserver if recorded else TaskObserver)(observer, delays)
    result = job_function(job)(cluster, stages, **keywords)
    if recorded:
        write_summary(job, keywords, result)
    return result
