"""From a file or a Pillow image to the upright picture that a frame asks for.

The decoder's child process runs this, so the usual formats need Pillow alone.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from PIL import Image

from vladdask.errors import UnreadableImageError
from vladdask.images.colour import base_mode, flatten, to_srgb
from vladdask.images.formats import check_size, open_image
from vladdask.images.frame import Frame

ORIENTATION = 0x0112
UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
# Averaging whole blocks is cheap but aliases, so it stops at this multiple of the final size.
REDUCING_GAP = 2
BAND_PIXELS = 1 << 21

Box = tuple[float, float, float, float]


def render(source: bytes | Image.Image, frame: Frame, max_pixels: int) -> Image.Image:
    """The picture in mode L or RGB. A caller's image is loaded but otherwise left as it is."""
    with _explained():
        if isinstance(source, Image.Image):
            check_size(*source.size, max_pixels)
            return _render(source, frame, draft=False)
        image = open_image(source, max_pixels)
        return _render(image, frame, draft=image.format in ("JPEG", "MPO"))


def _render(image: Image.Image, frame: Frame, *, draft: bool) -> Image.Image:
    if not draft:
        # Loading turns a TIFF upright, and finds the EXIF block at the end of a PNG.
        image.load()
    orientation = _orientation(image)
    size = frame.size(*image.size[::-1])[::-1] if orientation > 4 else frame.size(*image.size)
    if image.mode.startswith(("I", "F")):
        from vladdask.images.deep_files import narrow_grey

        image = narrow_grey(image)
    transform = to_srgb(image)
    wanted = "RGB" if frame.colour else "L"
    mode = base_mode(image) if transform or base_mode(image) == "L" else wanted
    box: Box = (0, 0, *image.size)
    if draft and (drafted := image.draft(mode, size)):
        box = drafted[1]
    image = _resize(image, mode, box, size)
    if transform:
        image = transform.apply(image)
    if image.mode != wanted:
        image = image.convert(wanted)
    return image.transpose(UPRIGHT[orientation]) if orientation in UPRIGHT else image


def _orientation(image: Image.Image) -> int:
    try:
        orientation = image.getexif().get(ORIENTATION)
    except Exception:
        # Damaged metadata does not stop a viewer.
        return 1
    return int(orientation) if orientation in UPRIGHT else 1


def _resize(image: Image.Image, mode: str, box: Box, size: tuple[int, int]) -> Image.Image:
    across = max(1, image.width // (size[0] * REDUCING_GAP))
    down = max(1, image.height // (size[1] * REDUCING_GAP))
    if across > 1 or down > 1:
        image = _reduce(image, mode, across, down)
        box = (0, 0, box[2] / across, box[3] / down)
    else:
        image = flatten(image, mode)
    if image.size == size == box[2:]:
        image.load()
        return image
    return image.resize(size, Image.Resampling.BICUBIC, box)


def _reduce(image: Image.Image, mode: str, across: int, down: int) -> Image.Image:
    """Flatten and shrink band by band, so that a huge picture is never copied whole."""
    reduced = Image.new(mode, (-(-image.width // across), -(-image.height // down)))
    rows = max(1, BAND_PIXELS // (image.width * down)) * down
    for top in range(0, image.height, rows):
        band = image.crop((0, top, image.width, min(top + rows, image.height)))
        reduced.paste(flatten(band, mode).reduce((across, down)), (0, top // down))
    return reduced


@contextmanager
def _explained() -> Iterator[None]:
    """Decoders report a bad file by almost any exception."""
    try:
        yield
    except (UnreadableImageError, ImportError):
        raise
    except MemoryError:
        raise UnreadableImageError("not enough memory to decode it", transient=True) from None
    except Image.DecompressionBombError as error:
        raise UnreadableImageError(str(error)) from None
    except Exception as error:
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise UnreadableImageError(f"damaged or truncated: {cause}") from None
