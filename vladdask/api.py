"""The jobs, from Python. The command line is a thin layer over these functions.

Each takes these `options`, and any setting as a further keyword:

preset, config
    A preset's name, and a TOML file of settings.
scheduler, workers, client
    An existing cluster's address or scheduler file; the size of a local cluster; a Dask client.
prefect
    False runs the same stages without Prefect.
observer
    A `vladdask.pipeline.observer.Observer`, to be told of progress.
"""

import os
from collections.abc import Sequence
from typing import Any, TypeAlias

from vladdask.config import load_settings
from vladdask.locations import resolve
from vladdask.pipeline.cluster import Cluster
from vladdask.pipeline.jobs import job_function
from vladdask.pipeline.observer import Observer

Location: TypeAlias = str | os.PathLike[str]


def _launch(job: str, options: dict[str, Any], **keywords: Any) -> dict[str, Any]:
    where = {key: options.pop(key, None) for key in ("scheduler", "workers", "client")}
    prefect = options.pop("prefect", True) and not keywords.get("dry_run")
    observer = options.pop("observer", None) or Observer()
    if job != "predict":
        preset, config = options.pop("preset", None), options.pop("config", None)
        keywords["settings"] = load_settings(preset, config, options)
    elif options:
        raise TypeError(f"predict_to_file() takes no {', '.join(options)}.")
    for key in ("source", "out", "store", "labels"):
        if keywords.get(key) is not None:
            keywords[key] = resolve(keywords[key])
    with Cluster(**where) as cluster:
        if not prefect:
            return job_function(job)(cluster, observer, **keywords)
        from vladdask.flows.launch import launch
        from vladdask.pipeline.preflight import preflight

        preflight(job, keywords)
        return dict(launch(job, cluster, observer, **keywords))


def run(
    source: Location,
    out: Location,
    *,
    labels: Location | None = None,
    refit: bool = False,
    allow_shrink: bool = False,
    dry_run: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Bring the store `out` up to date with the images in `source`, and return the summary."""
    flags = {"refit": refit, "allow_shrink": allow_shrink, "dry_run": dry_run}
    return _launch("run", options, source=source, out=out, labels=labels, **flags)


def predict_to_file(
    store: Location,
    images: Location | Sequence[Location],
    out: Location,
    top: int = 5,
    **options: Any,
) -> dict[str, Any]:
    """Classify files and folders on the cluster, into a CSV or Parquet table."""
    given = [images] if isinstance(images, str | os.PathLike) else images
    return _launch(
        "predict", options, store=store, images=list(map(resolve, given)), out=out, top=top
    )


def evaluate_classification(
    source: Location,
    *,
    protocol: str | None = None,
    train: int | Sequence[int] | None = None,
    test: int | None = None,
    repeats: int = 5,
    neighbors: int | Sequence[int] | None = None,
    labels: Location | None = None,
    out: Location | None = None,
    store: Location | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Mean per-class accuracy over random splits, for each training size and each K."""
    places = {"source": source, "labels": labels, "out": out, "store": store}
    splits = {"protocol": protocol, "train": train, "test": test, "repeats": repeats}
    return _launch("evaluate-classification", options, neighbors=neighbors, **splits, **places)


def evaluate_retrieval(
    source: Location,
    *,
    protocol: str | None = None,
    queries: int | None = None,
    gallery: int | None = None,
    methods: Sequence[str] | None = None,
    labels: Location | None = None,
    out: Location | None = None,
    store: Location | None = None,
    **options: Any,
) -> dict[str, Any]:
    """mAP, precision and recall of each retrieval method."""
    places = {"source": source, "labels": labels, "out": out, "store": store}
    split = {"protocol": protocol, "queries": queries, "gallery": gallery}
    return _launch("evaluate-retrieval", options, methods=methods, **split, **places)
