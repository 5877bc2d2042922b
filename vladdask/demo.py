"""The demo's pictures: handwritten digits that scikit-learn ships, enlarged.

They are from Alpaydin and Kaynak, "Optical Recognition of Handwritten Digits" (UCI, CC BY 4.0).
"""

from pathlib import Path

import numpy as np
from PIL import Image

SIDE = 64
IMAGES = 500


def write_digits(folder: Path) -> tuple[Path, Path, int]:
    """Write a labelled folder and one picture apart. Return them, and that picture's digit."""
    from sklearn.datasets import load_digits

    digits = load_digits()
    source, query = folder / "digits", folder / "query.png"
    paths = [source / str(digits.target[row]) / f"{row:03d}.png" for row in range(IMAGES)]
    for path, pixels in zip([*paths, query], digits.images, strict=False):
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            ink = Image.fromarray((255 - pixels * (255 / 16)).astype(np.uint8))
            ink.resize((SIDE, SIDE), Image.Resampling.BICUBIC).save(path)
    return source, query, int(digits.target[IMAGES])
