"""The images of a source, with their labels and splits."""

from collections.abc import Sequence
from dataclasses import dataclass

from vladdask.errors import InputError
from vladdask.images import names
from vladdask.images.layout import Layout
from vladdask.images.walk import Found, walk


@dataclass
class Listing:
    """Parallel lists, sorted by path. A stamp changes whenever its file may have."""

    paths: list[str]
    sizes: list[int]
    stamps: list[str]
    labels: list[str | None]
    held_out: list[bool]
    notes: list[str]


def list_source(source: str, *, labels: str | None = None, exclude: Sequence[str] = ()) -> Listing:
    """List a folder or URL. `labels` is a label file, which then replaces the folders' labels."""
    found = _find(source, exclude)
    paths = [file[0] for file in found.files]
    listing = Listing(
        paths=paths,
        sizes=[file[1] for file in found.files],
        stamps=[file[2] for file in found.files],
        labels=[],
        held_out=[],
        notes=found.notes + _unsupported(found),
    )
    found.files.clear()
    layout = _label_by_folder(listing)
    if labels is None:
        listing.notes += layout.notes
    else:
        from vladdask.images.labels import apply_label_file

        apply_label_file(listing, source, labels)
    return listing


def list_images(location: str) -> list[str]:
    """The full location of every image under a folder or URL."""
    return [f"{location.rstrip('/')}/{file[0]}" for file in _find(location, ()).files]


def _find(source: str, exclude: Sequence[str]) -> Found:
    found = walk(source, exclude)
    if found.files:
        return found
    others = ", ".join(f".{kind}" for kind, _ in found.ignored.most_common(5) if kind)
    seen = f" Its files end in {names.as_text(others)}." if others else ""
    raise InputError(
        f"There are no images in {source}.{seen} "
        "Images are JPEG, PNG, WebP, AVIF, HEIC, TIFF, BMP, GIF, JPEG 2000 or PNM files."
    )


def _unsupported(found: Found) -> list[str]:
    kinds = sorted(found.ignored.keys() & names.UNSUPPORTED_SUFFIXES)
    counts = ", ".join(f"{found.ignored[kind]:,} .{kind}" for kind in kinds)
    return [f"Left out, as their formats are not read: {counts}."] if kinds else []


def _label_by_folder(listing: Listing) -> Layout:
    folders: set[str] = set()
    # A stray file with no suffix is seldom an image, so it shapes the layout only if all do.
    certain: set[str] = set()
    for path in listing.paths:
        folder = path[: path.rfind("/") + 1]
        folders.add(folder)
        if folder not in certain and (path == folder or names.suffix(path) in names.IMAGE_SUFFIXES):
            certain.add(folder)
    layout = Layout(certain if any(certain) else folders)
    places = {folder: layout.place(folder) for folder in folders}
    for path in listing.paths:
        label, held_out = places[path[: path.rfind("/") + 1]]
        listing.labels.append(label)
        listing.held_out.append(held_out)
    return layout
