"""The one way in which an image, in any form, becomes the array that an extractor reads."""

import numpy as np
from PIL import Image, ImageFile

from vladdask.arrays import Array
from vladdask.config.operation import Limits
from vladdask.errors import UnreadableImageError
from vladdask.images.depth import from_samples
from vladdask.images.formats import FORMATS
from vladdask.images.frame import Frame
from vladdask.images.picture import render


def decode(image: bytes | Image.Image | Array, frame: Frame, limits: Limits) -> Array:
    """The upright uint8 picture at the frame's size, or `UnreadableImageError`.

    This works in the calling process. Files go through `isolation.decode_isolated`.
    """
    if isinstance(image, np.ndarray):
        image = from_samples(image)
    elif isinstance(image, ImageFile.ImageFile) and (data := _unread_file(image, limits)):
        image = data
    elif not isinstance(image, bytes | Image.Image):
        raise UnreadableImageError(
            f"a {type(image).__name__} is not an image: give a path, a PIL image or a NumPy array"
        )
    return np.array(render(image, frame, limits.max_pixels))


def _unread_file(image: ImageFile.ImageFile, limits: Limits) -> bytes | None:
    """The file of an image that is only opened, which then gives exactly what its path gives."""
    untouched = image.tile and not image.decoderconfig and not image.tell()
    if image.format not in (*FORMATS, "MPO") or not untouched or not image.fp or image.fp.closed:
        return None
    image.fp.seek(0)
    return image.fp.read(limits.max_file_bytes)
