"""Small JPEGs to embed in a page."""

import base64
import io

from PIL import Image

from vladdask.config.operation import Limits
from vladdask.errors import UnreadableImageError
from vladdask.images.frame import Frame
from vladdask.images.isolation import decode_isolated
from vladdask.images.reading import read_location
from vladdask.store.layout import content_hash

FRAME = Frame(colour=True, max_height=144, max_area=144 * 160)
MAX_BYTES = 6000
MAX_SECONDS = 10


def thumbnail(location: str, limits: Limits, content: str | None = None) -> bytes | None:
    """None if the file cannot be read, or no longer has this `content` hash.

    A bucket that cannot be reached is a `TransientError`, after which more tries only cost time.
    """
    brief = limits.model_copy(update={"image_timeout": min(limits.image_timeout, MAX_SECONDS)})
    try:
        data = read_location(location, limits)
        if content and content_hash(data) != content:
            return None
        picture = Image.fromarray(decode_isolated(data, FRAME, brief))
    except UnreadableImageError:
        return None
    picture.thumbnail((512, 512))
    for quality in (75, 45, 20, 5):
        stream = io.BytesIO()
        picture.save(stream, "JPEG", quality=quality, optimize=True)
        if stream.tell() <= MAX_BYTES:
            return stream.getvalue()
    return None


def data_url(jpeg: bytes) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()
