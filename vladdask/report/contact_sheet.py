"""A page of search results."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from vladdask.errors import TransientError
from vladdask.images.names import bucket_and_key
from vladdask.locations import is_url, resolve
from vladdask.report.rendering import render
from vladdask.report.thumbnails import data_url, thumbnail

if TYPE_CHECKING:
    from vladdask.model import Model


def contact_sheet(model: "Model", results: Sequence[Mapping[str, Any]]) -> str:
    """Each query of `Model.search` beside its matches. A file that has gone or changed is named."""
    release = model.release
    matched = {match["path"] for result in results for match in result["matches"]}
    files = enumerate(release.images.paths)
    contents = {path: release.images.contents[f].decode() for f, path in files if path in matched}

    unreachable: set[str] = set()

    @cache
    def source(location: str, path: str = "") -> str | None:
        location, jpeg = resolve(location), None
        bucket = bucket_and_key(location)[0] if is_url(location) else ""
        try:
            if bucket not in unreachable:
                jpeg = thumbnail(location, release.settings, contents.get(path))
        except TransientError:
            unreachable.add(bucket)
        return data_url(jpeg) if jpeg else None

    return render("contact_sheet.html", release=release, results=results, thumbnail=source)
