"""Small labelled folders of pictures that dense SIFT can tell apart."""

import numpy as np
from PIL import Image, ImageDraw

CLASSES = ("bars", "boxes", "rings")


def picture(kind, seed, size=(96, 72)):
    rng = np.random.default_rng([CLASSES.index(kind), seed])
    image = Image.new("RGB", size, tuple(rng.integers(170, 255, 3).tolist()))
    draw = ImageDraw.Draw(image)
    for _ in range(size[0] * size[1] // 700):
        x, y, radius = rng.integers(size[0]), rng.integers(size[1]), rng.integers(6, 16)
        box, ink = (x - radius, y - radius, x + radius, y + radius), tuple(rng.integers(0, 110, 3))
        {"bars": draw.line, "boxes": draw.rectangle, "rings": draw.ellipse}[kind](
            box, **{"fill" if kind == "bars" else "outline": ink}, width=3
        )
    return image


def make_folder(folder, per_class=8, classes=CLASSES, start=0):
    """`folder/class/class-N.jpg`, for N from `start`."""
    for kind in classes:
        (folder / kind).mkdir(parents=True, exist_ok=True)
        for seed in range(start, start + per_class):
            picture(kind, seed).save(folder / kind / f"{kind}-{seed:03d}.jpg", quality=90)
    return folder
