"""Which of the listed files a release would hold, which it would skip, and what has changed."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from vladdask.errors import UnreadableImageError
from vladdask.pipeline.changes import compare
from vladdask.pipeline.scan import Scan
from vladdask.store.collection import Collection
from vladdask.store.release import Images, Release, Skipped


@dataclass(frozen=True)
class Census:
    images: Images
    """Without their rows, until `placed`."""
    skipped: list[Skipped]
    unreadable: dict[str, str]
    counts: dict[str, int]

    @classmethod
    def take(
        cls, scan: Scan, failures: dict[str, UnreadableImageError], previous: Release | None
    ) -> Self:
        listing, kept, skipped = scan.listing, [], []
        for file, (path, content) in enumerate(zip(listing.paths, scan.contents, strict=True)):
            if content and content not in failures:
                kept.append(file)
            else:
                reason = failures[content].reason if content else scan.unread[path]
                skipped.append(Skipped(path, reason))
        images = Images(
            paths=[listing.paths[file] for file in kept],
            labels=[listing.labels[file] for file in kept],
            held_out=np.array([listing.held_out[file] for file in kept], bool),
            contents=np.array([scan.contents[file] for file in kept], "S32"),
            rows=np.full(len(kept), -1, np.int32),
        )
        unreadable = {c: error.reason for c, error in failures.items() if not error.transient}
        counts = compare(previous.images if previous else None, images)
        return cls(images, skipped, unreadable, counts | {"skipped": len(skipped)})

    def matches(self, release: Release) -> bool:
        return (
            self.images.same_as(release.images)
            and [path for path, _ in self.skipped] == [path for path, _ in release.skipped]
            and self.unreadable.keys() == release.unreadable.keys()
        )

    def placed(self, collection: Collection) -> Images:
        contents = self.images.contents
        rows = np.searchsorted(collection.contents, contents).clip(max=len(collection) - 1)
        found = collection.contents[rows] == contents
        return replace(self.images, rows=np.where(found, rows, -1).astype(np.int32))
