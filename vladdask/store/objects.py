"""Immutable objects: Zarr groups with a completion record, whose every read is verified."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, Self, TypeVar

from xxhash import xxh3_64_hexdigest

from vladdask.arrays import Array
from vladdask.errors import DamagedError, InputError, VladdaskError
from vladdask.locations import CONCURRENT_REQUESTS, is_url, resolve
from vladdask.store import layout
from vladdask.store.files import open_files
from vladdask.store.layout import RECORD
from vladdask.store.records import seal, unseal

if TYPE_CHECKING:
    from vladdask.store.chunks import ArrayReader, ArrayWriter


T = TypeVar("T")
U = TypeVar("U")


def _record(name: str) -> str:
    return f"{name}/{RECORD}"


class Store:
    """A directory or an object-store URL. Use `open` or `create`, which check what is there."""

    def __init__(self, location: str | os.PathLike[str]) -> None:
        self.location = resolve(location)
        self.files = open_files(self.location)

    @classmethod
    def open(cls, location: str | os.PathLike[str]) -> Self:
        store = cls(location)
        if not store.exists():
            raise InputError(f"There is no store at {store.location}. `vladdask run` makes one.")
        return store

    @classmethod
    def create(cls, location: str | os.PathLike[str]) -> Self:
        """Open a store, or make one where nothing else is."""
        store = cls(location)
        if not store.exists() or unseal(store.files.read(RECORD)) is None:
            root = seal({"vladdask_format": layout.FORMAT_VERSION})
            store.files.write(RECORD, root, durable=True)
        for kind in {*layout.KINDS} - {"releases", *store.files.children("")}:
            store.files.write(f"{kind}/{RECORD}", seal({}))
        return store

    def exists(self) -> bool:
        """True for a store, False for an empty place, and an error for anything else."""
        root = unseal(self.files.read(RECORD)) or {}
        if "vladdask_format" in root:
            if root["vladdask_format"] > layout.FORMAT_VERSION:
                raise InputError(
                    f"{self.location} has format {root['vladdask_format']}, and this version of "
                    f"vladdask reads up to {layout.FORMAT_VERSION}. Upgrade vladdask."
                )
            return True
        # Only we seal a pointer, so it vouches for a store whose root is damaged.
        if unseal(self.files.read(layout.POINTER)):
            return True
        if os.path.isfile(self.location) or any(
            not child.endswith((".partial", ".DS_Store")) for child in self.files.children("")
        ):
            raise InputError(
                f"{self.location} is not a vladdask store, and is not empty. "
                "Give a store, or a new or empty folder."
            )
        return False

    def has(self, name: str) -> bool:
        return self.files.exists(_record(name))

    def names(self, prefix: str) -> list[str]:
        """The objects, complete or not, whose names begin with `kind/` or more."""
        kind, _, start = prefix.partition("/")
        children = self.files.children(kind)
        return sorted(f"{kind}/{c}" for c in children if c.startswith(start) and "." not in c)

    def find(self, prefix: str) -> Iterator["Stored"]:
        """The complete objects whose names begin with `prefix`."""
        names = self.names(prefix)
        for name, data in zip(names, self.each(self.files.read, map(_record, names)), strict=True):
            if record := unseal(data):
                yield Stored(self, name, record)

    def each(self, request: Callable[[U], T], items: Iterable[U]) -> Iterator[T]:
        """`request(item)` in order. An object store is asked many at once, as each takes 30 ms."""
        if not is_url(self.location):
            yield from map(request, items)
            return
        with ThreadPoolExecutor(CONCURRENT_REQUESTS) as pool:
            yield from pool.map(request, items)

    def read(self, name: str) -> "Stored":
        data = self.files.read(_record(name))
        if (record := unseal(data)) is None:
            problem = "is missing" if data is None else "fails its checksum"
            raise DamagedError(name, f"{name}/{RECORD} {problem}")
        return Stored(self, name, record)

    def write(
        self, name: str, arrays: Mapping[str, Array], attrs: Mapping[str, Any] | None = None
    ) -> str:
        writer = Writer(self, name)
        writer.add(arrays)
        writer.finish(attrs or {})
        return name

    def write_scratch(
        self, arrays: Mapping[str, Array], attrs: Mapping[str, Any] | None = None
    ) -> str:
        return self.write(layout.scratch_name(), arrays, attrs)

    def delete(self, name: str) -> None:
        """The record goes first, so that what remains of an object is never taken for it."""
        self.files.delete(_record(name))
        self.files.delete_tree(name)

    def delete_all(self, names: Iterable[str]) -> None:
        list(self.each(self.delete, names))


class Writer:
    """Writes one object. It does not exist for readers until `finish`."""

    def __init__(self, store: Store, name: str) -> None:
        self._store, self._name = store, name
        self._arrays: dict[str, ArrayWriter] = {}
        self._dtypes: dict[str, str] = {}
        self._files: dict[str, tuple[int, str]] = {}

    def add(self, arrays: Mapping[str, Array], chunk_rows: int | None = None) -> None:
        """Append rows to arrays. An array's first rows set its chunks, unless `chunk_rows` does."""
        from vladdask.store import chunks

        compress = self._name.startswith(layout.COMPRESSED)
        for key, rows in arrays.items():
            if key not in self._arrays:
                step, put = chunk_rows or chunks.chunk_rows(rows), partial(self._put, key)
                self._arrays[key] = chunks.ArrayWriter(rows, step, compress, put)
                self._dtypes[key] = rows.dtype.str
            self._arrays[key].append(rows)

    def _put(self, array: str, key: str, data: memoryview) -> None:
        self._store.files.write(f"{self._name}/{array}/{key}", data)
        self._files[f"{array}/{key}"] = data.nbytes, xxh3_64_hexdigest(data)

    def finish(self, attrs: Mapping[str, Any]) -> None:
        for array in self._arrays.values():
            array.finish()
        record = {"attrs": attrs, "dtypes": self._dtypes, "files": self._files}
        self._store.files.write(_record(self._name), seal(record))


