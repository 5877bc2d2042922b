"""10,000 against 100,000 images, `default` preset, on two `dask worker` processes of 4 GB.

    python -m benchmarks.scale FOLDER [--sizes 10000,100000]

The images are random crops of Caltech-101's, made once in FOLDER. They serve for timing only.
"""

import argparse
import multiprocessing
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import psutil
from distributed import Client
from PIL import Image

from benchmarks.measure import CALTECH, header, row, run, stages

LOOPBACK = ("--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard")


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


@contextmanager
def cluster():
    """Yields the scheduler file, the scheduler's process and the workers'."""
    with ExitStack() as stack:
        file = f"{stack.enter_context(tempfile.TemporaryDirectory())}/scheduler.json"
        limits = ("--nworkers", "2", "--nthreads", "1", "--memory-limit", "4GB")
        started = []
        for role in (("scheduler", "--port", "0"), ("worker", *limits)):
            command = [sys.executable, "-m", "dask", *role, *LOOPBACK, "--scheduler-file", file]
            started.append(
                stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
            )
            stack.callback(started[-1].terminate)
        with Client(scheduler_file=file) as client:
            client.wait_for_workers(2)
        scheduler, nannies = (psutil.Process(process.pid) for process in started)
        yield file, scheduler, nannies.children(recursive=True)


def traffic():
    return psutil.net_io_counters(pernic=True)["lo"].bytes_sent


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sizes", default="10000,100000")
    given = parser.parse_args()
    header(
        *("Images", "Seconds", "ms per image", "Driver, GB", "Worker, GB", "Driver CPU, s"),
        *(
            "Scheduler CPU per shard, ms",
            "Network per shard, kB",
            "Store per shard, MB",
            "Stages, s",
        ),
    )
    for size in map(int, given.sizes.split(",")):
        source, store = make_images(given.folder / str(size), size), given.folder / "store.zarr"
        shutil.rmtree(store, ignore_errors=True)
        with cluster() as (file, scheduler, workers):
            cpu, sent = sum(scheduler.cpu_times()[:2]), traffic()
            found = run(source, store, "--scheduler", file, "--no-prefect", others=workers)
            cpu, sent = sum(scheduler.cpu_times()[:2]) - cpu, traffic() - sent
        shards = size / 128
        row(
            *(f"{size:,}", f"{found.seconds:.0f}", f"{1000 * found.seconds / size:.1f}"),
            *(
                f"{found.own_peak / 1e9:.2f}",
                f"{found.other_peak / 1e9:.2f}",
                f"{found.own_cpu:.1f}",
            ),
            *(f"{1000 * cpu / shards:.0f}", f"{sent / shards / 1e3:.0f}"),
            *(f"{sum(found.json['disk'].values()) / shards / 1e6:.1f}", stages(found)),
        )


if __name__ == "__main__":
    main()
