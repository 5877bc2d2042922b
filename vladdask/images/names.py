"""Which names in a source may be images, and how a name is spelled to a disk or a bucket."""

import os
import re

# fmt: off
IMAGE_SUFFIXES = frozenset((
    "jpg", "jpeg", "jpe", "jfif", "jif", "pjpeg", "pjp", "mpo", "png", "apng", "webp", "avif",
    "heic", "heif", "hif", "gif", "tif", "tiff", "bmp", "jp2", "j2k", "j2c", "jpc", "jpf", "jpx",
    "pbm", "pgm", "ppm", "pnm",
))
# Their owners may expect these to be read, so a run says that they are not.
UNSUPPORTED_SUFFIXES = frozenset((
    "arw", "cr2", "cr3", "dcm", "dng", "eps", "exr", "fits", "hdr", "ico", "jxl", "nef", "orf",
    "pcx", "pfm", "psd", "raf", "rw2", "svg", "tga",
))
# fmt: on
STORE_MARKERS = frozenset(("zarr.json", ".zgroup", ".zarray"))

_SYSTEM_FOLDERS = frozenset(
    (
        "__macosx",
        "__pycache__",
        "@eadir",
        "@recycle",
        "@recently-snapshot",
        "#recycle",
        "#snapshot",
        "$recycle.bin",
        "lost+found",
        "system volume information",
    )
)
_DOCUMENT = re.compile(
    r"(read_?me|licen[cs]e|copying|copyright)\b.*|notice|notes|authors|changes|changelog|citation"
    r"|credits|todo|version|manifest|makefile|dockerfile|\w+sums|_success|icon\r|.*~"
    r"|.*\$folder\$|.*:zone\.identifier",
    re.IGNORECASE,
)
_FILE_TYPE = re.compile(r"(?!\d+$)[a-z0-9]{1,11}")
_ESCAPED_BYTE = re.compile(rb"\\x([89a-f][0-9a-f])")


def suffix(name: str) -> str:
    _, dot, ending = name.rpartition(".")
    return ending.lower() if dot else ""


def is_clutter(folder: str) -> bool:
    """Whether a folder belongs to the operating system or to a tool."""
    return folder.startswith(".") or folder.lower() in _SYSTEM_FOLDERS


def may_be_image(name: str) -> bool:
    """Whether a file is named as an image, or as no type at all, like `scan.001` or `a3f9c2`."""
    if name.startswith("."):
        return False
    ending = suffix(name)
    return ending in IMAGE_SUFFIXES or not (
        _FILE_TYPE.fullmatch(ending) or _DOCUMENT.fullmatch(name)
    )


def bucket_and_key(url: str) -> tuple[str, str]:
    """A URL's two parts. The key is taken letter for letter, with any `#`, `?` or `%` in it."""
    scheme, _, rest = url.partition("://")
    name, _, key = rest.partition("/")
    return f"{scheme}://{name}", key


def as_text(path: str) -> str:
    r"""The path with each byte that is not UTF-8 written as `\xe9`, which any output can hold."""
    if path.isascii():
        return path
    return path.encode(errors="surrogateescape").decode(errors="backslashreplace")


def on_disk(path: str) -> str:
    """The file system's name for a path that `as_text` gave."""
    if "\\x" not in path or os.path.lexists(path):
        return path
    raw = _ESCAPED_BYTE.sub(lambda byte: bytes([int(byte[1], 16)]), os.fsencode(path))
    return os.fsdecode(raw)
