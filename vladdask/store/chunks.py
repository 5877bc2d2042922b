"""Zarr arrays, one chunk at a time.

Zarr works here against memory alone. The bytes go to and from storage through `store.objects`,
which checks them, because Zarr itself reads a missing chunk as zeros.
"""

import math
from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import zarr
from zarr.buffer import default_buffer_prototype
from zarr.buffer.cpu import Buffer
from zarr.codecs import ZstdCodec
from zarr.storage import MemoryStore

from vladdask.arrays import Array
from vladdask.store.layout import RECORD

CHUNK_BYTES = 8 * 2**20


def chunk_rows(array: Array) -> int:
    """Rows that cut `array` into even chunks, since Zarr pads the last chunk to full size."""
    return max(1, math.ceil(len(array) / max(1, math.ceil(array.nbytes / CHUNK_BYTES))))


class ArrayWriter:
    """Appends rows, and hands each finished file to `put(key, data)`."""

    def __init__(
        self, like: Array, rows: int, compress: bool, put: Callable[[str, memoryview], None]
    ) -> None:
        self._files: dict[str, Any] = {}
        self._put, self._rows, self._pending, self._written = put, rows, [like[:0]], 0
        self._like, self._compress = _numeric(like[:0]), compress

    @cached_property
    def _array(self) -> "zarr.Array[Any]":
        tail = self._like.shape[1:]
        return zarr.create_array(
            MemoryStore(self._files),
            shape=(2**40, *tail),
            chunks=(self._rows, *(max(1, extent) for extent in tail)),
            dtype=self._like.dtype,
            compressors=ZstdCodec(level=1) if self._compress else None,
            chunk_key_encoding={"name": "default", "separator": "."},
            config={"write_empty_chunks": True},
        )

    def append(self, rows: Array) -> None:
        self._pending.append(rows)
        if sum(map(len, self._pending)) >= self._rows:
            parts = [part for part in self._pending if len(part)]
            joined = parts[0] if len(parts) == 1 else np.concatenate(parts)
            whole = len(joined) - len(joined) % self._rows
            for start in range(0, whole, self._rows):
                self._write(joined[start : start + self._rows])
            self._pending = [joined[whole:]]

    def finish(self) -> None:
        rest = np.concatenate(self._pending)
        if not self._written:
            self._rows = max(1, len(rest))
        self._write(rest)
        metadata = self._array.metadata.update_shape((self._written, *self._array.shape[1:]))
        prototype = default_buffer_prototype()
        self._put(RECORD, memoryview(metadata.to_buffer_dict(prototype)[RECORD].to_bytes()))

    def _write(self, rows: Array) -> None:
        if rows.size:
            self._array[self._written : self._written + len(rows)] = _numeric(rows)
        self._written += len(rows)
        for key in self._files.keys() - {RECORD}:
            self._put(key, self._files.pop(key).as_numpy_array().data)


class ArrayReader:
    """Reads rows from the files that `get(key)` returns."""

    def __init__(self, get: Callable[[str], bytes], dtype: str) -> None:
        self._get, self._dtype = get, np.dtype(dtype)
        self._metadata = get(RECORD)
        self._array = _described(self._metadata)
        self._last: tuple[int, Array] | None = None

    def rows(self, start: int, stop: int | None) -> Array:
        length, *tail = self._array.shape
        stop = length if stop is None else min(stop, length)
        found = np.empty((max(0, stop - start), *tail), self._array.dtype)
        self.fill(found, start)
        return found.view(self._dtype)[..., 0] if self._dtype.kind == "S" else found

    def fill(self, out: Array, start: int) -> None:
        stop, step = start + len(out), self._array.chunks[0]
        for index in range(start // step, math.ceil(stop / step) if out.size else 0):
            first = index * step
            low, high = max(start, first), min(stop, first + step)
            # Consecutive images share chunks, so the last one is kept.
            if self._last is None or self._last[0] != index:
                self._last = index, self._decode(index)
            out[low - start : high - start] = self._last[1][low - first : high - first]

    def _decode(self, index: int) -> Array:
        key, step = f"c.{index}" + ".0" * (self._array.ndim - 1), self._array.chunks[0]
        if not self._array.compressors:
            # A plain chunk is the array's own bytes, which Zarr would copy twice.
            return np.frombuffer(self._get(key), self._array.dtype).reshape(self._array.chunks)
        array = _open({RECORD: self._metadata, key: self._get(key)})
        return np.asarray(array[index * step : (index + 1) * step])


def _open(files: dict[str, bytes]) -> "zarr.Array[Any]":
    buffers: dict[str, Any] = {key: Buffer.from_bytes(data) for key, data in files.items()}
    return zarr.open_array(MemoryStore(buffers), zarr_format=3)


@lru_cache(256)
def _described(metadata: bytes) -> "zarr.Array[Any]":
    """An array without its chunks. Most shards have the same metadata, which is slow to parse."""
    return _open({RECORD: metadata})


def _numeric(array: Array) -> Array:
    """Zarr 3 has no stable type for byte strings, so they gain a last axis of uint8."""
    if array.dtype.kind != "S":
        return array
    return np.ascontiguousarray(array).view(np.uint8).reshape(*array.shape, array.itemsize)
