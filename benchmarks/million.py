"""A million files in a thousand classes: the scan, the manifest and the scheduler.

    python -m benchmarks.million FOLDER [--files 1000000] [--run]

The files are tiny, and made once in FOLDER. `--run` also runs them end to end, with encodings of
256 dimensions, so that what is timed is the bookkeeping and not the mathematics.
"""

import argparse
import shutil
from pathlib import Path

import numpy as np

from benchmarks.measure import header, measure, row, run, stages

CLASSES, SIDE = 1000, 24
TINY = ("--preset", "paper", "--bin-sizes", "4", "--n-words", "2", "--n-neighbors", "1")
TINY += ("--pyramid", "1x1", "--no-prefect")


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
    parser.add_argument("--run", action="store_true")
    given = parser.parse_args()
    source, store = given.folder / str(given.files), given.folder / "store.zarr"
    make_files(source, given.files)
    shutil.rmtree(store, ignore_errors=True)

    header(f"{given.files:,} files", "Seconds", "Driver, GB", "Stages, s")

    def show(name, found, detail):
        row(name, f"{found.seconds:.1f}", f"{found.own_peak / 1e9:.2f}", detail)

    planned = run(source, store, *TINY, "--dry-run")
    show("`--dry-run`", planned, stages(planned))
    if given.run:
        for name in ("First run", "No change"):
            found = run(source, store, *TINY)
            show(name, found, stages(found))
        query = source / "0000" / "0.pgm"
        show("Cold `search`", measure("-m", "vladdask", "search", store, query), "")


if __name__ == "__main__":
    main()
