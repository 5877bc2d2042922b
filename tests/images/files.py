"""Pictures, and files of them in layouts that Pillow does not write."""

import io
import struct
import zlib

import numpy as np
from PIL import Image


def scene(width=96, height=64, seed=0):
    """A smooth colour picture with no symmetry, as uint8 RGB."""
    coarse = np.random.default_rng(seed).integers(0, 256, (5, 7, 3), dtype=np.uint8)
    return np.array(Image.fromarray(coarse).resize((width, height), Image.Resampling.BICUBIC))


def saved(picture, format="PNG", **options):
    image = Image.fromarray(picture) if isinstance(picture, np.ndarray) else picture
    stream = io.BytesIO()
    image.save(stream, format, **options)
    return stream.getvalue()


def difference(first, second):
    assert first.shape == second.shape
    return np.abs(first.astype(float) - second).mean()


def png(width, height, depth, colour_type, rows, *chunks):
    def chunk(kind, body):
        return (
            struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        )

    packer = zlib.compressobj(1)
    pixels = b"".join(packer.compress(b"\0" + row) for row in rows) + packer.flush()
    header = struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, 0)
    parts = [(b"IHDR", header), *chunks, (b"IDAT", pixels), (b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunk(*part) for part in parts)


def png16(samples, *chunks):
    height, width, channels = np.atleast_3d(samples).shape
    rows = [row.astype(">u2").tobytes() for row in samples]
    return png(width, height, 16, {1: 0, 2: 4, 3: 2, 4: 6}[channels], rows, *chunks)


def tiff(samples, order="<", planar=False, pack=bytes, **more):
    """A TIFF of any sample type. `more` gives tags as t274=[6]."""
    samples = np.atleast_3d(samples)
    height, width, channels = samples.shape
    samples = samples.astype(samples.dtype.newbyteorder(order))
    strips = [samples[..., c].tobytes() for c in range(channels)] if planar else [samples.tobytes()]
    strips = [pack(strip) for strip in strips]
    tags = {
        256: [width],
        257: [height],
        258: [samples.itemsize * 8] * channels,
        259: [1],
        262: [2 if channels >= 3 else 1],
        273: [8 + index * len(strips[0]) for index in range(len(strips))],
        277: [channels],
        278: [height],
        279: [len(strip) for strip in strips],
        284: [2 if planar else 1],
        339: [{"u": 1, "i": 2, "f": 3}[samples.dtype.kind]] * channels,
    } | {int(name[1:]): values for name, values in more.items()}
    body, entries = b"".join(strips), b""
    for tag, values in sorted(tags.items()):
        kind, letter = (4, "I") if tag in (273, 279) else (3, "H")
        packed = struct.pack(f"{order}{len(values)}{letter}", *values)
        if len(packed) > 4:
            body, packed = body + packed, struct.pack(f"{order}I", 8 + len(body))
        entries += struct.pack(f"{order}HHI", tag, kind, len(values)) + packed.ljust(4, b"\0")
    magic = b"II*\0" if order == "<" else b"MM\0*"
    directory = struct.pack(f"{order}H", len(tags)) + entries + bytes(4)
    return magic + struct.pack(f"{order}I", 8 + len(body)) + body + directory


def touch(root, *paths):
    """Empty files: listing never looks inside one."""
    for path in paths:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).touch()
    return str(root)