class Stored:
    """A complete object. `files` maps each of its files to a size and a checksum."""

    def __init__(self, store: Store, name: str, record: dict[str, Any]) -> None:
        self.store, self.name = store, name
        self.attrs: dict[str, Any] = record["attrs"]
        self.files: dict[str, tuple[int, str]] = record["files"]
        self._dtypes: dict[str, str] = record["dtypes"]
        self._readers: dict[str, ArrayReader] = {}

    def __contains__(self, array: str) -> bool:
        return array in self._dtypes

    def __getitem__(self, array: str) -> Array:
        return self._reader(array).rows(0, None)

    def rows(self, array: str, start: int, stop: int) -> Array:
        if array not in self._readers:
            self._readers[array] = self._reader(array)
        return self._readers[array].rows(start, stop)

    def read_into(self, array: str, out: Array) -> None:
        """Fill `out` with the array's first rows."""
        self._reader(array).fill(out, 0)

    def arrays(self, names: Iterable[str] | None = None) -> dict[str, Array]:
        return {array: self[array] for array in (self._dtypes if names is None else names)}

    def _reader(self, array: str) -> "ArrayReader":
        from vladdask.store.chunks import ArrayReader

        return ArrayReader(lambda key: self.file(f"{array}/{key}"), self._dtypes[array])

    def file(self, key: str) -> bytes:
        """One file's bytes. Damage is marked in the store, where the next run finds it."""
        data = self.store.files.read(f"{self.name}/{key}")
        if data is not None and xxh3_64_hexdigest(data) == self.files[key][1]:
            return data
        with suppress(VladdaskError):
            if self.store.has(self.name):
                self.store.files.write(f"{self.name}/{layout.DAMAGE_MARK}", b"")
        problem = "is missing" if data is None else "fails its checksum"
        raise DamagedError(self.name, f"{self.name}/{key} {problem}")
