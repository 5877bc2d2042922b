"""Decoding and listing beside their peers, on one core.

    python -m benchmarks.inputs [FOLDER] [FILES]

FOLDER holds JPEG files, and defaults to ../shared/data/caltech101. FILES empty files are made for
the listing, 100,000 by default. Times are elapsed times, since decoding spans two processes: the
best of several rounds in which the contenders take turns.
"""

import io
import os
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from benchmarks.measure import CALTECH
from vladdask.config import load_settings
from vladdask.features.sift import SiftExtractor
from vladdask.images.isolation import decode_isolated
from vladdask.images.listing import list_source


def compare(task, items, ours, peers, rounds=3):
    best = dict.fromkeys([ours, *peers.values()], np.inf)
    for _ in range(rounds):
        for contender in best:
            start = time.perf_counter()
            for item in items:
                contender(item)
            best[contender] = min(best[contender], (time.perf_counter() - start) / len(items))
    for name, peer in peers.items():
        times = " | ".join(f"{1000 * best[contender]:,.2f} ms" for contender in (ours, peer))
        print(f"| {task} | {name} | {times} | {best[peer] / best[ours]:.1f}x |", flush=True)


def with_pillow(data, frame):
    image = ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert("RGB")
    return np.asarray(image.resize(frame.size(*image.size)))


def with_opencv(data, frame):
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR_RGB)
    return cv2.resize(pixels, frame.size(*pixels.shape[1::-1]), interpolation=cv2.INTER_AREA)


def mosaic(files, across):
    """A large JPEG with a photograph's detail, from small ones."""
    page = Image.new("RGB", (250 * across, 188 * across))
    for place in range(across**2):
        tile = Image.open(io.BytesIO(files[place % len(files)])).resize((250, 188))
        page.paste(tile, (place % across * 250, place // across * 188))
    page.save(stream := io.BytesIO(), "JPEG", quality=90)
    return stream.getvalue()


def race_decoding(folder):
    paths = sorted(folder.rglob("*.jpg"))
    small = [path.read_bytes() for path in paths[:: max(1, len(paths) // 400)]]
    settings = load_settings("default")
    frame = SiftExtractor(settings).frame
    ours = partial(decode_isolated, frame=frame, limits=settings)
    peers = {
        "Pillow": partial(with_pillow, frame=frame),
        "OpenCV": partial(with_opencv, frame=frame),
    }
    compare("Decode a small JPEG", small, ours, peers)
    compare("Decode 0.75 megapixels", [mosaic(small, 4)] * 30, ours, peers)
    compare("Decode 12 megapixels", [mosaic(small, 16)] * 3, ours, peers)


def with_pathlib(folder):
    return sorted((str(path), path.stat()) for path in Path(folder).rglob("*.jpg"))


def race_listing(count):
    with tempfile.TemporaryDirectory() as folder:
        for label in range(1000):
            os.mkdir(f"{folder}/{label}")
            for number in range(count // 1000):
                Path(f"{folder}/{label}/image_{number:06d}.jpg").touch()
        peers = {"`rglob` and `stat`": with_pathlib}
        compare(f"List {count:,} files", [folder], list_source, peers, rounds=2)


if __name__ == "__main__":
    cv2.setNumThreads(1)
    print("| Task | Peer | Ours | Theirs | Ratio |\n| --- | --- | --- | --- | --- |")
    race_decoding(Path(sys.argv[1]) if len(sys.argv) > 1 else CALTECH)
    race_listing(int(sys.argv[2]) if len(sys.argv) > 2 else 100_000)
