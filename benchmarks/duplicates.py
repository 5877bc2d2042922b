"""Precision and recall of the near-duplicates that a run reports, on planted copies.

    python -m benchmarks.duplicates [--preset NAME] [--images N] [--copies N] [--seed S]

The rule was set on seed 0 and the last 31 classes of Caltech-101. This draws from the first 70,
which have copies of their own. A pair that was not planted is counted as a false alarm in the
strict precision, and in the other one only if small grey versions of its two pictures differ.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

import vladdask
from benchmarks.copies import link, resave
from benchmarks.measure import CALTECH, header, row, run
from vladdask.evaluation.retrieval import protocol_classes

SAME_PIXELS = 0.98


def plant(folder, images, copies, seed):
    """Every other copy lies loose, without a label. Returns the planted pairs of paths."""
    classes = protocol_classes([path.name for path in CALTECH.iterdir()], "caltech70")
    paths = [f"{name}/{file.name}" for name in classes for file in (CALTECH / name).iterdir()]
    chosen = np.random.default_rng(seed).permutation(sorted(paths))[:images].tolist()
    for path in chosen:
        link(CALTECH / path, folder / path)
    pairs = [
        (path, f"{path}.copy.jpg" if number % 2 else f"copy-{number}.jpg")
        for number, path in enumerate(chosen[:copies])
    ]
    for path, copy in pairs:
        resave(folder / path, folder / copy)
    return {frozenset(pair) for pair in pairs}


def reported(store):
    model = vladdask.open(store)
    images = model.release.images
    path_of = dict(zip(images.rows.tolist(), images.paths, strict=True))
    pairs = model.store.read(model.release.index)["near_duplicates"]
    return {frozenset(path_of[row] for row in pair) for pair in pairs.tolist()}


def correlation(folder, pair):
    small = [Image.open(folder / path).convert("L").resize((32, 32)) for path in pair]
    return np.corrcoef([np.ravel(picture) for picture in small])[0, 1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--preset", default="default")
    parser.add_argument("--images", type=int, default=2000)
    parser.add_argument("--copies", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder, store = Path(scratch, "images"), Path(scratch, "store")
        planted = plant(folder, options.images, options.copies, options.seed)
        run(folder, store, "--preset", options.preset, "--no-prefect", "--descriptors", "stream")
        found = reported(store)
        false = [pair for pair in found - planted if correlation(folder, pair) < SAME_PIXELS]
    hits = len(found & planted)
    header("Preset", "Planted", "Reported", "Recall", "Precision", "Strict precision")
    shares = hits / len(planted), 1 - len(false) / len(found), hits / len(found)
    row(options.preset, len(planted), len(found), *(f"{share:.3f}" for share in shares))
    print("\nFalse alarms:", *(" and ".join(sorted(pair)) for pair in false), sep="\n  ")


if __name__ == "__main__":
    main()
