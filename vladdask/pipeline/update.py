"""One run's way from the last release to the next: what it may reuse, and what it must make."""

from functools import cached_property
from typing import Any

from vladdask.config import Limits, Settings, VocabularySettings
from vladdask.errors import InputError, UnreadableImageError
from vladdask.pipeline import changes
from vladdask.pipeline.census import Census
from vladdask.pipeline.collection import assign_roles, collect, compact
from vladdask.pipeline.corpus import Corpus, extraction_recipe
from vladdask.pipeline.encode import encode, variant
from vladdask.pipeline.job import Job
from vladdask.pipeline.plan import Plan, make_plan
from vladdask.pipeline.sample import choose_images, draw_sample, sample_name
from vladdask.pipeline.scan import Scan
from vladdask.pipeline.vocabulary import learn_vocabulary, vocabulary_name
from vladdask.store.collection import Collection
from vladdask.store.shards import Holdings
from vladdask.versions import library_versions


def _results_of(settings: Settings) -> dict[str, Any]:
    return settings.model_dump(exclude={"shard_size", "keep_releases"})


class Update:
    """`refit` says why a vocabulary must be learned, for as long as one must."""

    def __init__(
        self, job: Job, scan: Scan, weights: dict[str, str] | None, refit: bool, allow_shrink: bool
    ) -> None:
        self.job, self.scan, self._allow_shrink = job, scan, allow_shrink
        self.corpus = Corpus(job, scan.first_paths(), weights)
        listing, previous = scan.listing, job.previous
        self.roles = assign_roles(zip(scan.contents, listing.labels, listing.held_out, strict=True))
        self._same_features = previous is not None and (
            extraction_recipe(previous.settings, previous.weights) == self.corpus.extraction.recipe
        )
        self._recall_unreadable()
        self.census = self._take_census()
        self.vocabulary = previous.vocabulary if previous and job.settings.aggregated else None
        self.usage = previous.usage if previous else []
        self.refit = self._why_refit(refit) if job.settings.aggregated else None
        self.refitted = self.refit
        self.held: Holdings | None = None
        self.keeps = False
        self._sample = ""

    def _recall_unreadable(self) -> None:
        """Other limits or another decoder may read what the last run could not."""
        previous, settings = self.job.previous, self.job.settings
        if (
            previous
            and previous.unreadable
            and previous.settings.part(Limits) == settings.part(Limits)
            and previous.versions == library_versions()
        ):
            for content in previous.unreadable.keys() & self.corpus.paths.keys():
                self.corpus.failures[content] = UnreadableImageError(previous.unreadable[content])

    def _take_census(self) -> Census:
        """Raises if nothing can be read, or if over half of the last release has gone."""
        previous, self._counted_failures = self.job.previous, len(self.corpus.failures)
        census = Census.take(self.scan, self.corpus.failures, previous)
        if previous and not self._allow_shrink:
            changes.refuse_shrinking(len(previous.images), census.counts)
        if not len(census.images):
            path, reason = census.skipped[0]
            raise InputError(f"No image in {self.job.source} can be read. {path}: {reason}")
        return census

    def _training(self) -> list[str]:
        return [content for content, role in self.roles.items() if not role.held_out]

    @cached_property
    def _sampled(self) -> list[str]:
        return choose_images(self._training(), self.job.settings)

    def _why_refit(self, asked: bool) -> str | None:
        job, previous = self.job, self.job.previous
        if previous is None or self.vocabulary is None:
            return "there is none yet"
        if asked:
            return "--refit was given"
        before, now = (
            (settings.part(VocabularySettings), settings.seed)
            for settings in (previous.settings, job.settings)
        )
        if not self._same_features or before != now:
            return "its settings have changed"
        if not job.store.has(self.vocabulary):
            return "it was damaged"
        sampled = [content.decode() for content in job.store.read(self.vocabulary)["images"]]
        if any(self.roles[content].held_out for content in sampled if content in self.roles):
            return "images that it was learned from have moved to the test split"
        training = self.corpus.usable(self._training())
        return changes.outgrown(sampled, training, job.settings.sample_images)

    def _missing(self) -> list[str]:
        vocabulary = self.vocabulary
        if self.refit:
            # An interrupted run may have learned it already.
            sample = sample_name(self.corpus, self._sampled)
            if not self.job.store.has(vocabulary := vocabulary_name(sample, self.job.settings)):
                return self.corpus.usable()
        recipe = variant(self.corpus, vocabulary).recipe
        self.held = self.held or self.corpus.holdings("encodings", recipe)
        return self.held.missing(self.corpus.usable())

    def _plan(self, *, in_driver: bool) -> Plan | None:
        missing = self._missing()
        if not missing and self.is_settled():
            return None
        classes = len({role.label for role in self.roles.values()} - {None})
        return make_plan(self.corpus, missing, self.refit, classes, in_driver=in_driver)

    def plan(self) -> Plan | None:
        """What is to be done, announced and checked against the disk, or None if nothing is."""
        for note in self.scan.listing.notes:
            self.job.say(note)
        if plan := self._plan(in_driver=False):
            self.job.observer.say(plan.describe())
            plan.check_space()
            self.keeps = plan.descriptors == "keep"
        return plan

    def preview(self) -> dict[str, Any]:
        """The summary of a dry run."""
        plan = self._plan(in_driver=True)
        return {
            "release": None,
            "published": False,
            "images": self.census.counts,
            "classes": sorted({role.label for role in self.roles.values() if role.label}),
            "accuracy": None,
            "seconds": self.job.seconds,
            "notes": self.scan.listing.notes,
            "plan": plan and plan.as_json(),
        }

    def to_extract(self) -> list[str]:
        return self.corpus.usable() if self.job.settings.descriptors == "keep" else self._missing()

    def draw_sample(self) -> None:
        if self.job.previous:
            self.job.say(f"The vocabulary is learned anew, because {self.refit}.")
        self._sample = draw_sample(self.corpus, self._sampled)

    def learn_vocabulary(self) -> None:
        self.vocabulary = learn_vocabulary(
            self.job, self._sample, self.corpus.usable(self._sampled)
        )

    def encode(self) -> None:
        [self.held] = encode(self.corpus, [variant(self.corpus, self.vocabulary)])
        if len(self.corpus.failures) > self._counted_failures:
            self.census = self._take_census()
        compact(self.job, self.held, self.corpus.usable())

    def has_drifted(self) -> bool:
        """Whether the images just encoded call for another vocabulary."""
        assert self.held
        if self.refit:
            self.refit, self.usage = None, self.held.usage(self.corpus.usable())
        elif self.vocabulary:
            usage = self.held.usage(self.corpus.usable())
            self.refit = self.refitted = changes.drifted(self.usage, usage)
        return self.refit is not None

    def collection(self) -> Collection:
        assert self.held
        collection = collect(self.held, {c: self.roles[c] for c in self.corpus.usable()})
        if not len(collection):
            raise InputError(self.corpus.explain_emptiness())
        return collection

    def is_settled(self) -> bool:
        """Whether a new release would be the same as the last."""
        job, previous = self.job, self.job.previous
        return (
            previous is not None
            and not job.damaged
            and self._same_features
            and not self.refit
            and previous.vocabulary == self.vocabulary
            and previous.source == job.source
            and _results_of(previous.settings) == _results_of(job.settings)
            and self.census.matches(previous)
        )

    def unchanged(self) -> dict[str, Any]:
        """The summary of a run that publishes nothing."""
        job = self.job
        assert job.previous
        spent = job.store.names("scratch/") + job.store.names("scans/")
        job.store.delete_all(name for name in spent if name != self.scan.catalog)
        summary = job.previous.summary
        return summary | {
            "published": False,
            "refit": None,
            "images": summary["images"] | self.census.counts,
            "seconds": job.seconds,
            "notes": job.notes,
        }
