"""Colour as a viewer shows it: transparency on white, and embedded profiles turned into sRGB."""

import io
from functools import lru_cache
from itertools import product
from typing import TYPE_CHECKING

from PIL import Image

if TYPE_CHECKING:
    from PIL.ImageCms import ImageCmsTransform

GREY_MODES = ("1", "L", "LA", "La")


def base_mode(image: Image.Image) -> str:
    """L, RGB or CMYK: the space that the image's colours and its profile are in."""
    return "L" if image.mode in GREY_MODES else "CMYK" if image.mode == "CMYK" else "RGB"


def flatten(image: Image.Image, mode: str) -> Image.Image:
    """The image in `mode`, on white where it is transparent."""
    if image.mode in ("LAB", "HSV"):
        image = image.convert("RGB")
    if image.mode == "La":
        image = image.convert("LA")
    if not image.has_transparency_data:
        return image if image.mode == mode else image.convert(mode)
    layer = image if image.mode == "RGBA" else image.convert("RGBA")
    page = Image.new("RGB", image.size, "white")
    page.paste(layer, mask=layer)
    return page if mode == "RGB" else page.convert(mode)


def to_srgb(image: Image.Image) -> "ImageCmsTransform | None":
    """The transform that the image's profile calls for, if it would change anything."""
    profile = image.info.get("icc_profile")
    if not isinstance(profile, bytes) or image.mode == "LAB":
        return None
    return _transform(profile, base_mode(image))


@lru_cache(maxsize=16)
def _transform(profile: bytes, mode: str) -> "ImageCmsTransform | None":
    from PIL import ImageCms

    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        transform = ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
    except (OSError, ImageCms.PyCMSError):
        # Viewers ignore a profile that is damaged, or is for another colour space.
        return None
    # Most profiles are one of sRGB's many spellings, and a JPEG without one decodes faster.
    colours = list(product(range(0, 256, 51), repeat=Image.getmodebands(mode)))
    chart = Image.frombytes(mode, (len(colours), 1), b"".join(map(bytes, colours)))
    pairs = zip(transform.apply(chart).tobytes(), chart.convert("RGB").tobytes(), strict=True)
    return transform if max(abs(shown - plain) for shown, plain in pairs) > 3 else None
