"""A million files in a thousand classes: the scan, the manifest and the scheduler.

    python -m benchmarks.million FOLDER [--files 1000000]

The files are tiny, and made once in FOLDER. Their encodings have 256 dimensions, so that little is
timed but the bookkeeping and the classes.
"""

import argparse
import shutil
from pathlib import Path

import numpy as np

from benchmarks.cluster import run_watched, table
from benchmarks.measure import measure

CLASSES, SIDE = 1000, 24
TINY = ("--preset", "paper", "--bin-sizes", "4", "--n-words", "2", "--n-neighbors", "1")
TINY += ("--pyramid", "1x1")


def make_files(folder, count):
    if (folder / ".complete").exists():
        return
    random = np.random.default_rng(0)
    for label in range(CLASSES):
        (folder / f"{label:04d}").mkdir(parents=True, exist_ok=True)
        pattern = random.integers(0, 200, (SIDE, SIDE), np.uint8)
        noise = random.integers(0, 56, (count // CLASSES, SIDE, SIDE), np.uint8)
        for number, pixels in enumerate(pattern + noise):
            data = f"P5 {SIDE} {SIDE} 255\n".encode() + pixels.tobytes()
            (folder / f"{label:04d}" / f"{number}.pgm").write_bytes(data)
    (folder / ".complete").touch()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--files", type=int, default=1_000_000)
    given = parser.parse_args()
    source, store = given.folder / str(given.files), given.folder / "store.zarr"
    make_files(source, given.files)
    shutil.rmtree(store, ignore_errors=True)
    titles = f"{given.files:,} files", "No change"
    table({title: (given.files, run_watched(source, store, *TINY)) for title in titles})
    found = measure("-m", "vladdask", "search", store, source / "0000" / "0.pgm")
    print(f"A cold `search` takes {found.seconds:.1f} s and {found.own_peak / 1e9:.1f} GB.")


if __name__ == "__main__":
    main()
