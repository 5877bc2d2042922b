"""What has changed since the last release, and what follows from it. All of it is pure."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from vladdask.errors import VladdaskError
from vladdask.store.release import Images

GROWTH = 2
DRIFT = 0.15


class File(NamedTuple):
    content: bytes
    label: str | None


def _files(images: Images) -> dict[str, File]:
    return dict(zip(images.paths, map(File, images.contents.tolist(), images.labels), strict=True))


def compare(previous: Images | None, images: Images) -> dict[str, int]:
    """Count the changes between two sets of files. A moved file counts as renamed."""
    kinds = ("added", "changed", "removed", "renamed", "relabelled")
    unchanged = {"total": len(images)} | dict.fromkeys(kinds, 0)
    if previous is None:
        return unchanged | {"added": len(images)}
    if previous.same_as(images):
        return unchanged
    before, now = _files(previous), _files(images)
    vacated: dict[bytes, list[File]] = {}
    for path, file in before.items():
        if path not in now:
            vacated.setdefault(file.content, []).append(file)
    counts: Counter[str] = Counter()
    for path, file in now.items():
        if old := before.get(path):
            counts["changed"] += old.content != file.content
        elif vacated.get(file.content):
            old = vacated[file.content].pop(0)
            counts["renamed"] += 1
        else:
            counts["added"] += 1
        counts["relabelled"] += old is not None and old.label != file.label
    counts["removed"] = sum(map(len, vacated.values()))
    return unchanged | counts


def refuse_shrinking(before: int, changes: dict[str, int]) -> None:
    if 2 * changes["removed"] > before:
        raise VladdaskError(
            f"{changes['removed']:,} of the last release's {before:,} images are gone or "
            "unreadable, so nothing was published. Check that the source is mounted and complete, "
            "or pass --allow-shrink."
        )


def outgrown(sampled: Sequence[str], training: Iterable[str], sample_images: int) -> str | None:
    """Why a vocabulary learned from the `sampled` images no longer suits the `training` ones."""
    current = set(training)
    if min(len(current), sample_images) >= GROWTH * len(sampled):
        return f"the collection has grown from {len(sampled):,} to {len(current):,} training images"
    if 2 * len(current.intersection(sampled)) < len(sampled):
        return "over half of the images that it was learned from are gone"
    return None


def drifted(then: Sequence[float], now: Sequence[float]) -> str | None:
    """Why the images are no longer of the kind that the vocabulary was learned on.

    `then` and `now` are each word's share of the descriptors.
    """
    moved = sum(abs(old - new) for old, new in zip(then, now, strict=True)) / 2
    if moved > DRIFT:
        return f"the images have drifted: {moved:.0%} of their descriptors fall to other words"
    return None
