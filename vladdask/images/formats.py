"""Opening a file by its content, as one of the raster formats listed here and no other."""

import io
import re
from importlib import import_module

from PIL import Image, UnidentifiedImageError

from vladdask.errors import UnreadableImageError

# Pillow's name for each format, its plugin, and how its files begin.
FORMATS = {
    "JPEG": ("Jpeg", rb"\xff\xd8\xff"),
    "PNG": ("Png", rb"\x89PNG"),
    "WEBP": ("WebP", rb"RIFF....WEBP"),
    "GIF": ("Gif", rb"GIF8"),
    "TIFF": ("Tiff", rb"II[*+]\0|MM\0[*+]"),
    "BMP": ("Bmp", rb"BM"),
    "PPM": ("Ppm", rb"P[1-6]\s"),
    "JPEG2000": ("Jpeg2K", rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51"),
    "AVIF": ("Avif", rb"....ftyp(avi[fs]|m[is]f1.{4,24}avi[fs])"),
    "HEIF": (None, rb"....ftyp(he[iv][cxms]|m[is]f1)"),
}
CODESTREAM = b"\xff\x4f\xff\x51"
# TIFF tags, named here so that a JPEG does not wait for Pillow's tables of them.
WIDTH, HEIGHT, BITS_PER_SAMPLE, SAMPLES = 256, 257, 258, 277
PHOTOMETRIC, PLANAR_CONFIGURATION, SAMPLE_FORMAT = 262, 284, 339


def open_image(data: bytes, max_pixels: int) -> Image.Image:
    """The file's first picture. Where Pillow is to decode it, its pixels are not yet loaded."""
    name = _identify(data)
    try:
        image = Image.open(io.BytesIO(data), formats=[name])
    except UnidentifiedImageError:
        if name != "TIFF":
            raise UnreadableImageError(f"a damaged or truncated {name} file") from None
        return _open_deep_tiff(data, max_pixels)
    check_size(*image.size, max_pixels)
    if name == "TIFF" and not _is_plain_tiff(image, data):
        return _open_deep_tiff(data, max_pixels)
    if image.mode in ("RGB", "RGBA") and _is_deep(image, data):
        return _open_deep(image, data)
    if name == "PNG" and image.mode == "L" and "transparency" in image.info:
        # Pillow widens 2- and 4-bit greys, but not the one that is marked transparent.
        image.info["transparency"] *= 255 // (2 ** data[24] - 1)
    return image


def check_size(width: int, height: int, max_pixels: int) -> None:
    if width * height > max_pixels:
        raise UnreadableImageError(
            f"{width:,} x {height:,} pixels is past the limit of {max_pixels:,} (max_pixels)"
        )
    if not width or not height:
        raise UnreadableImageError("a picture with no pixels")


def _identify(data: bytes) -> str:
    for name, (plugin, signature) in FORMATS.items():
        if re.match(signature, data, re.DOTALL):
            if plugin:
                import_module(f"PIL.{plugin}ImagePlugin")
            elif name not in Image.OPEN:
                import_module("pillow_heif").register_heif_opener()
            return name
    if not data:
        raise UnreadableImageError("an empty file")
    if re.search(rb"<(!doctype html|html|head|body)", data[:512], re.IGNORECASE):
        raise UnreadableImageError("an HTML page, not an image")
    if data.startswith(b"version https://git-lfs"):
        raise UnreadableImageError("a Git LFS pointer, not an image: run `git lfs pull`")
    raise UnreadableImageError("not an image in a supported format")


def _is_deep(image: Image.Image, data: bytes) -> bool:
    """Whether the header gives more than eight bits to a sample."""
    match image.format:
        case "PNG":
            return data[24] > 8
        case "JPEG2000":
            return data[data.index(CODESTREAM) + 42] & 0x7F >= 8
        case "PPM":
            arguments = getattr(image, "tile", [])[0].args
            return isinstance(arguments, tuple) and arguments[-1] > 255
    return False


def _is_plain_tiff(image: Image.Image, data: bytes) -> bool:
    """Whether Pillow reads all that this TIFF holds."""
    tags = getattr(image, "tag_v2", {})
    if image.mode in ("P", "PA", "LAB", "YCbCr"):
        return True
    if image.mode.startswith("I;16") or (image.mode == "F" and data.startswith(b"II")):
        return bool(tags.get(PHOTOMETRIC) != 0)
    narrow = max(tags.get(BITS_PER_SAMPLE, (1,))) <= 8 and tags.get(SAMPLE_FORMAT, (1,))[0] == 1
    return narrow and not (image.mode == "LA" and tags.get(PLANAR_CONFIGURATION) == 2)


def _open_deep(header: Image.Image, data: bytes) -> Image.Image:
    from vladdask.images.deep_files import narrow_file

    image = narrow_file(data)
    image.info = {key: header.info[key] for key in ("icc_profile", "exif") if key in header.info}
    return image


def _open_deep_tiff(data: bytes, max_pixels: int) -> Image.Image:
    from vladdask.images.deep_files import narrow_tiff, tiff_tags

    tags = tiff_tags(data)
    if WIDTH not in tags or HEIGHT not in tags:
        raise UnreadableImageError("a damaged or truncated TIFF file")
    check_size(tags[WIDTH], tags[HEIGHT], max_pixels)
    # Bands past the fourth take memory like further pixels.
    check_size(tags[WIDTH] * -(-tags.get(SAMPLES, 1) // 4), tags[HEIGHT], max_pixels)
    return narrow_tiff(data, tags)
