"""The report of one release: what it has to say, and the page that says it."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from itertools import zip_longest
from typing import Any

import numpy as np

from vladdask.report import copies
from vladdask.report.accuracy import Accuracy
from vladdask.report.neighbours import Neighbours
from vladdask.report.rendering import render
from vladdask.report.thumbnails import data_url
from vladdask.store import Store
from vladdask.store.release import Release

# With thumbnails of bounded size and text of bounded length, these bound the page.
SHOWN = {"suspects": 24, "copies": 9, "featureless": 8, "added": 8, "rows": 100, "classes": 1000}


class Report:
    """An image is a `row` of the collection, or a `file`: a place in the release's images."""

    def __init__(
        self, store: Store, release: Release, previous: Release | None, neighbours: Neighbours
    ) -> None:
        self.release, self.previous, self.neighbours = release, previous, neighbours
        images, collection = release.images, release.collection
        # Of a row's byte-identical files, one with a label in the training split stands for it.
        unlabelled = np.array([label is None for label in images.labels], bool)
        order = np.lexsort((unlabelled, images.held_out, images.rows))
        self.file_of_row = order[np.searchsorted(images.rows[order], np.arange(len(collection)))]
        self.unlabelled = int(unlabelled.sum())

        self.accuracy: Accuracy | None = None
        if release.classifier:
            arrays = store.read(release.classifier).arrays(Accuracy.ARRAYS)
            self.accuracy = Accuracy(collection, arrays)
        accuracy = self.accuracy
        self.weakest = accuracy.weakest() if accuracy else []
        self.confusions = accuracy.confusions() if accuracy else []
        self.suspect_count, self.suspects = (
            accuracy.suspects(SHOWN["rows"]) if accuracy else (0, [])
        )

        index = store.read(release.index)
        self.identical = copies.identical(images)
        pairs, scores = index["near_duplicates"], index["duplicate_scores"]
        self.near = copies.near(images, self.file_of_row, pairs, scores)
        # The index keeps only so many pairs.
        self.near_count: int = index.attrs["near_duplicates"]
        self.featureless: list[int] = np.flatnonzero(images.rows < 0).tolist()
        new = ~np.isin(images.contents, (previous or release).images.contents)
        self.added: list[int] = np.flatnonzero(new)[: SHOWN["added"]].tolist()
        self.gone = self._gone()

    def wanted(self) -> list[int]:
        """The files whose thumbnails the page shows, the first of each part first."""
        parts: dict[str, list[int]] = {}

        def note(file: int, part: str) -> None:
            parts.setdefault(part, []).append(int(file))

        self._render(note)
        turns = (file for turn in zip_longest(*parts.values()) for file in turn)
        return list(dict.fromkeys(file for file in turns if file is not None))

    def html(self, thumbnails: Mapping[bytes, bytes]) -> str:
        """The page. `thumbnails` are JPEGs by content hash, and may lack any."""

        def source(file: int, _: str) -> str | None:
            jpeg = thumbnails.get(bytes(self.release.images.contents[file]))
            return data_url(jpeg) if jpeg else None

        return self._render(source)

    def _render(self, thumbnail: Callable[[int, str], str | None]) -> str:
        return render("report.html", report=self, thumbnail=thumbnail, shown=SHOWN)

    def findings(self) -> dict[str, Any]:
        """The page in brief, as JSON."""
        return {
            "weakest": [[score.name, score.accuracy, score.tested] for score, _, _ in self.weakest],
            "confusions": [[pair.label, pair.predicted, pair.count] for pair in self.confusions],
            "suspects": self.suspect_count,
            "identical": len(self.identical),
            "near": self.near_count,
        }

    def skip_reasons(self) -> list[tuple[str, int]]:
        """The commonest reasons, with the figures that vary from file to file left out."""
        reasons = Counter(skipped.reason for skipped in self.release.skipped)
        kinds: Counter[str] = Counter()
        for reason, count in reasons.items():
            kinds[re.sub(r"^[\d, x]+\w+ is |: .*", "", reason)] += count
        return kinds.most_common(8)

    def _gone(self) -> list[str]:
        """Some of the last release's files whose content is in this one under no name."""
        before = (self.previous or self.release).images
        files = np.flatnonzero(~np.isin(before.contents, self.release.images.contents))
        return [before.paths[file] for file in files[: SHOWN["added"]]]

    def changed_settings(self) -> list[tuple[str, Any, Any]]:
        now = self.release.settings.model_dump(mode="json")
        before = self.previous.settings.model_dump(mode="json") if self.previous else now
        return [(key, before[key], value) for key, value in now.items() if before[key] != value]

    def changed_classes(self) -> dict[str, list[str]]:
        now = set(self.release.collection.classes)
        before = set(self.previous.collection.classes) if self.previous else now
        return {"New classes": sorted(now - before), "Classes gone": sorted(before - now)}
