"""Files with over eight bits to a sample.

Pillow keeps only the high byte of a colour sample, which turns 12-bit data black, and opens no
floating-point colour TIFF. OpenCV reads those.
"""

import io
from collections.abc import Mapping
from typing import Any

import numpy as np
from PIL import Image, TiffImagePlugin

from vladdask.arrays import Array
from vladdask.errors import UnreadableImageError
from vladdask.images.depth import from_samples

WHITE_IS_ZERO = 0
ASSOCIATED_ALPHA = (1,)
UNSPECIFIED_SAMPLE = (0,)


def narrow_grey(image: Image.Image) -> Image.Image:
    """An image of Pillow's modes I, I;16 or F, in eight bits."""
    samples = np.asarray(image)
    tags = getattr(image, "tag_v2", {})
    if image.mode == "I" and tags and tags.get(TiffImagePlugin.SAMPLEFORMAT, (1,)) == (1,):
        samples = samples.view(np.uint32)
    grey = from_samples(samples)
    if tags.get(TiffImagePlugin.PHOTOMETRIC_INTERPRETATION) == WHITE_IS_ZERO:
        grey = grey.point(range(255, -1, -1))
    if "transparency" in image.info:
        grey.paste(255, mask=Image.fromarray(samples == image.info["transparency"]))
    return grey


def narrow_colour(data: bytes, tags: Mapping[int, Any]) -> Image.Image:
    """The first picture of a file, in eight bits. `tags` are its TIFF tags, if it has any."""
    samples = _samples(data)
    extra = tags.get(TiffImagePlugin.EXTRASAMPLES)
    if samples.ndim == 3 and extra == UNSPECIFIED_SAMPLE:
        samples = samples[..., :3]
    return from_samples(samples, premultiplied=extra == ASSOCIATED_ALPHA)


def tiff_tags(data: bytes) -> Mapping[int, Any]:
    """The tags of a TIFF file's first page."""
    tags = TiffImagePlugin.ImageFileDirectory_v2(data[: 16 if data[2] == 43 else 8])
    stream = io.BytesIO(data)
    stream.seek(tags.next or 0)
    tags.load(stream)
    return tags


def _samples(data: bytes) -> Array:
    import cv2

    samples = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if samples is None:
        raise UnreadableImageError("damaged, truncated, or in a layout that cannot be read")
    if samples.ndim == 3 and samples.shape[2] >= 3:
        samples[..., [0, 2]] = samples[..., [2, 0]]
    return samples
