"""The keys under a bucket's prefix. A request gives a thousand, so folders are listed together."""

import re
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING

from vladdask.errors import InputError, TransientError
from vladdask.images import names
from vladdask.locations import CONCURRENT_REQUESTS, bucket, reaching

if TYPE_CHECKING:
    from obstore import ObjectMeta

PAGE = 1000
# Each folder costs a request, so those with fewer keys than this are listed as one.
LARGE_FOLDER = 100

Key = tuple[str, int, str]


def list_keys(source: str) -> Iterator[Key]:
    """Each object's relative path, size and version, in no set order."""
    root, prefix = names.bucket_and_key(source)
    folders, pool = [prefix], ThreadPoolExecutor(CONCURRENT_REQUESTS)
    try:
        with reaching(source):
            while folders:
                listed, folders = pool.map(partial(_list_folder, root, prefix), folders), []
                for keys, inner in listed:
                    yield from keys
                    folders += inner
    except (FileNotFoundError, TransientError) as error:
        if key := re.search(r'invalid path: Path "(.*)"', str(error)):
            raise InputError(
                f"Cannot list {source}, as the key {key[1]!r} has an empty or `..` folder "
                "or a control character. Rename it."
            ) from None
        if isinstance(error, FileNotFoundError) or "404 Not Found" in str(error):
            raise InputError(f"The source {source} does not exist.") from None
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def _list_folder(root: str, prefix: str, folder: str) -> tuple[list[Key], Iterable[str]]:
    """Every key under the folder or, if its first page shows large folders, its own and those."""
    pages = iter(bucket(root).list(folder, chunk_size=PAGE))
    first = next(pages, ())
    children = {path.partition("/")[0] for path, _, _ in _keys(first, folder)}
    if len(first) == PAGE and len(children) * LARGE_FOLDER <= PAGE:
        level = bucket(root).list_with_delimiter(folder)
        # A key that begins with a slash makes the root its own folder.
        if folder not in level["common_prefixes"]:
            return _keys(level["objects"], prefix), level["common_prefixes"]
    return _keys(chain(first, chain.from_iterable(pages)), prefix), []


def _keys(entries: Iterable["ObjectMeta"], prefix: str) -> list[Key]:
    return [
        (
            entry["path"].removeprefix(prefix).removeprefix("/"),
            entry["size"],
            entry["e_tag"] or entry["last_modified"].isoformat(),
        )
        for entry in entries
    ]
