"""Opening a file by its content, as one of the raster formats listed here and no other."""

import io
import re
from importlib import import_module

from PIL import Image

from vladdask.errors import UnreadableImageError

# Pillow's name for each format, its plugin, and how its files begin.
FORMATS = {
    "JPEG": ("Jpeg", rb"\xff\xd8\xff"),
    "PNG": ("Png", rb"\x89PNG"),
    "WEBP": ("WebP", rb"RIFF....WEBP"),
    "GIF": ("Gif", rb"GIF8"),
    "TIFF": ("Tiff", rb"II[*+]\0|MM\0[*+]"),
    "BMP": ("Bmp", rb"BM"),
    "PPM": ("Ppm", rb"P[1-6f]\s"),
    "JPEG2000": ("Jpeg2K", rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51"),
    "AVIF": ("Avif", rb"....ftyp(avi[fs]|m[is]f1.{4,24}avi[fs])"),
    "HEIF": (None, rb"....ftyp(he[iv][cxms]|m[is]f1)"),
}
CODESTREAM = b"\xff\x4f\xff\x51"


def open_image(data: bytes, max_pixels: int) -> Image.Image:
    """The file's first picture. Where Pillow is to decode it, its pixels are not yet loaded."""
    name = _identify(data)
    try:
        image = Image.open(io.BytesIO(data), formats=[name])
    except Image.UnidentifiedImageError:
        if name != "TIFF":
            raise UnreadableImageError(f"a damaged or truncated {name} file") from None
        return _open_unusual_tiff(data, max_pixels)
    check_size(*image.size, max_pixels)
    if name == "JPEG":
        return image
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
        case "TIFF":
            return bool(max(getattr(image, "tag_v2", {}).get(258, (8,))) > 8)
        case "JPEG2000":
            return data[data.index(CODESTREAM) + 42] & 0x7F >= 8
        case "PPM":
            arguments = getattr(image, "tile", [])[0].args
            return isinstance(arguments, tuple) and arguments[-1] > 255
    return False


def _open_deep(header: Image.Image, data: bytes) -> Image.Image:
    from vladdask.images.deep_files import narrow_colour

    image = narrow_colour(data, getattr(header, "tag_v2", {}))
    image.info = {key: header.info[key] for key in ("icc_profile", "exif") if key in header.info}
    return image


def _open_unusual_tiff(data: bytes, max_pixels: int) -> Image.Image:
    from vladdask.images.deep_files import narrow_colour, tiff_tags

    tags = tiff_tags(data)
    if 256 not in tags or 257 not in tags:
        raise UnreadableImageError("a damaged or truncated TIFF file")
    check_size(tags[256], tags[257], max_pixels)
    return narrow_colour(data, tags)
