"""Giving a source's files the labels and splits of a label file."""

import os
import posixpath
import unicodedata
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from vladdask.errors import InputError
from vladdask.images.label_files import Row, read_rows
from vladdask.images.layout import is_held_out
from vladdask.locations import is_url

if TYPE_CHECKING:
    from vladdask.images.listing import Listing

NAMED_ROWS = 20
MISSING, AMBIGUOUS = -1, -2


def apply_label_file(listing: "Listing", source: str, location: str) -> None:
    """Replace the listing's labels, and note every row that cannot be used."""
    rows = list(read_rows(location))
    if not rows:
        raise InputError(f"The label file {location} has no rows.")
    places = _match(rows, listing.paths, source, location)
    named: dict[int, list[Row]] = {}
    for row, place in zip(rows, places, strict=True):
        named.setdefault(place, []).append(row)
    missing, ambiguous = named.pop(MISSING, []), named.pop(AMBIGUOUS, [])
    if not named:
        problem = "fits several files" if ambiguous else "is not there"
        row = (ambiguous or missing)[0]
        raise InputError(
            f"No row of {location} names one image in {source}: {row.path} (row {row.number}) "
            f"{problem}. Give paths from the source, such as {listing.paths[0]}."
        )
    disputed = _assign(listing, named, location)
    for problem, cases in (
        ("Rows that name a missing file", [f"row {r.number} ({r.path})" for r in missing]),
        ("Rows that fit several files", [f"row {r.number} ({r.path})" for r in ambiguous]),
        ("Files with two labels, which get neither", disputed),
    ):
        if cases:
            more = f"; and {len(cases) - NAMED_ROWS:,} more" if len(cases) > NAMED_ROWS else ""
            listing.notes.append(
                f"{problem}, in {location}: {'; '.join(cases[:NAMED_ROWS])}{more}."
            )
    if unnamed := len(listing.paths) - len(named):
        listing.notes.append(f"Files with no row in {location}, and so no label: {unnamed:,}.")


def _assign(listing: "Listing", named: dict[int, list[Row]], location: str) -> list[str]:
    """Set labels and splits, and describe the files whose rows disagree."""
    listing.labels = [None] * len(listing.paths)
    disputed = []
    for place, rows in named.items():
        labels = {row.label for row in rows if row.label}
        if len(labels) == 1:
            listing.labels[place] = labels.pop()
        elif labels:
            claims = ", ".join(f"{row.label!r} in row {row.number}" for row in rows[:NAMED_ROWS])
            disputed.append(f"{listing.paths[place]} ({claims})")
        if splits := [_held_out(row, location) for row in rows if row.split]:
            listing.held_out[place] = any(splits)
    return disputed


def _held_out(row: Row, location: str) -> bool:
    held_out = is_held_out(row.split or "")
    if held_out is None:
        raise InputError(
            f"Row {row.number} of {location} has the split {row.split!r}. "
            "Use train, val or test, or leave it empty."
        )
    return held_out


def _match(rows: Sequence[Row], paths: Sequence[str], source: str, location: str) -> list[int]:
    """Each row's place in `paths`, or MISSING, or AMBIGUOUS."""
    files = _Files(paths)
    roots = _roots(source, location)
    places = [files.find(row.path, roots) for row in rows]
    if set(places) == {MISSING}:
        # The file was written where the source had another place: find the folder that it was.
        spelled = [_clean(row.path) for row in rows if row.path] or [""]
        first, last = min(spelled), max(spelled)
        above = [first[: end + 1] for end, letter in enumerate(first) if letter == "/"]
        roots = [root for root in above if last.startswith(root)]
        places = [files.find(row.path, roots) for row in rows]
    return places


def _roots(source: str, location: str) -> list[str]:
    """The ways in which a row may spell the source: in full, in part, or from the label file."""
    parts = _clean(source).split("/")
    roots = ["", *("/".join(parts[start:]) for start in reversed(range(len(parts))))]
    if not is_url(source) and not is_url(location):
        roots += [os.path.realpath(source), os.path.relpath(source, os.path.dirname(location))]
    return [root and _clean(root) + "/" for root in roots]


def _clean(path: str) -> str:
    path = unicodedata.normalize("NFC", path).removeprefix("file://")
    return posixpath.normpath(path.replace("\\", "/"))


class _Files:
    """Finds a file by its path or, if only one fits, by a looser spelling."""

    def __init__(self, paths: Sequence[str]) -> None:
        self.paths = paths
        self.exact = {path: place for place, path in enumerate(paths)}

    def find(self, written: str, roots: Sequence[str]) -> int:
        if written in self.exact:
            return self.exact[written]
        path = _clean(written)
        inner = [path[len(root) :].lstrip("/") for root in roots if path.startswith(root)]
        for spelling in inner:
            if spelling in self.exact:
                return self.exact[spelling]
        for table in self._loose:
            for spelling in inner:
                if (place := table.get(spelling.casefold())) is not None:
                    return place
        return MISSING

    @cached_property
    def _loose(self) -> list[dict[str, int]]:
        """In any case and Unicode form: the path, then without its suffix, its folder, or both."""
        paths = [_clean(path).casefold() for path in self.paths]
        spellings: list[Callable[[str], str]] = [
            str,
            lambda path: posixpath.splitext(path)[0],
            posixpath.basename,
            lambda path: posixpath.splitext(posixpath.basename(path))[0],
        ]
        tables: list[dict[str, int]] = [{} for _ in spellings]
        for table, spell in zip(tables, spellings, strict=True):
            for place, key in enumerate(map(spell, paths)):
                table[key] = AMBIGUOUS if key in table else place
        return tables
