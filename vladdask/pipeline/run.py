"""The main job. The order of its stages is written here, and only here."""

from functools import partial
from typing import Any

from vladdask.config import Settings
from vladdask.errors import DamagedError, InputError
from vladdask.images.listing import Listing, list_source
from vladdask.locations import resolve
from vladdask.pipeline.classifier import train_classifier
from vladdask.pipeline.cluster import Cluster
from vladdask.pipeline.corpus import find_weights
from vladdask.pipeline.extract import extract
from vladdask.pipeline.gram import Gram, compute_gram
from vladdask.pipeline.index import build_index
from vladdask.pipeline.job import Job
from vladdask.pipeline.observer import Observer
from vladdask.pipeline.publish import draft_release, publish
from vladdask.pipeline.repair import current_release, repair
from vladdask.pipeline.report import write_report
from vladdask.pipeline.scan import scan
from vladdask.pipeline.update import Update
from vladdask.store import Store
from vladdask.store.collection import Collection
from vladdask.store.lock import Lock


def _learn(job: Job, collection: Collection, gram: Gram | None) -> tuple[str | None, str]:
    train = partial(train_classifier, collection=collection, gram=gram)
    index = partial(build_index, collection=collection, gram=gram)
    if gram:
        return job.together("classifier", train, "index", index)
    # Streaming keeps every worker busy, and each stage wants their memory to itself.
    return job.stage("classifier", lambda: train(job)), job.stage("index", lambda: index(job))


def _stages(job: Job, update: Update, lock: Lock) -> dict[str, Any]:
    if job.stage("plan", update.plan) is None:
        return update.unchanged()
    if update.keeps:
        job.stage("extract", lambda: extract(update.corpus, update.to_extract()))
    while True:
        if update.refit:
            job.stage("sample", update.draw_sample)
            job.stage("vocabulary", update.learn_vocabulary)
        job.stage("encode", update.encode)
        if not update.has_drifted():
            break
    if update.is_settled():
        return update.unchanged()

    collection, gram = update.collection(), None
    if len(collection) <= job.settings.gram_limit:
        gram = job.stage("gram", lambda: compute_gram(job, collection))
    classifier, index = _learn(job, collection, gram)
    release = draft_release(
        job, update, collection, classifier, index, gram.objects if gram else []
    )
    report = job.stage("report", lambda: write_report(job, release))
    return job.stage("publish", lambda: publish(job, release, report, update.scan.catalog, lock))


def run(
    cluster: Cluster,
    observer: Observer,
    *,
    source: str,
    out: str,
    settings: Settings,
    labels: str | None = None,
    refit: bool = False,
    allow_shrink: bool = False,
    dry_run: bool = False,
) -> dict[str, Any]:
    """Bring the store `out` up to date with `source`, and return the summary."""
    job = Job(cluster, observer, Store(out), settings, resolve(source))
    exists = job.store.exists()
    if job.source == job.store.location:
        raise InputError("The store cannot be the source itself. Give --out a folder of its own.")
    weights = find_weights(settings)

    def listed() -> Listing:
        return list_source(
            job.source, labels=labels and resolve(labels), exclude=[job.store.location]
        )

    listing = job.stage("list", listed)
    if dry_run:
        job.previous = current_release(job.store) if exists else None
        found = scan(job, listing, write=False)
        return Update(job, found, weights, refit, allow_shrink).preview()

    if not exists:
        cluster.start()
    job.expect_workers(listing.paths)

    def attempt(lock: Lock) -> dict[str, Any]:
        job.previous = job.stage("check", lambda: repair(job))
        found = job.stage("scan", lambda: scan(job, listing))
        return _stages(job, Update(job, found, weights, refit, allow_shrink), lock)

    with Lock(Store.create(out), "run") as lock:
        try:
            return attempt(lock)
        except DamagedError:
            # Damage that no listing shows. A full check finds all of it at once.
            repair(job, thorough=True)
            return attempt(lock)
