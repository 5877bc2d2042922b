"""Files with over eight bits to a sample.

Pillow keeps only the high byte of a colour sample, which turns 12-bit data black, and misreads
or refuses many signed and floating-point TIFF files. OpenCV reads those.
"""

import io
from collections.abc import Mapping
from typing import Any

import numpy as np
from PIL import Image, ImageOps, TiffImagePlugin, TiffTags
from PIL.ExifTags import Base as Tag

from vladdask.arrays import Array
from vladdask.errors import UnreadableImageError
from vladdask.images.depth import from_samples

WHITE_IS_ZERO, BLACK_IS_ZERO, RGB, CMYK = 0, 1, 2, 5
COLOUR_CHANNELS = {WHITE_IS_ZERO: 1, BLACK_IS_ZERO: 1, RGB: 3, CMYK: 4}
UNSPECIFIED_SAMPLE, ASSOCIATED_ALPHA, PLAIN_ALPHA = 0, 1, 2
PLANAR = 2
HORIZONTAL_DIFFERENCES = 2


def narrow_grey(image: Image.Image) -> Image.Image:
    """An image of Pillow's modes I, I;16 or F, in eight bits."""
    samples = np.asarray(image)
    grey = from_samples(samples)
    if "transparency" in image.info:
        grey.paste(255, mask=Image.fromarray(samples == image.info["transparency"]))
    return grey


def narrow_file(data: bytes) -> Image.Image:
    """The first picture of a file, in eight bits."""
    return from_samples(_samples(data))


def narrow_tiff(data: bytes, tags: Mapping[int, Any]) -> Image.Image:
    """The first page of a TIFF file, in eight bits."""
    space, channels = tags.get(Tag.PhotometricInterpretation), tags.get(Tag.SamplesPerPixel, 1)
    if space not in COLOUR_CHANNELS:
        return narrow_file(data)
    colours, planar = COLOUR_CHANNELS[space], tags.get(Tag.PlanarConfiguration) == PLANAR
    by_planes = channels > 1 and (planar or space != RGB or channels > 4)
    samples = np.atleast_3d(_by_planes(data, tags) if by_planes else _samples(data))
    extra = tags.get(Tag.ExtraSamples, (PLAIN_ALPHA,))[0]
    if space == CMYK:
        inks = from_samples(samples[..., :colours].reshape(len(samples), -1))
        image = Image.frombytes("CMYK", samples.shape[1::-1], inks.tobytes())
    else:
        kept = samples[..., : colours + (extra != UNSPECIFIED_SAMPLE)]
        image = from_samples(kept, premultiplied=extra == ASSOCIATED_ALPHA)
    if space == WHITE_IS_ZERO:
        image = Image.merge(image.mode, [ImageOps.invert(image.getchannel(0)), *image.split()[1:]])
    if by_planes:
        # Otherwise OpenCV has applied it.
        image.getexif()[Tag.Orientation] = tags.get(Tag.Orientation, 1)
    image.info["icc_profile"] = tags.get(Tag.InterColorProfile)
    return image


def tiff_tags(data: bytes) -> Mapping[int, Any]:
    """The tags of a TIFF file's first page."""
    tags = TiffImagePlugin.ImageFileDirectory_v2(data[: 16 if data[2] == 43 else 8])
    stream = io.BytesIO(data)
    stream.seek(tags.next or 0)
    tags.load(stream)
    return tags


def _by_planes(data: bytes, tags: Mapping[int, Any]) -> Array:
    """OpenCV is sound only on grey and interleaved RGB, so it is shown all else as grey."""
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
