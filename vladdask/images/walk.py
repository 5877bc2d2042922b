"""Finding the files of a folder or a bucket that may be images, without opening any."""

import errno
import os
import stat
from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from vladdask.errors import InputError, TransientError
from vladdask.images import names
from vladdask.images.bucket_keys import list_keys
from vladdask.locations import is_url


@dataclass
class Found:
    """`files` holds (relative path, size, stamp). `ignored` counts the others by suffix."""

    files: list[tuple[str, int, str]] = field(default_factory=list)
    ignored: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)


def walk(source: str, exclude: Sequence[str]) -> Found:
    found = _walk_bucket(source, exclude) if is_url(source) else _Folders(source, exclude).walk()
    found.files.sort()
    found.notes.sort()
    return found


class _Folders:
    """Visits each folder once, and by its real name where a link leads to it as well."""

    def __init__(self, source: str, exclude: Sequence[str]) -> None:
        self.source = source
        self.found = Found()
        self.folders = [""]
        self.links: deque[str] = deque()
        # A link to a folder above the source is a loop, which would bring in its neighbours too.
        barred = [*map(str, Path(source).resolve().parents), *filter(os.path.isdir, exclude)]
        self.seen = {_identity(os.stat(folder)) for folder in barred}

    def walk(self) -> Found:
        if not os.path.isdir(self.source):
            problem = "is not a folder" if os.path.exists(self.source) else "does not exist"
            raise InputError(f"The source {self.source} {problem}.")
        while self.folders or self.links:
            prefix = self.folders.pop() if self.folders else self.links.popleft()
            try:
                self._visit(prefix)
            except OSError as error:
                self._lose(prefix, error)
        return self.found

    def _visit(self, prefix: str) -> None:
        folder = os.path.join(self.source, prefix)
        identity = _identity(os.stat(folder))
        if identity in self.seen:
            return
        self.seen.add(identity)
        if any(os.path.exists(folder + marker) for marker in names.STORE_MARKERS):
            return
        links = []
        with os.scandir(folder) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    if not names.is_clutter(entry.name):
                        self.folders.append(f"{prefix}{entry.name}/")
                elif entry.is_symlink() and os.path.isdir(entry):
                    if not names.is_clutter(entry.name):
                        links.append(f"{prefix}{entry.name}/")
                else:
                    self._add(prefix, entry)
        self.links.extend(sorted(links))

    def _add(self, prefix: str, entry: os.DirEntry[str]) -> None:
        path = names.as_text(prefix + entry.name)
        if not names.may_be_image(entry.name):
            if not entry.name.startswith("."):
                self.found.ignored[names.suffix(entry.name)] += 1
                if entry.is_symlink() and not os.path.exists(entry):
                    self.found.notes.append(f"The link {path} leads nowhere.")
            return
        try:
            status = entry.stat()
        except OSError:
            # It stays listed, so that reading it fails and gives the reason.
            self.found.files.append((path, 0, "unreadable"))
            return
        if stat.S_ISREG(status.st_mode):
            size = status.st_size
            stamp = f"{size:x}-{status.st_mtime_ns:x}-{status.st_ctime_ns:x}-{status.st_ino:x}"
            self.found.files.append((path, size, stamp))

    def _lose(self, prefix: str, error: OSError) -> None:
        """A folder that cannot be listed must not pass for an empty one."""
        folder = names.as_text(os.path.join(self.source, prefix))
        problem = f"Cannot list the folder {folder}: {error.strerror}."
        if prefix and error.errno == errno.ENOENT:
            self.found.notes.append(f"The folder {folder} vanished while the source was listed.")
            return
        if error.errno not in (errno.EACCES, errno.EPERM, errno.ELOOP, errno.ENAMETOOLONG):
            raise TransientError(problem) from None
        if not prefix:
            raise InputError(problem) from None
        self.found.files.append((names.as_text(prefix), 0, "unreadable"))
        self.found.notes.append(f"{problem} Its images are left out.")


def _identity(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino


def _walk_bucket(source: str, exclude: Sequence[str]) -> Found:
    found = Found()
    stores = tuple(url[len(source) + 1 :] + "/" for url in exclude if url.startswith(source + "/"))
    for path, size, version in list_keys(source):
        *folders, name = path.split("/")
        if path.startswith(stores) or any(map(names.is_clutter, folders)):
            continue
        if name in names.STORE_MARKERS:
            inside = path.removesuffix(name)
            stores = (*(store for store in stores if not store.startswith(inside)), inside)
        elif not names.may_be_image(name):
            found.ignored[names.suffix(name)] += 1
        # Consoles make a folder as an empty object.
        elif size or names.suffix(name) in names.IMAGE_SUFFIXES:
            found.files.append((path, size, f"{size:x}-{version}"))
    found.files = [file for file in found.files if not file[0].startswith(stores)]
    return found
