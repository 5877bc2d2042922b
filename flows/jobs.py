"""The flows that deployments run, such as `vladdask.flows.jobs.run`.

Parameters are flat and JSON, because overriding one field of a nested parameter resets the others.
`settings` overrides the `preset` and the TOML file `config`. A stage that fails transiently is
tried `retries` more times, first after `retry_delay` seconds and then twice as long each time.
"""

import os
from typing import Any

from .environment import no_telemetry

# Prefect reads these when it is imported, and again when a flow is defined or run.
os.environ.update(no_telemetry())

from prefect import flow
from prefect.runtime import deployment

from vladdask.config import Settings, load_settings
from vladdask.errors import InputError
from vladdask.locations import is_url, resolve
from vladdask.pipeline.cluster import Cluster
from vladdask.pipeline.observer import Observer

from .execute import execute


@flow(name="vladdask-run", persist_result=False)
def run(
    source: str,
    out: str,
    preset: str | None = None,
    config: str | None = None,
    features: str | None = None,
    settings: dict[str, Any] | None = None,
    labels: str | None = None,
    refit: bool = False,
    allow_shrink: bool = False,
    dry_run: bool = False,
    scheduler: str | None = None,
    workers: int | None = None,
    retries: int = 3,
    retry_delay: float = 30,
) -> dict[str, Any]:
    """Bring the classifier and the index in `out` up to date with the images in `source`."""
    keywords = _locations(source=source, out=out, labels=labels) | {
        "settings": _settings(preset, config, features, settings),
        "refit": refit,
        "allow_shrink": allow_shrink,
        "dry_run": dry_run,
    }
    return _execute("run", keywords, scheduler, workers, retries, retry_delay)


@flow(name="vladdask-evaluate-classification", persist_result=False)
def evaluate_classification(
    source: str,
    out: str | None = None,
    store: str | None = None,
    preset: str | None = None,
    config: str | None = None,
    features: str | None = None,
    settings: dict[str, Any] | None = None,
    labels: str | None = None,
    protocol: str | None = None,
    train: list[int] | None = None,
    test: int | None = None,
    repeats: int | None = None,
    neighbors: list[int] | None = None,
    scheduler: str | None = None,
    workers: int | None = None,
    retries: int = 3,
    retry_delay: float = 30,
) -> dict[str, Any]:
    """Measure mean per-class accuracy over random splits of the labelled images in `source`."""
    keywords = _locations(source=source, out=out, store=store, labels=labels) | {
        "settings": _settings(preset, config, features, settings),
        "protocol": protocol,
        "train": train,
        "test": test,
        "repeats": repeats,
        "neighbors": neighbors,
    }
    return _execute("evaluate-classification", keywords, scheduler, workers, retries, retry_delay)


@flow(name="vladdask-evaluate-retrieval", persist_result=False)
def evaluate_retrieval(
    source: str,
    out: str | None = None,
    store: str | None = None,
    preset: str | None = None,
    config: str | None = None,
    features: str | None = None,
    settings: dict[str, Any] | None = None,
    labels: str | None = None,
    protocol: str | None = None,
    queries: int | None = None,
    gallery: int | None = None,
    methods: list[str] | None = None,
    scheduler: str | None = None,
    workers: int | None = None,
    retries: int = 3,
    retry_delay: float = 30,
) -> dict[str, Any]:
    """Measure how well RLPI and its baselines retrieve the labelled images in `source`."""
    keywords = _locations(source=source, out=out, store=store, labels=labels) | {
        "settings": _settings(preset, config, features, settings),
        "protocol": protocol,
        "queries": queries,
        "gallery": gallery,
        "methods": methods,
    }
    return _execute("evaluate-retrieval", keywords, scheduler, workers, retries, retry_delay)


@flow(name="vladdask-predict", persist_result=False)
def predict(
    store: str,
    images: list[str],
    out: str,
    top: int | None = None,
    scheduler: str | None = None,
    workers: int | None = None,
    retries: int = 3,
    retry_delay: float = 30,
) -> dict[str, Any]:
    """Label the files and folders `images`, and write the CSV or Parquet file `out`."""
    keywords = _locations(store=store, out=out) | {
        "images": [_location("images", image) for image in images],
        "top": top,
    }
    return _execute("predict", keywords, scheduler, workers, retries, retry_delay)


def _location(parameter: str, value: str) -> str:
    """A worker runs each deployment in a new temporary folder, where a store would be lost."""
    if deployment.id and not is_url(value) and not os.path.isabs(os.path.expanduser(value)):
        raise InputError(
            f"In a deployment, {parameter} must be an absolute path or a URL, not {value!r}."
        )
    return resolve(value)


def _locations(**given: str | None) -> dict[str, Any]:
    return {name: _location(name, value) for name, value in given.items() if value is not None}


def _settings(
    preset: str | None, config: str | None, features: str | None, overrides: dict[str, Any] | None
) -> Settings:
    chosen = {"features": features} if features else {}
    return load_settings(preset, config and _location("config", config), (overrides or {}) | chosen)


def _execute(
    job: str,
    keywords: dict[str, Any],
    scheduler: str | None,
    workers: int | None,
    retries: int,
    retry_delay: float,
) -> dict[str, Any]:
    given = {name: value for name, value in keywords.items() if value is not None}
    delays = [retry_delay * 2**attempt for attempt in range(retries)]
    # An unset variable in prefect.yaml arrives as an empty string.
    with Cluster(scheduler=scheduler or None, workers=workers) as cluster:
        return execute(job, cluster, Observer(), given, delays)
