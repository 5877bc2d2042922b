"""From the images that a user asks about to their codes."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from PIL import Image

from vladdask.arrays import Array
from vladdask.config import Settings
from vladdask.encoding.coder import Coder
from vladdask.errors import InputError, UnreadableImageError
from vladdask.features.extractor import Extractor, make_extractor
from vladdask.images.decode import decode
from vladdask.images.isolation import decode_isolated
from vladdask.images.listing import list_images
from vladdask.images.names import as_text
from vladdask.images.reading import read_location
from vladdask.locations import is_url, resolve
from vladdask.store.files import open_files

NO_FEATURES = "no features: the picture is flat, or smaller than one patch"


class Query(NamedTuple):
    name: str
    image: str | Image.Image | Array


One: TypeAlias = str | os.PathLike[str] | Image.Image | Array
Images: TypeAlias = One | Iterable[One | Query]


class Coded(NamedTuple):
    """`record` names the image and, if there is no `code`, says why."""

    record: dict[str, Any]
    code: Array | None


def _is_file(location: str) -> bool:
    if not is_url(location):
        return os.path.isfile(location)
    parent, _, key = location.rpartition("/")
    return is_url(parent) and open_files(parent).exists(key)


def locate(given: str | os.PathLike[str]) -> list[Query]:
    """The file given, under the name given, or every image in the folder given."""
    location = resolve(given)
    if _is_file(location):
        return [Query(as_text(os.fspath(given)), location)]
    if not is_url(location) and not os.path.isdir(location):
        raise InputError(f"There is no image or folder {as_text(os.fspath(given))}.")
    return [Query(found, found) for found in list_images(location)]


def expand(images: Images) -> list[Query]:
    """One query for each image. A 4-D array is a stack of images."""
    is_picture = isinstance(images, np.ndarray) and images.ndim != 4 and images.dtype.kind in "biuf"
    single = is_picture or isinstance(images, str | os.PathLike | Image.Image)
    given: Iterable[Any] = images if isinstance(images, Iterable) and not single else [images]
    queries = []
    for image in given:
        if isinstance(image, Query):
            queries.append(image)
        elif isinstance(image, str | os.PathLike):
            queries += locate(image)
        elif isinstance(image, Image.Image | np.ndarray):
            queries.append(Query(f"<image {len(queries)}>", image))
        else:
            raise InputError(f"Give a path, a PIL image or an array, not {type(image).__name__}.")
    return queries


class QueryCoder:
    """Decodes, describes and encodes exactly as the run that made the release did."""

    def __init__(
        self,
        settings: Settings,
        weights: dict[str, str] | None,
        vocabulary: dict[str, Array] | None,
    ) -> None:
        self._settings, self._weights, self._vocabulary = settings, weights, vocabulary

    @cached_property
    def _tools(self) -> tuple[Extractor, Coder]:
        return make_extractor(self._settings, self._weights), Coder(
            self._settings, self._vocabulary
        )

    def code(self, queries: Iterable[Query]) -> Iterator[Coded]:
        extractor, coder = self._tools
        # The extractor reads ahead, so records wait here, in order, for their features.
        waiting: deque[dict[str, Any]] = deque()

        def pictures() -> Iterator[Array]:
            for name, image in queries:
                try:
                    if isinstance(image, str):
                        data = read_location(image, self._settings)
                        picture = decode_isolated(data, extractor.frame, self._settings)
                    else:
                        picture = decode(image, extractor.frame, self._settings)
                except UnreadableImageError as error:
                    waiting.append({"image": name, "error": error.reason})
                else:
                    waiting.append({"image": name})
                    yield picture

        for features in extractor.describe(pictures()):
            while "error" in (record := waiting.popleft()):
                yield Coded(record, None)
            code = coder.code(features)
            yield Coded(record, code) if code.any() else Coded(record | {"note": NO_FEATURES}, None)
        yield from (Coded(record, None) for record in waiting)
