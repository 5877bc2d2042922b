"""A job's distinct images, and the one way in which tasks obtain their features."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, TypeVar

from vladdask.arrays import Array
from vladdask.config import Settings, SiftSettings
from vladdask.errors import UnreadableImageError
from vladdask.features.extractor import Features, make_extractor
from vladdask.features.weights import fetch_weights, identify
from vladdask.images.isolation import decode_isolated
from vladdask.images.reading import read_ahead
from vladdask.pipeline.cache import cached
from vladdask.pipeline.fanout import Killed
from vladdask.pipeline.job import Job
from vladdask.pipeline.shares import split_evenly
from vladdask.store import Store, layout
from vladdask.store.shards import Holdings, Place

T = TypeVar("T")


class Item(NamedTuple):
    content: str
    path: str
    kept: Place | None


@dataclass(frozen=True)
class Extraction:
    """All that a worker needs to describe an image."""

    store: Store
    source: str
    settings: Settings
    weights: dict[str, str] | None

    @cached_property
    def recipe(self) -> str:
        return extraction_recipe(self.settings, self.weights)


def find_weights(settings: Settings) -> dict[str, str] | None:
    """Fetch a backbone's weights, once, and return the record of them. SIFT has none."""
    return None if settings.features == "sift" else fetch_weights(settings)


def extraction_recipe(settings: Settings, weights: dict[str, str] | None) -> str:
    """A hash of everything, besides a file's bytes, that determines its features."""
    chosen = identify(settings, weights) if weights else settings.part(SiftSettings)
    return layout.digest(layout.FORMAT_VERSION, chosen, settings.max_pixels)


@dataclass
class Batch:
    """The images of one task. Those that fail are left out, and noted in `failures`."""

    items: list[Item]
    extraction: Extraction
    failures: dict[str, UnreadableImageError] = field(default_factory=dict)

    @property
    def contents(self) -> list[str]:
        return [item.content for item in self.items]

    def features(self) -> Iterator[tuple[str, Features]]:
        """(content, features), from the store where they are kept, or else from the source."""
        read = lru_cache(1)(self.extraction.store.read)
        for content, _, place in self.items:
            if place:
                span = place.start, place.start + place.descriptors
                shard = read(place.shard)
                yield content, Features(*(shard.rows(key, *span) for key in Features._fields))
        if fresh := [item for item in self.items if not item.kept]:
            yield from self._extract(fresh)

    def _extract(self, items: list[Item]) -> Iterator[tuple[str, Features]]:
        source, settings = self.extraction.source, self.extraction.settings
        extractor = cached(
            "extractor",
            self.extraction.recipe,
            lambda: make_extractor(settings, self.extraction.weights),
        )
        decoded: deque[str] = deque()

        def pictures() -> Iterator[Array]:
            reads = read_ahead(source, (item.path for item in items), settings)
            for (content, _, _), read in zip(items, reads, strict=True):
                try:
                    data = read()
                    if layout.content_hash(data) != content:
                        raise UnreadableImageError("it changed during the run", transient=True)
                    picture = decode_isolated(data, extractor.frame, settings)
                except UnreadableImageError as error:
                    self.failures[content] = error
                else:
                    decoded.append(content)
                    yield picture

        for features in extractor.describe(pictures()):
            yield decoded.popleft(), features


def _named_after(task: Callable[..., T]) -> Callable[..., tuple[T, dict[str, Any]]]:
    def call(items: list[Item], extraction: Extraction, *shared: Any) -> tuple[T, dict[str, Any]]:
        batch = Batch(items, extraction)
        return task(batch, *shared), batch.failures

    call.__name__ = task.__name__
    return call


class Corpus:
    """`paths` gives a file for each content. An image that fails once is not tried again."""

    def __init__(self, job: Job, paths: dict[str, str], weights: dict[str, str] | None) -> None:
        self.job, self.paths = job, paths
        self.extraction = Extraction(job.store, job.source, job.settings, weights)
        self.failures: dict[str, UnreadableImageError] = {}
        self.descriptors = self.holdings("descriptors", self.extraction.recipe)

    def holdings(self, kind: str, recipe: str) -> Holdings:
        previous = self.job.previous
        return Holdings(self.job.store, kind, recipe, previous.objects if previous else ())

    def usable(self, contents: Sequence[str] | None = None) -> list[str]:
        wanted = self.paths if contents is None else contents
        # Looking at millions of strings is slow even where none is found.
        return [c for c in wanted if c not in self.failures] if self.failures else list(wanted)

    def items(self, contents: Sequence[str]) -> list[Item]:
        """In the order in which kept descriptors are read fastest."""
        items = [Item(c, self.paths[c], self.descriptors.places.get(c)) for c in contents]
        return sorted(items, key=lambda item: (item.kept or (), item.content))

    def map(
        self, title: str, task: Callable[..., T], contents: Sequence[str], *shared: Any
    ) -> list[T]:
        """`task(batch, *shared)` over these images, a shard at a time."""
        if not (items := self.items(self.usable(contents))):
            return []
        batches = split_evenly(items, self.job.settings.shard_size, self.job.workers)
        results: list[T] = []
        for batch, outcome in self.job.isolate(
            title, _named_after(task), batches, self.extraction, *shared
        ):
            if isinstance(outcome, Killed):
                killer = UnreadableImageError("it kills the worker", transient=True)
                self.failures[batch[0].content] = killer
            else:
                results.append(outcome[0])
                self.failures |= outcome[1]
        return results

    def explain_emptiness(self) -> str:
        """Why there is nothing to learn from."""
        if self.failures and not self.usable():
            content, error = next(iter(self.failures.items()))
            return f"No image in {self.job.source} can be read. {self.paths[content]}: {error}"
        return (
            f"No training image in {self.job.source} has features. "
            "They are unreadable, flat, or smaller than one patch."
        )
