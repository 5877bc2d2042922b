"""Whole runs beside the peers, then updates and start-up.

python -m benchmarks.whole_run [SOURCE] [--only peers,updates,startup] [--keep STORE]

`--keep` leaves the store of the updates there, for the benchmarks that take one.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path

from benchmarks.measure import CALTECH, header, measure, row, run, stages

PAPER = ("--preset", "paper")


def link(paths, folder):
    for path in paths:
        (folder / path.parent.name).mkdir(parents=True, exist_ok=True)
        (folder / path.parent.name / path.name).symlink_to(path.resolve())
    return folder


def few(source, classes, images):
    folders = sorted(source.iterdir())[1 : 1 + classes]
    return [path for folder in folders for path in sorted(folder.iterdir())[:images]]


def fresh_run(source, scratch, *flags):
    try:
        return run(source, scratch / "fresh", *flags)
    finally:
        shutil.rmtree(scratch / "fresh", ignore_errors=True)


def peers(source, scratch):
    header("Whole run", "Seconds", "Times faster", "Memory, GB", "Stages, s")

    def show(name, found, peer):
        ratio = f"{peer.seconds / found.seconds:.1f}"
        row(name, f"{found.seconds:.1f}", ratio, f"{found.peak / 1e9:.1f}", stages(found))

    strong = measure("-m", "benchmarks.peers", "strong", source)
    show("Strongest peer", strong, strong)
    for name, flags in (
        ("`paper`", PAPER),
        ("`paper --descriptors keep`", (*PAPER, "--descriptors", "keep")),
        ("`default`", ()),
    ):
        show(name, fresh_run(source, scratch, *flags), strong)
    subset = link(few(source, 10, 30), scratch / "subset")
    usual = measure("-m", "benchmarks.peers", "usual", subset)
    show("Usual peer, 300 images", usual, usual)
    show("`paper`, 300 images", fresh_run(subset, scratch, *PAPER), usual)


def updates(source, scratch):
    header("`paper --no-prefect`", "Seconds", "Share of the first", "Stages, s")
    paths = sorted(source.glob("*/*"))
    growing = link(set(paths) - set(paths[::100]), scratch / "growing")
    update = partial(run, growing, scratch / "updated", *PAPER, "--no-prefect")
    runs = {"First run": update(), "No change": update()}
    link(paths[::100], growing)
    runs["1% new images"] = update()
    for name, found in runs.items():
        share = found.seconds / runs["First run"].seconds
        row(name, f"{found.seconds:.1f}", f"{share:.1%}", stages(found))

    header("Workers", "Sample and encode, s", "Speed-up")
    spent = []
    for workers in (1, 2):
        found = fresh_run(source, scratch, *PAPER, "--no-prefect", "--workers", workers)
        spent.append(sum(found.json["seconds"][stage] for stage in ("sample", "encode")))
        row(workers, f"{spent[-1]:.1f}", f"{spent[0] / spent[-1]:.2f}")


def best(*arguments):
    command = [sys.executable, *map(str, arguments)]
    call = partial(subprocess.run, command, stdout=subprocess.DEVNULL, check=True)
    return min(timeit.repeat(call, number=1, repeat=5))


def startup(source, scratch):
    store, query = scratch / "updated", next(source.glob("*/*"))
    if not store.exists():
        run(source, store, *PAPER, "--no-prefect")
    header("Cold command", "Seconds", "Importing only", "Seconds", "Ratio")
    query_libraries = "numpy, zarr, numba, cv2, PIL.Image, pydantic, cyclopts"
    for arguments, libraries in (
        (["--help"], "numpy, zarr"),
        (["status", store], "numpy, zarr"),
        (["predict", store, query], query_libraries),
        (["search", store, query], query_libraries),
    ):
        ours, floor = best("-m", "vladdask", *arguments), best("-c", f"import {libraries}")
        row(f"`{arguments[0]}`", f"{ours:.2f}", libraries, f"{floor:.2f}", f"{ours / floor:.1f}")

    header("20 images, `default`", "Seconds", "Stages, s")
    twenty = link(few(source, 2, 10), scratch / "twenty")
    for name, flags in (
        ("With a temporary Prefect server", ()),
        ("`--no-prefect`", ["--no-prefect"]),
    ):
        found = fresh_run(twenty, scratch, *flags)
        row(name, f"{found.seconds:.1f}", stages(found))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, nargs="?", default=CALTECH)
    parser.add_argument("--only", default="peers,updates,startup")
    parser.add_argument("--keep", type=Path)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        # Compile the kernels first, as any earlier run would have.
        warming = link(few(given.source, 3, 8), Path(scratch, "warming"))
        for flags in (PAPER, ()):
            fresh_run(warming, Path(scratch), "--no-prefect", *flags)
        for part in (peers, updates, startup):
            if part.__name__ in given.only.split(","):
                part(given.source, Path(scratch))
        if given.keep:
            shutil.move(Path(scratch, "updated"), given.keep)


if __name__ == "__main__":
    main()
