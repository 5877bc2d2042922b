"""The rows of a label file: CSV, TSV or Parquet, clean or as a spreadsheet saves it."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from vladdask.errors import InputError
from vladdask.images import names
from vladdask.locations import bucket, is_url, reaching

# Headers in lower case, without spaces or punctuation. Where several are present, the first wins.
# fmt: off
PATH_HEADERS = (
    "path", "filepath", "imagepath", "imgpath", "relativepath", "filename", "file", "imagefile",
    "imagename", "image", "img", "photo", "picture", "url", "imageid", "name", "id",
)
# fmt: on
LABEL_HEADERS = ("label", "labels", "labelname", "class", "classname", "category", "target", "tag")
SPLIT_HEADERS = ("split", "subset", "set", "partition", "dataset")
DELIMITERS = ",;\t|"
TITLE_ROWS = 50


class Row(NamedTuple):
    """`number` is the row as a spreadsheet shows it. `split` is None without such a column."""

    number: int
    path: str
    label: str
    split: str | None


class _Columns(NamedTuple):
    path: int
    label: int
    split: int | None


def read_rows(location: str) -> Iterator[Row]:
    """The rows that are not blank. Every value stays text."""
    data = _fetch(location)
    if data.startswith(b"PAR1"):
        return _parquet_rows(data, location)
    try:
        return _text_rows(data.decode("utf-8-sig"), location)
    except UnicodeDecodeError:
        raise InputError(
            f"The label file {location} is neither UTF-8 text nor Parquet. Save it as CSV UTF-8."
        ) from None


def _fetch(location: str) -> bytes:
    try:
        if not is_url(location):
            return Path(location).read_bytes()
        root, key = names.bucket_and_key(location)
        with reaching(location):
            return bytes(bucket(root).get(key).bytes())
    except OSError as error:
        cause = error.strerror or "No such file"
        raise InputError(f"Cannot read the label file {location}: {cause}.") from None


def _text_rows(text: str, location: str) -> Iterator[Row]:
    try:
        delimiter, first, columns, width = _find_table(text, location)
        for number, cells in islice(enumerate(_records(text, delimiter), 1), first, None):
            row = _row(number, [*cells, *[""] * (width - len(cells))], columns)
            if any(cell.strip() for cell in cells[width:]):
                raise InputError(
                    f"Row {number} of {location} has more cells than the header. "
                    f"Put quotes around any value that holds {delimiter!r}."
                )
            if re.search("[\r\n]", row.path + row.label):
                raise InputError(
                    f"Row {number} of {location} has a line break in its path or label. "
                    "Look for a quote that is not closed."
                )
            if row.path or row.label:
                yield row
    except csv.Error as error:
        raise InputError(f"Cannot read {location}: {error}. Look for an unclosed quote.") from None


def _records(text: str, delimiter: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)


def _find_table(text: str, location: str) -> tuple[str, int, _Columns, int]:
    """The delimiter, the number of rows above the data, the columns, and the width of a row."""
    top = "".join(text[:50_000].splitlines(keepends=True)[:TITLE_ROWS])
    candidates = sorted(
        (index, -len(cells), delimiter, cells)
        for delimiter in DELIMITERS
        for index, cells in enumerate(_records(top, delimiter))
        if len(cells) > 1
    )
    header: list[str] = []
    for index, _, delimiter, cells in candidates:
        if columns := _find_columns(cells, location):
            return delimiter, index + 1, columns, len(cells)
        if any(names.suffix(cell.strip()) in names.IMAGE_SUFFIXES for cell in cells):
            if header or len(cells) > 3:
                break
            return delimiter, index, _Columns(0, 1, 2 if len(cells) == 3 else None), len(cells)
        if sum(bool(cell.strip()) for cell in cells) > 1:
            header = cells
    raise _no_columns(header or top.splitlines()[:1], location)


def _find_columns(header: Sequence[str], location: str) -> _Columns | None:
    keys = [re.sub(r"[\W_]", "", cell.casefold()) for cell in header]

    def find(known: Sequence[str]) -> int | None:
        key = next((key for key in known if key in keys), None)
        if key and keys.count(key) > 1:
            raise InputError(f"The label file {location} has two columns named {key!r}.")
        return keys.index(key) if key else None

    path, label, split = find(PATH_HEADERS), find(LABEL_HEADERS), find(SPLIT_HEADERS)
    others = [index for index, key in enumerate(keys) if key and index not in (path, split)]
    if label is None and len(others) == 1:
        label = others[0]
    return None if path is None or label is None else _Columns(path, label, split)


def _no_columns(header: Sequence[str], location: str) -> InputError:
    seen = ", ".join(repr(cell[:40]) for cell in header[:12]) or "none"
    return InputError(
        f"The label file {location} needs columns named `path` and `label`. Its columns: {seen}."
    )


def _row(number: int, cells: Sequence[str], columns: _Columns) -> Row:
    label = unicodedata.normalize("NFC", cells[columns.label].replace("\xa0", " ").strip())
    split = None if columns.split is None else cells[columns.split].strip()
    return Row(number, cells[columns.path].strip(), label, split)


def _parquet_rows(data: bytes, location: str) -> Iterator[Row]:
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        header = file.schema_arrow.names
        if not (columns := _find_columns(header, location)):
            raise _no_columns(header, location)
        wanted = [header[index] for index in columns if index is not None]
        table = file.read(wanted)
        # A column of whole numbers with gaps is saved as floats: 7.0 is "7", and NaN is a gap.
        texts = [
            pc.if_else(pc.is_null(table[name], nan_is_null=True), "", table[name].cast("string"))
            for name in wanted
        ]
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"Cannot read the label file {location}: {error}") from None
    kept = _Columns(0, 1, None if columns.split is None else 2)
    for number, cells in enumerate(zip(*(text.to_pylist() for text in texts), strict=True), 1):
        row = _row(number, cells, kept)
        if row.path or row.label:
            yield row
