"""Files with over eight bits to a sample.

Pillow keeps only the high byte of a colour sample, which turns 12-bit data black, and opens no
floating-point colour TIFF. OpenCV reads those.
"""

import io
from collections.abc import Mapping
from typing import Any

import numpy as np
from PIL import Image, TiffImagePlugin, TiffTags
from PIL.ExifTags import Base as Tag

from vladdask.arrays import Array
from vladdask.errors import UnreadableImageError
from vladdask.images.depth import from_samples

WHITE_IS_ZERO = 0
ASSOCIATED_ALPHA = (1,)
UNSPECIFIED_SAMPLE = (0,)
PLANAR = 2
HORIZONTAL_DIFFERENCES = 2


def narrow_grey(image: Image.Image) -> Image.Image:
    """An image of Pillow's modes I, I;16 or F, in eight bits."""
    samples = np.asarray(image)
    tags = getattr(image, "tag_v2", {})
    if image.mode == "I" and tags and tags.get(Tag.SampleFormat, (1,)) == (1,):
        samples = samples.view(np.uint32)
    grey = from_samples(samples)
    if tags.get(Tag.PhotometricInterpretation) == WHITE_IS_ZERO:
        grey = grey.point(range(255, -1, -1))
    if "transparency" in image.info:
        grey.paste(255, mask=Image.fromarray(samples == image.info["transparency"]))
    return grey


def narrow_colour(data: bytes, tags: Mapping[int, Any]) -> Image.Image:
    """The first picture of a file, in eight bits. `tags` are its TIFF tags, if it has any."""
    channels = tags.get(Tag.SamplesPerPixel, 1)
    by_planes = channels == 2 or (channels > 2 and tags.get(Tag.PlanarConfiguration) == PLANAR)
    samples = _by_planes(data, tags) if by_planes else _samples(data)
    extra = tags.get(Tag.ExtraSamples)
    if samples.ndim == 3 and extra == UNSPECIFIED_SAMPLE:
        samples = samples[..., : 3 if channels > 2 else 1]
    image = from_samples(samples, premultiplied=extra == ASSOCIATED_ALPHA)
    if by_planes:
        # Otherwise OpenCV has applied it.
        image.getexif()[Tag.Orientation] = tags.get(Tag.Orientation, 1)
    return image


def tiff_tags(data: bytes) -> Mapping[int, Any]:
    """The tags of a TIFF file's first page."""
    tags = TiffImagePlugin.ImageFileDirectory_v2(data[: 16 if data[2] == 43 else 8])
    stream = io.BytesIO(data)
    stream.seek(tags.next or 0)
    tags.load(stream)
    return tags


def _by_planes(data: bytes, tags: Mapping[int, Any]) -> Array:
    """OpenCV misreads planar TIFF and drops the alpha of grey, so it is shown plain grey."""
    channels = tags[Tag.SamplesPerPixel]
    if tags.get(Tag.PlanarConfiguration) == PLANAR:
        return np.dstack([_grey(data, tags, index, channels, 1) for index in range(channels)])
    samples = _grey(data, tags, 0, 1, channels).reshape(tags[Tag.ImageLength], -1, channels)
    predictor = tags.get(Tag.Predictor, 1)
    if predictor > HORIZONTAL_DIFFERENCES:
        raise UnreadableImageError("a TIFF file in a layout that cannot be read")
    if predictor == HORIZONTAL_DIFFERENCES:
        run = tags.get(Tag.TileWidth, samples.shape[1])
        for part in np.split(samples, range(run, samples.shape[1], run), axis=1):
            np.cumsum(part, axis=1, dtype=part.dtype, out=part)
    return samples


def _grey(data: bytes, tags: Mapping[int, Any], plane: int, planes: int, per_pixel: int) -> Array:
    """One plane, under a new header that calls each of a pixel's samples a grey pixel."""
    header = TiffImagePlugin.ImageFileDirectory_v2(prefix=data[:2])
    for tag in (Tag.ImageLength, Tag.Compression, Tag.RowsPerStrip, Tag.TileLength):
        if tag in tags:
            header[tag] = tags[tag]
    for tag in (Tag.ImageWidth, Tag.TileWidth):
        if tag in tags:
            header[tag] = tags[tag] * per_pixel
    header[Tag.PhotometricInterpretation] = 1
    header[Tag.BitsPerSample] = tags[Tag.BitsPerSample][0]
    header[Tag.SampleFormat] = tags.get(Tag.SampleFormat, (1,))[0]
    header[Tag.Predictor] = tags.get(Tag.Predictor, 1) if per_pixel == 1 else 1
    # Pillow moves the offsets of strips past the new header, and libtiff takes them for tiles too.
    for strips, tiles in (
        (Tag.StripOffsets, Tag.TileOffsets),
        (Tag.StripByteCounts, Tag.TileByteCounts),
    ):
        values = tags.get(tiles) or tags[strips]
        count = len(values) // planes
        header.tagtype[strips] = TiffTags.LONG
        header[strips] = values[plane * count : (plane + 1) * count]
    stream = io.BytesIO()
    header.save(stream)
    return _samples(stream.getvalue() + data)


def _samples(data: bytes) -> Array:
    import cv2

    samples = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if samples is None:
        raise UnreadableImageError("damaged, truncated, or in a layout that cannot be read")
    if samples.ndim == 3 and samples.shape[2] >= 3:
        samples[..., [0, 2]] = samples[..., [2, 0]]
    return samples
