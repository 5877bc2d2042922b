"""Writing a table as CSV or Parquet, a block at a time, to a path or URL."""

import csv
import os
import re
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.parquet as pq

from vladdask.errors import InputError, VladdaskError
from vladdask.images.names import bucket_and_key
from vladdask.locations import bucket, is_url, reaching

Append: TypeAlias = Callable[[Mapping[str, Any]], None]

SUFFIXES = (".csv", ".parquet")
# Parquet keeps its metadata at the end of the file, where this marks a table as ours.
MARK = {"written_by": "vladdask.tables"}
PEEK_BYTES = 1 << 20
_FORMULA = re.compile(r"(?![-+]\d+(\.\d+)?\Z)(\s*[-+=@\uff0d\uff0b\uff1d\uff20]|[\t\r\n])")


def suffix(out: str) -> str:
    return os.path.splitext(out)[1].lower()


def check_target(out: str, columns: Sequence[str]) -> None:
    """Refuse a place that is not for a table, or that holds anything but such a table of ours."""
    if suffix(out) not in SUFFIXES:
        raise InputError(f"Cannot tell a format from the name {out}. End it in .csv or .parquet.")
    is_csv = suffix(out) == ".csv"
    found = peek(out, from_end=not is_csv)
    header = ("\ufeff" + ",".join(columns[:4])).encode()
    ours = found.startswith(header) if is_csv else MARK["written_by"].encode() in found
    if found and not ours:
        raise not_ours(out)


def not_ours(out: str) -> InputError:
    return InputError(
        f"{out} exists, and this command did not write it. Remove it or choose another name."
    )


def peek(location: str, *, from_end: bool = False) -> bytes:
    """One end of a file, or nothing if there is no file."""
    with suppress(FileNotFoundError):
        if is_url(location):
            root, key = bucket_and_key(location)
            with reaching(location):
                size = bucket(root).head(key)["size"]
                start = max(0, size - PEEK_BYTES) if from_end else 0
                end = min(size, start + PEEK_BYTES)
                return bytes(bucket(root).get_range(key, start=start, end=end)) if size else b""
        if os.path.isfile(location):
            with _explained(location), open(location, "rb") as file:
                file.seek(max(0, os.path.getsize(location) - PEEK_BYTES) if from_end else 0)
                return file.read(PEEK_BYTES)
        if os.path.exists(location):
            raise not_ours(location)
    return b""


@contextmanager
def staged(out: str) -> Iterator[Path]:
    """A file to write, which takes the place of `out` only if all goes well."""
    with _explained(out):
        folder = None if is_url(out) else os.path.dirname(out)
        if folder:
            os.makedirs(folder, exist_ok=True)
        with tempfile.TemporaryDirectory(".partial", ".vladdask-", folder) as scratch:
            yield (path := Path(scratch, "data"))
            if folder:
                path.replace(out)
            else:
                root, key = bucket_and_key(out)
                with reaching(out):
                    bucket(root).put(key, path)


@contextmanager
def open_table(out: str, schema: pa.Schema) -> Iterator[Append]:
    """Gives a function that appends rows, from a mapping of each column's name to its values."""
    check_target(out, schema.names)
    with staged(out) as path:
        if suffix(out) == ".parquet":
            with pq.ParquetWriter(path, schema.with_metadata(MARK)) as table:
                yield lambda columns: table.write_table(pa.table(dict(columns), schema=schema))
            return
        # A spreadsheet takes a file for UTF-8 only if it has a byte-order mark.
        with path.open("w", encoding="utf-8-sig", newline="") as file:
            csv.writer(file).writerow(schema.names)
            rows = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
            yield lambda columns: rows.writerows(
                zip(*(map(_cell, columns[name]) for name in schema.names), strict=True)
            )


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return round(value, 6)
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


@contextmanager
def _explained(out: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        wrong_place = isinstance(error, PermissionError | NotADirectoryError | FileExistsError)
        failure = InputError if wrong_place else VladdaskError
        raise failure(f"Cannot write {out}: {error.strerror or error}.") from None
