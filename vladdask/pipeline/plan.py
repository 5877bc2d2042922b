"""How much a run will write, and whether its descriptors are worth keeping."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from vladdask import units
from vladdask.errors import VladdaskError
from vladdask.pipeline.corpus import Batch, Corpus

# `auto` keeps descriptors within this share of the free space, and this many bytes.
KEPT_SHARE, KEPT_BYTES = 0.1, 4 * 10**9
PILOT_IMAGES = 8


@dataclass(frozen=True)
class Pilot:
    """What a few images say about the rest."""

    descriptors: float = 0
    """For each image."""
    descriptor_bytes: int = 0
    """For each descriptor, with its position."""
    width: int = 0


def measure(batch: Batch) -> list[Pilot]:
    return [
        Pilot(len(found.descriptors), found.descriptors.itemsize * width + 8, width)
        for _, found in batch.features()
        for width in found.descriptors.shape[1:]
    ]


def run_pilot(corpus: Corpus, contents: Sequence[str], *, in_driver: bool = False) -> Pilot:
    """Describe the first few of these images, which in order of hash are a random few."""
    few = corpus.usable(contents)[:PILOT_IMAGES]
    if in_driver:
        found = measure(Batch(corpus.items(few), corpus.extraction))
    else:
        found = [pilot for pilots in corpus.map("plan", measure, few) for pilot in pilots]
    if not found:
        return Pilot()
    mean = sum(pilot.descriptors for pilot in found) / len(found)
    return Pilot(mean, found[0].descriptor_bytes, found[0].width)


def keeps_descriptors(corpus: Corpus, contents: Sequence[str], pilot: Pilot | None = None) -> bool:
    choice = corpus.job.settings.descriptors
    if choice != "auto" or not corpus.job.settings.aggregated:
        return choice == "keep" and corpus.job.settings.aggregated
    pilot = pilot or run_pilot(corpus, contents)
    places = corpus.descriptors.places
    total = sum(places[c].descriptors if c in places else pilot.descriptors for c in contents)
    free = corpus.job.store.files.free_bytes()
    budget = KEPT_BYTES if free is None else min(KEPT_BYTES, KEPT_SHARE * free)
    return total * pilot.descriptor_bytes <= budget


@dataclass(frozen=True)
class Plan:
    refit: str | None
    """Why a vocabulary will be learned, if one will."""
    encode: int
    """Distinct images to encode."""
    descriptors: str
    disk_bytes: int
    free_bytes: int | None

    def as_json(self) -> dict[str, Any]:
        return asdict(self)

    def describe(self) -> str:
        kept = {"keep": ", keeping descriptors", "stream": ", streaming descriptors"}
        return (
            f"{units.count(self.encode, 'image')} to encode{kept.get(self.descriptors, '')}: "
            f"about {units.size(self.disk_bytes)} to write."
        )

    def check_space(self) -> None:
        if self.free_bytes is not None and self.disk_bytes > self.free_bytes:
            advice = ", or use --descriptors stream" if self.descriptors == "keep" else ""
            raise VladdaskError(
                f"The store's disk is too full: this run writes about {units.size(self.disk_bytes)}"
                f", and {units.size(self.free_bytes)} is free. Free some space{advice}."
            )


def make_plan(
    corpus: Corpus, missing: list[str], refit: str | None, classes: int, *, in_driver: bool
) -> Plan:
    """Plan to encode the `missing` images, and then to train on all."""
    job, settings, contents = corpus.job, corpus.job.settings, corpus.usable()
    unkept = corpus.descriptors.missing(contents if settings.descriptors == "keep" else missing)
    pilot = run_pilot(corpus, missing or unkept, in_driver=in_driver)
    width = job.previous.collection.width if job.previous else 0
    if pilot.width:
        width = settings.encoded_width(pilot.width) if settings.aggregated else pilot.width

    keep = keeps_descriptors(corpus, contents, pilot)
    image_bytes = pilot.descriptors * pilot.descriptor_bytes
    sample = min(settings.sample_size * pilot.descriptor_bytes, len(contents) * image_bytes)
    in_gram = min(len(contents), settings.gram_limit)
    dimensions = min(len(contents), 2 * settings.n_components + classes)
    disk = (
        (len(unkept) * image_bytes if keep else 0)
        + (3 * sample if refit else 0)
        + len(missing) * width
        + 4 * in_gram * min(in_gram / 2, len(missing))
        + 4 * (width + len(contents)) * (classes + dimensions)
    )
    descriptors = "keep" if keep else "stream" if settings.aggregated else "none"
    return Plan(refit, len(missing), descriptors, int(disk), job.store.files.free_bytes())
