"""Timing a command, with the memory of all its processes."""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

CALTECH = Path(__file__).parents[2] / "shared" / "data" / "caltech101"


@dataclass
class Measured:
    seconds: float
    peak: int
    """Most resident bytes of the command and its children together."""
    own_peak: int
    own_cpu: float
    other_peak: int
    """Most resident bytes of any one of the `others`."""
    output: str

    @property
    def json(self):
        return json.loads(self.output)


def _resident(processes):
    sizes = [0]
    for process in processes:
        with suppress(psutil.Error):
            sizes.append(process.memory_info().rss)
    return sizes


def measure(*arguments, others=()):
    """Run `python ARGUMENTS`, looking at its memory four times a second."""
    found = Measured(0, 0, 0, 0, 0, "")
    with tempfile.TemporaryFile("w+") as output:
        started = time.perf_counter()
        child = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=output)
        process = psutil.Process(child.pid)
        while child.poll() is None:
            with suppress(psutil.Error, subprocess.TimeoutExpired):
                found.own_cpu = sum(process.cpu_times()[:2])
                family = _resident([process, *process.children(recursive=True)])
                found.peak = max(found.peak, sum(family))
                found.own_peak = max(found.own_peak, *family[:2])
                found.other_peak = max(found.other_peak, *_resident(others))
                child.wait(0.25)
        found.seconds = time.perf_counter() - started
        if child.returncode:
            raise SystemExit(f"{arguments} failed with {child.returncode}")
        output.seek(0)
        found.output = output.read()
    return found


def run(source, store, *flags, others=()):
    return measure("-m", "vladdask", "run", source, "--out", store, "--json", *flags, others=others)


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*titles):
    print()
    row(*titles)
    print("|" + "---|" * len(titles))


def stages(measured):
    seconds = measured.json["seconds"]
    return ", ".join(f"{stage} {spent:.1f}" for stage, spent in seconds.items() if spent >= 0.25)
