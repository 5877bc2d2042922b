"""10,000 against 100,000 images, `default` preset, on two `dask worker` processes of 4 GB.

    python -m benchmarks.scale FOLDER [--sizes 10000,100000]

The images are random crops of Caltech-101's, made once in FOLDER. They serve for timing only.
"""

import argparse
import multiprocessing
import shutil
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.cluster import run_watched, table
from benchmarks.measure import CALTECH


def crop(folder, total, originals, index):
    path = originals[index]
    (folder / path.parent.name).mkdir(parents=True, exist_ok=True)
    with Image.open(path) as image:
        for number in range(index, total, len(originals)):
            random = np.random.default_rng(number)
            box = np.tile(image.size, 2) * (
                random.uniform(0, 0.12, 4) + np.array([0, 0, 0.88, 0.88])
            )
            quality = int(random.integers(60, 96))
            image.crop(tuple(box.round())).save(
                folder / path.parent.name / f"{number}.jpg", quality=quality
            )


def make_images(folder, total):
    if not (folder / ".complete").exists():
        originals = sorted(CALTECH.glob("*/*"))
        np.random.default_rng(0).shuffle(originals)
        with multiprocessing.Pool() as pool:
            pool.map(partial(crop, folder, total, originals), range(len(originals)))
        (folder / ".complete").touch()
    return folder


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sizes", default="10000,100000")
    given = parser.parse_args()
    runs = {}
    for size in map(int, given.sizes.split(",")):
        source, store = make_images(given.folder / str(size), size), given.folder / "store.zarr"
        shutil.rmtree(store, ignore_errors=True)
        runs[f"{size:,} images"] = size, run_watched(source, store)
    table(runs)


if __name__ == "__main__":
    main()
