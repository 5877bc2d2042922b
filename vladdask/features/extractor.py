"""What dense SIFT and the backbones have in common."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, Protocol

from vladdask.arrays import Array
from vladdask.config import Settings
from vladdask.images.frame import Frame


class Features(NamedTuple):
    """One image's descriptors, (n, width), and their centres, (n, 2) float32.

    A centre is (x, y), as fractions of the picture's width and height.
    """

    descriptors: Array
    positions: Array


class Extractor(Protocol):
    """Describes pictures that were decoded to its `frame`, in order, one `Features` for each."""

    @property
    def frame(self) -> Frame: ...

    @property
    def width(self) -> int: ...

    def describe(self, pictures: Iterable[Array]) -> Iterator[Features]: ...


def make_extractor(settings: Settings, weights: dict[str, str] | None) -> Extractor:
    """The extractor of `settings`. A backbone refuses any weights but the recorded `weights`."""
    if weights is None:
        from vladdask.features.sift import SiftExtractor

        return SiftExtractor(settings)
    from vladdask.features.deep import DeepExtractor

    return DeepExtractor(settings, weights)
