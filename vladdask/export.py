"""Taking a release elsewhere: as a table, as a matrix, or as a bundle that serves the model."""

import os
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np

from vladdask.arrays import Array
from vladdask.encoding.codes import unit_rows
from vladdask.errors import InputError
from vladdask.locations import resolve
from vladdask.model import Model
from vladdask.store import Store, layout, pointer
from vladdask.store.collection import read_codes
from vladdask.store.lock import Lock
from vladdask.store.maintenance import sweep
from vladdask.store.release import Release

Location = str | os.PathLike[str]

COLUMNS = {
    "path": "string",
    "label": "string",
    "split": "string",
    "predicted": "string",
    "probability": "float32",
    "validated": "string",
    "suspect": "bool",
    "indexed": "bool",
    "content": "string",
}
BLOCK_ROWS = 16384


def export(store: Location, out: Location) -> dict[str, Any]:
    """Write a row for each image of the current release, in the format that `out` is named for.

    Parquet holds the embeddings too. `.npy` holds only them, and the table goes beside it as CSV.
    """
    import pyarrow as pa

    from vladdask import tables

    out = resolve(out)
    kind = tables.suffix(out)
    if kind not in (*tables.SUFFIXES, ".npy"):
        raise InputError(
            f"Cannot tell a format from the name {out}. End it in .parquet, .csv or .npy."
        )
    table = out[: -len(kind)] + ".csv" if kind == ".npy" else out
    tables.check_target(table, list(COLUMNS))
    if table != out and tables.peek(out) and not tables.peek(table):
        raise tables.not_ours(out)

    model = Model(store, parts=("classifier",))
    release, schema = model.release, pa.schema(COLUMNS.items())
    if release.summary.get("bundle"):
        raise InputError(
            f"{store} is a model-only bundle. Export from the store that it came from."
        )
    # A file with no features has row -1, so each array by row ends in an entry for it.
    codes = np.pad(model.store.read(release.index)["codes"], ((0, 1), (0, 0)))
    if kind == ".parquet":
        schema = schema.append(pa.field("embedding", pa.list_(pa.float32(), codes.shape[1])))
    with tables.open_table(table, schema) as append:
        for rows, columns in _blocks(release, _predictions(model)):
            if kind == ".parquet":
                flat = unit_rows(codes[rows]).ravel()
                columns["embedding"] = pa.FixedSizeListArray.from_arrays(flat, codes.shape[1])
            append(columns)
        if kind == ".npy":
            with tables.staged(out) as path, path.open("wb") as file:
                _save_embeddings(file, codes, release.images.rows)
    return {
        "out": out,
        "table": table,
        "release": release.number,
        "images": len(release.images),
        "dimensions": codes.shape[1],
    }


def _save_embeddings(file: BinaryIO, codes: Array, rows: Array) -> None:
    header = {"descr": "<f4", "fortran_order": False, "shape": (len(rows), codes.shape[1])}
    np.lib.format.write_array_header_1_0(file, header)
    for start in range(0, len(rows), BLOCK_ROWS):
        file.write(unit_rows(codes[rows[start : start + BLOCK_ROWS]]).astype("<f4").tobytes())


def _predictions(model: Model) -> dict[str, Array]:
    """The classifier's columns, by row of the collection."""
    collection = model.release.collection
    predicted, validated = np.full((2, len(collection) + 1), -1)
    probability, suspect = np.full(len(predicted), None), np.zeros(len(predicted), bool)
    if model.release.classifier:
        for part in collection.parts():
            chances = model.classifier.probabilities(unit_rows(read_codes(model.store, [part])))
            predicted[part.members] = chances.argmax(axis=1)
            probability[part.members] = chances.max(axis=1).tolist()
        stored = model.store.read(model.release.classifier)
        validated[:-1], suspect[:-1] = stored["predicted"], stored["suspect"]
    names = np.array([*collection.classes, None], object)
    return {
        "predicted": names[predicted],
        "probability": probability,
        "validated": names[validated],
        "suspect": suspect,
    }


def _blocks(release: Release, by_row: dict[str, Array]) -> Iterator[tuple[Array, dict[str, Any]]]:
    images = release.images
    for start in range(0, len(images), BLOCK_ROWS):
        files = slice(start, start + BLOCK_ROWS)
        rows = images.rows[files]
        columns = {
            "path": images.paths[files],
            "label": images.labels[files],
            "split": np.where(images.held_out[files], "test", "train").tolist(),
            "indexed": (rows >= 0).tolist(),
            "content": images.contents[files].astype(str).tolist(),
        }
        yield rows, columns | {name: values[rows].tolist() for name, values in by_row.items()}


def bundle(store: Location, out: Location) -> dict[str, Any]:
    """Write a store with only what `predict` and `search` read: no encodings and no pictures."""
    source, target = Store.open(store), Store(out)
    if target.location == source.location or (target.exists() and _holds_work(target)):
        raise InputError(f"{target.location} is a store, not a bundle. Choose a new folder.")
    release = Release.load(source, pointer.current_name(source))
    objects = [name for name in (release.vocabulary, release.classifier, release.index) if name]
    name = layout.release_name(release.number, release.created, objects)
    with Lock(Store.create(out), "export"):
        disk = {each.partition("/")[0]: _copy(source, target, each) for each in objects}
        summary = release.summary | {"bundle": True, "disk": disk, "skipped": []}
        slim = replace(
            release, report=None, objects=objects, skipped=[], unreadable={}, summary=summary
        )
        if not target.has(name):
            slim.save(target, name)
        pointer.write_pointer(target, pointer.Pointer(name, [pointer.entry(target, name)]))
        sweep(target, 1, [])
    return {"out": target.location, "release": release.number, "bytes": sum(disk.values())}


def _holds_work(store: Store) -> bool:
    """Whether a run has written here, even one that has yet to publish."""
    return any(store.names(f"{kind}/") for kind in ("scans", "descriptors", "encodings", "reports"))


def _copy(source: Store, target: Store, name: str) -> int:
    """Copy an object, checking each file, and its record last. Returns its size."""
    stored = source.read(name)
    record = source.files.read(f"{name}/{layout.RECORD}") or b""
    for key in stored.files:
        target.files.write(f"{name}/{key}", stored.file(key), durable=True)
    target.files.write(f"{name}/{layout.RECORD}", record, durable=True)
    return sum(size for size, _ in stored.files.values())
