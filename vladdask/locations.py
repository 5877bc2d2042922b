"""Where sources and stores live: a local path or an object-store URL."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import quote, urlsplit

from vladdask.errors import InputError, TransientError

if TYPE_CHECKING:
    from obstore.store import ObjectStore

SCHEMES = ("s3", "gs", "az")
CONCURRENT_REQUESTS = 32


def is_url(location: str) -> bool:
    return "://" in location


def resolve(location: str | os.PathLike[str]) -> str:
    """The absolute form of a location, which means the same on every worker."""
    text = os.fspath(location).removeprefix("file://")
    if not is_url(text):
        return os.path.abspath(os.path.expanduser(text))
    parts = urlsplit(text)
    # Locations are logged and recorded, so this message must not repeat the URL.
    if "@" in parts.netloc or ":" in parts.netloc or "=" in parts.query:
        raise InputError("A URL may not hold credentials or a port. Set them in the environment.")
    if parts.scheme not in SCHEMES:
        raise InputError(f"Cannot read {parts.scheme}:// URLs. Use {', '.join(SCHEMES)} or a path.")
    return text.rstrip("/")


def join(location: str, path: str) -> str:
    """The location of a file, from that of its source and its relative path."""
    return f"{location}/{path}" if is_url(location) else os.path.join(location, path)


@cache
def bucket(url: str) -> "ObjectStore":
    """A client for the keys under `url`, with the credentials of this process's environment."""
    from obstore.store import from_url

    endpoint = os.environ.get("AWS_ENDPOINT_URL", "")
    return from_url(
        quote(url, safe=":/"),
        client_options={"allow_http": endpoint.startswith("http://")},
        retry_config={"max_retries": 6, "retry_timeout": timedelta(minutes=2)},
    )


@contextmanager
def reaching(url: str) -> Iterator[None]:
    """Turn an object store's failures into ours. A missing key stays `FileNotFoundError`."""
    from obstore import exceptions

    try:
        yield
    except (exceptions.PermissionDeniedError, exceptions.UnauthenticatedError):
        raise InputError(f"Access to {url} was denied. Check the credentials.") from None
    except exceptions.BaseError as error:
        # The response body, which follows, can quote the access key.
        cause = str(error).splitlines()[0].partition("<")[0].strip(": ")
        raise TransientError(f"Cannot reach {url}: {cause}") from None
