"""A run on two `dask worker` processes of 4 GB, with what it moved and how much was serial."""

import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import numpy as np
import psutil
from distributed import Client, get_task_stream

from benchmarks.measure import Measured, header, row, run, stages
from vladdask.config import Settings

LOOPBACK = ("--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard")


@dataclass
class Watched:
    driver: Measured
    tasks: int
    no_task: float
    """Seconds in which no task ran."""
    one_task: float
    scheduler_cpu: float
    network: float
    """Bytes sent over loopback, by any process."""
    read: float
    """Bytes that the workers read from files."""
    written: float


@contextmanager
def cluster():
    """Yields the scheduler file, a client, the scheduler's process and the workers'."""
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
        client = stack.enter_context(Client(scheduler_file=file))
        client.wait_for_workers(2)
        scheduler, nannies = (psutil.Process(process.pid) for process in started)
        yield file, client, scheduler, nannies.children(recursive=True)


def counters(scheduler, workers):
    """A worker that has been replaced, as it is for want of memory, is an error here."""
    moved = [worker.io_counters() for worker in workers]
    files = sum(io.read_chars for io in moved), sum(io.write_chars for io in moved)
    network = psutil.net_io_counters(pernic=True)["lo"].bytes_sent
    return np.array([sum(scheduler.cpu_times()[:2]), network, *files])


def seconds_with(tasks):
    """The seconds with one task running, and with more."""
    steps = [step for task in tasks for step in task["startstops"] if step["action"] == "compute"]
    events = [(step[end], change) for step in steps for end, change in (("start", 1), ("stop", -1))]
    times, changes = np.array(sorted(events)).reshape(-1, 2).T
    running, lasting = np.cumsum(changes)[:-1], np.diff(times)
    return lasting[running == 1].sum(), lasting[running > 1].sum()


def run_watched(source, store, *flags):
    with cluster() as (file, client, scheduler, workers), get_task_stream(client) as stream:
        before = counters(scheduler, workers)
        found = run(source, store, *flags, "--scheduler", file, "--no-prefect", others=workers)
        used = counters(scheduler, workers) - before
    one, more = seconds_with(stream.data)
    return Watched(found, len(stream.data), found.seconds - one - more, one, *used)


def table(runs):
    """Print a column for each of `runs`, which maps a title to (images, `Watched`)."""
    columns = [_cells(*each) for each in runs.values()]
    header("", *runs)
    for title in columns[0]:
        row(title, *(column[title] for column in columns))
    print()
    for title, (_, watched) in runs.items():
        print(f"{title}: {stages(watched.driver)}")


def _cells(images, watched):
    driver, shards = watched.driver, images / Settings().shard_size
    return {
        "Seconds": f"{driver.seconds:,.0f}",
        "For each image, ms": f"{1000 * driver.seconds / images:.2f}",
        "Peak of the driver, GB": f"{driver.own_peak / 1e9:.2f}",
        "Peak of a worker, GB": f"{driver.other_peak / 1e9:.2f}",
        "Seconds with no task running": f"{watched.no_task:.1f}",
        "Seconds with one task alone": f"{watched.one_task:.1f}",
        "Tasks for each shard": f"{watched.tasks / shards:.1f}",
        "Scheduler's CPU for each shard, ms": f"{1000 * watched.scheduler_cpu / shards:.0f}",
        "Dask's messages for each shard, kB": f"{watched.network / shards / 1e3:.0f}",
        "Read by workers for each shard, MB": f"{watched.read / shards / 1e6:.1f}",
        "Written for each shard, MB": f"{watched.written / shards / 1e6:.2f}",
    }
