"""Scan: learn each listed file's content hash, reading only the files that may have changed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from xxhash import xxh3_128_hexdigest

from vladdask.config.operation import Limits
from vladdask.errors import UnreadableImageError
from vladdask.images.listing import Listing
from vladdask.images.reading import read_ahead
from vladdask.locations import is_url, join
from vladdask.pipeline.job import Job
from vladdask.pipeline.shares import split_evenly
from vladdask.store import Store, layout

FILES_PER_TASK = 1000
# Below these the driver is done before a cluster could have started.
DRIVER_FILES, DRIVER_OBJECTS, DRIVER_BYTES = 20_000, 16, 256 * 2**20


@dataclass(frozen=True)
class Scan:
    listing: Listing
    contents: list[str | None]
    """Each listed file's hash, or None if it could not be read."""
    unread: dict[str, str]
    """Why, by path."""
    catalog: str | None
    """The object that spares the next scan from reading these files."""

    def first_paths(self) -> dict[str, str]:
        """One path for each distinct content, in order of hash."""
        pairs = zip(reversed(self.contents), reversed(self.listing.paths), strict=True)
        paths = {content: path for content, path in pairs if content}
        return {content: paths[content] for content in sorted(paths)}


def _fingerprint(source: str, path: str, stamp: str) -> str:
    return xxh3_128_hexdigest(f"{join(source, path)}\0{stamp}".encode(errors="surrogateescape"))


def _save(store: Store, hashes: dict[str, str]) -> str:
    arrays = {
        "fingerprints": np.array(list(hashes), "S32"),
        "contents": np.array(list(hashes.values()), "S32"),
    }
    name = layout.name("scans", arrays)
    return name if store.has(name) else store.write(name, arrays)


def _load(store: Store) -> dict[str, str]:
    hashes: dict[str, str] = {}
    for stored in store.find("scans/"):
        columns = (map(bytes.decode, stored[key].tolist()) for key in ("fingerprints", "contents"))
        hashes.update(zip(*columns, strict=True))
    return hashes


def hash_files(
    files: Sequence[tuple[str, str]], source: str, limits: Limits, store: Store | None
) -> tuple[dict[str, str], dict[str, str]]:
    """Hashes by fingerprint, and reasons by path. With a `store` the hashes go there instead."""
    hashes, unread = {}, {}
    reads = read_ahead(source, (path for _, path in files), limits)
    for (fingerprint, path), read in zip(files, reads, strict=True):
        try:
            hashes[fingerprint] = layout.content_hash(read())
        except UnreadableImageError as error:
            unread[path] = error.reason
    if store and hashes:
        _save(store, hashes)
    return {} if store else hashes, unread


def scan(job: Job, listing: Listing, *, write: bool = True) -> Scan:
    source, settings = job.source, job.settings
    fingerprints = [
        _fingerprint(source, path, stamp)
        for path, stamp in zip(listing.paths, listing.stamps, strict=True)
    ]
    known = _load(job.store)
    pending, pending_bytes = [], 0
    for fingerprint, path, size in zip(fingerprints, listing.paths, listing.sizes, strict=True):
        if fingerprint not in known or size > settings.max_file_bytes:
            pending.append((fingerprint, path))
            pending_bytes += size if size <= settings.max_file_bytes else 0

    few = len(pending) <= (DRIVER_OBJECTS if is_url(source) else DRIVER_FILES)
    if not write or (few and pending_bytes <= DRIVER_BYTES):
        hashes, unread = hash_files(pending, source, settings, None)
        known |= hashes
    else:
        batches = split_evenly(pending, FILES_PER_TASK, job.workers)
        sizes = [len(batch) for batch in batches]
        results = job.map("scan", hash_files, batches, source, settings, job.store, sizes=sizes)
        unread = {path: reason for _, reasons in results for path, reason in reasons.items()}
        known = _load(job.store)

    contents = [
        None if path in unread else known[fingerprint]
        for fingerprint, path in zip(fingerprints, listing.paths, strict=True)
    ]
    current = {
        mark: content for mark, content in zip(fingerprints, contents, strict=True) if content
    }
    return Scan(listing, contents, unread, _save(job.store, current) if write else None)
