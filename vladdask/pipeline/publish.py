"""Publish: write the manifest, swap the pointer, and free what is no longer needed."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from vladdask import units
from vladdask.pipeline.job import Job
from vladdask.pipeline.update import Update
from vladdask.store import Store, layout, pointer
from vladdask.store.collection import Collection
from vladdask.store.lock import Lock
from vladdask.store.maintenance import sweep
from vladdask.store.release import Release
from vladdask.versions import library_versions


def _disk(store: Store, objects: Iterable[str]) -> dict[str, int]:
    used: Counter[str] = Counter()
    for stored in store.each(store.read, objects):
        used[stored.name.partition("/")[0]] += sum(size for size, _ in stored.files.values())
    return dict(used)


def _explain(job: Job, update: Update, collection: Collection, featureless: int) -> None:
    if len(collection.classes) < 2:
        found = "one class" if collection.classes else "no labels"
        job.say(f"The images have {found}, so this release has an index and no classifier.")
    if featureless:
        job.say(
            f"No features in {units.count(featureless, 'image')} (flat, or smaller than a patch): "
            "listed, but neither learned from nor indexed."
        )
    tested = {role.label for role in update.roles.values() if role.held_out and role.label}
    if unseen := sorted(tested - set(collection.classes)):
        job.say(f"Not scored, as no training image has their label: {', '.join(unseen[:10])}.")


def draft_release(
    job: Job,
    update: Update,
    collection: Collection,
    classifier: str | None,
    index: str,
    gram: Iterable[str],
) -> Release:
    """The release, but for its report."""
    store, corpus = job.store, update.corpus
    census = update.census
    images, skipped = census.placed(collection), census.skipped
    featureless = int((images.rows < 0).sum())
    _explain(job, update, collection, featureless)

    assert update.held
    models = [name for name in (update.vocabulary, classifier, index) if name]
    needs = [name for model in models for name in store.read(model).attrs.get("needs", [])]
    # After a rollback the vocabulary's sample is gone, and nothing misses it.
    needs = [name for name in needs if store.has(name)]
    descriptors = corpus.descriptors.shards(corpus.usable()) if update.keeps else []
    objects = sorted({*models, *needs, *gram, *update.held.shards(corpus.usable()), *descriptors})
    learned = store.read(classifier).attrs if classifier else {}
    number = 1 + max((item["release"] for item in pointer.read_pointer(store).history), default=0)
    created = datetime.now(UTC).isoformat(timespec="seconds")
    summary = {
        "release": number,
        "created": created,
        "source": job.source,
        "features": job.settings.features,
        "dimensions": collection.width,
        "refit": update.refitted,
        "images": census.counts | {"featureless": featureless},
        "skipped": [item._asdict() for item in skipped[:100]],
        "classes": collection.classes,
        "accuracy": learned.get("accuracy"),
        "estimate": learned.get("estimate"),
        "seconds": job.seconds,
        "disk": _disk(store, objects),
        "notes": job.notes,
    }
    return Release(
        number=number,
        created=created,
        source=job.source,
        settings=job.settings,
        versions=library_versions(),
        weights=corpus.extraction.weights,
        images=images,
        skipped=skipped,
        unreadable=census.unreadable,
        collection=collection,
        vocabulary=update.vocabulary,
        usage=update.usage,
        classifier=classifier,
        index=index,
        report=None,
        objects=objects,
        notes=job.notes,
        summary=summary,
    )


def publish(
    job: Job, draft: Release, report: str, catalog: str | None, lock: Lock
) -> dict[str, Any]:
    store = job.store
    release = replace(draft, report=report, objects=[*draft.objects, report])
    name = layout.release_name(release.number, release.created, release.objects)
    if pointer.read_pointer(store).current != name:
        release.save(store, name)
        # What a query or an export reads must outlast a power cut. The rest is only a cache.
        known = set(job.previous.objects) if job.previous and not job.damaged else set()
        vital = [o for o in release.objects if o not in known and not o.startswith(layout.CACHES)]
        for stored in store.each(store.read, [*vital, name]):
            store.files.flush(f"{stored.name}/{key}" for key in [*stored.files, layout.RECORD])
        lock.renew()
        pointer.publish(store, name)
    sweep(store, job.settings.keep_releases, [catalog] if catalog else [])
    return release.summary | {"published": True}
