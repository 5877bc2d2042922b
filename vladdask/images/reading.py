"""The bytes of one image, from a folder or a bucket."""

import os
import stat
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

from vladdask.config.operation import Limits
from vladdask.errors import InputError, UnreadableImageError
from vladdask.images.names import bucket_and_key, on_disk
from vladdask.locations import bucket, is_url, reaching

# Enough to hide most of a request's latency, with few files in memory.
AHEAD = 8


def read_ahead(source: str, paths: Iterable[str], limits: Limits) -> Iterator[Callable[[], bytes]]:
    """For each path, a call that acts as `read_image`. A bucket is asked for the next few early."""
    reads = (partial(read_image, source, path, limits) for path in paths)
    if not is_url(source):
        yield from reads
        return
    asked: deque[Future[bytes]] = deque()
    with ThreadPoolExecutor(AHEAD) as pool:
        for read in reads:
            asked.append(pool.submit(read))
            if len(asked) == AHEAD:
                yield asked.popleft().result
        while asked:
            yield asked.popleft().result


def read_image(source: str, path: str, limits: Limits) -> bytes:
    """The file at `path` in the source. A store that cannot be reached is a `TransientError`."""
    return read_location(f"{source}/{path}", limits)


def read_location(location: str, limits: Limits) -> bytes:
    """The file at a full path or URL, or `UnreadableImageError`."""
    try:
        if is_url(location):
            return _read_object(location, limits)
        return _read_file(on_disk(location), limits)
    except FileNotFoundError:
        reason = "a broken link" if os.path.islink(on_disk(location)) else "no such file"
        raise UnreadableImageError(reason, transient=True) from None
    except OSError as error:
        reason = (error.strerror or str(error)).lower()
        raise UnreadableImageError(f"cannot be read: {reason}", transient=True) from None


def _read_file(path: str, limits: Limits) -> bytes:
    status = os.stat(path)
    if stat.S_ISDIR(status.st_mode):
        raise UnreadableImageError("a folder whose images were not listed", transient=True)
    if not stat.S_ISREG(status.st_mode):
        raise UnreadableImageError("not a regular file")
    _check_length(status.st_size, limits)
    with open(path, "rb", buffering=0) as file:
        return file.readall()


def _read_object(url: str, limits: Limits) -> bytes:
    root, key = bucket_and_key(url)
    try:
        with reaching(url):
            response = bucket(root).get(key)
            _check_length(response.meta["size"], limits)
            return bytes(response.bytes())
    except UnreadableImageError:
        raise
    except InputError:
        raise UnreadableImageError("access was denied", transient=True) from None


def _check_length(size: int, limits: Limits) -> None:
    if size > limits.max_file_bytes:
        raise UnreadableImageError(
            f"{size:,} bytes is past the limit of {limits.max_file_bytes:,} (max_file_bytes)"
        )
