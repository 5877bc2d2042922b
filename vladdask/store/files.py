"""Whole-file reads and atomic writes, in a directory or an object store."""

import errno
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from vladdask.errors import TransientError, VladdaskError
from vladdask.locations import bucket, is_url, reaching

if TYPE_CHECKING:
    from obstore import PutMode


_TAGS = ("e_tag", "version")


class FileInfo(NamedTuple):
    size: int
    changed: float


class Directory:
    def __init__(self, location: str) -> None:
        self.root = Path(location)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise VladdaskError(
                    f"The disk that holds {self.root} is full. Free some space, or use "
                    "`vladdask prune`, and run again: finished work is kept."
                ) from None
            failure = TransientError if error.errno in (errno.EIO, errno.ESTALE) else VladdaskError
            raise failure(f"Cannot use {error.filename or self.root}: {error.strerror}.") from None

    def read(self, key: str) -> bytes | None:
        with self._explained(), suppress(FileNotFoundError, NotADirectoryError):
            return (self.root / key).read_bytes()
        return None

    def exists(self, key: str) -> bool:
        return os.path.exists(self.root / key)

    def write(self, key: str, data: bytes | memoryview, durable: bool = False) -> None:
        path = self.root / key
        partial = path.with_name(f".{os.urandom(8).hex()}.partial")
        with self._explained():
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                partial.write_bytes(data)
                if durable:
                    _sync(partial)
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)

    def swap(self, key: str, expected: bytes | None, data: bytes) -> bool:
        """Write `data` only if the file still holds `expected`."""
        from filelock import FileLock

        with self._explained(), FileLock((self.root / key).with_name(".guard")):
            if self.read(key) != expected:
                return False
            self.write(key, data)
            return True

    def flush(self, keys: Iterable[str]) -> None:
        """Make these files survive a loss of power."""
        with self._explained():
            for key in keys:
                _sync(self.root / key)

    def children(self, prefix: str) -> list[str]:
        with self._explained(), suppress(FileNotFoundError):
            return os.listdir(self.root / prefix)
        return []

    def walk(self, prefix: str) -> dict[str, FileInfo]:
        found = {}
        for folder, _, names in os.walk(self.root / prefix):
            relative = Path(folder).relative_to(self.root).as_posix()
            for name in names:
                with suppress(FileNotFoundError):
                    status = os.stat(os.path.join(folder, name))
                    found[f"{relative}/{name}"] = FileInfo(status.st_size, status.st_ctime)
        return found

    def delete(self, key: str) -> None:
        with self._explained():
            (self.root / key).unlink(missing_ok=True)

    def delete_tree(self, prefix: str) -> None:
        shutil.rmtree(self.root / prefix, ignore_errors=True)

    def free_bytes(self) -> int | None:
        return shutil.disk_usage(
            next(p for p in (self.root, *self.root.parents) if p.exists())
        ).free


def _sync(path: Path) -> None:
    with path.open("rb") as file:
        os.fsync(file.fileno())


class Bucket:
    def __init__(self, location: str) -> None:
        self.url = location

    def _get(self, key: str) -> tuple[bytes | None, "PutMode"]:
        """A key's bytes, and the condition under which a put replaces just those."""
        with reaching(self.url), suppress(FileNotFoundError):
            result = bucket(self.url).get(key)
            tags: Any = {tag: value for tag, value in result.meta.items() if tag in _TAGS and value}
            return bytes(result.bytes()), tags
        return None, "create"

    def read(self, key: str) -> bytes | None:
        return self._get(key)[0]

    def exists(self, key: str) -> bool:
        with reaching(self.url), suppress(FileNotFoundError):
            return bool(bucket(self.url).head(key))
        return False

    def write(self, key: str, data: bytes | memoryview, durable: bool = False) -> None:
        with reaching(self.url):
            bucket(self.url).put(key, data, use_multipart=False)

    def swap(self, key: str, expected: bytes | None, data: bytes) -> bool:
        from obstore.exceptions import AlreadyExistsError, PreconditionError

        found, unchanged = self._get(key)
        if found != expected:
            return False
        with reaching(self.url), suppress(AlreadyExistsError, PreconditionError):
            bucket(self.url).put(key, data, mode=unchanged)
            return True
        # A put that is retried after its reply was lost fails against its own data.
        return self.read(key) == data

    def flush(self, keys: Iterable[str]) -> None:
        """A put is durable when it returns."""

    def children(self, prefix: str) -> list[str]:
        with reaching(self.url):
            found = bucket(self.url).list_with_delimiter(prefix or None)
        keys = [*found["common_prefixes"], *(meta["path"] for meta in found["objects"])]
        return [key.rpartition("/")[2] for key in keys if key]

    def walk(self, prefix: str) -> dict[str, FileInfo]:
        with reaching(self.url):
            return {
                meta["path"]: FileInfo(meta["size"], meta["last_modified"].timestamp())
                for page in bucket(self.url).list(prefix, chunk_size=1000)
                for meta in page
            }

    def delete(self, key: str) -> None:
        with reaching(self.url), suppress(FileNotFoundError):
            bucket(self.url).delete(key)

    def delete_tree(self, prefix: str) -> None:
        if keys := list(self.walk(prefix)):
            with reaching(self.url):
                bucket(self.url).delete(keys)

    def free_bytes(self) -> int | None:
        return None


def open_files(location: str) -> Directory | Bucket:
    return Bucket(location) if is_url(location) else Directory(location)
