"""Launches a job whose stages do as the arguments say, and prints what happened as JSON."""

import json
import os
import sys
import time
from collections import Counter

import psutil
from vladdask.flows import launch as launching

from vladdask.errors import InputError, TransientError, VladdaskError
from vladdask.pipeline.cluster import Cluster
from vladdask.pipeline.jobs import JOBS
from vladdask.pipeline.observer import Observer

attempts = Counter()
said = []


class Unused(Cluster):
    def start(self):
        """These stages need no workers."""


class Listener(Observer):
    def say(self, text):
        said.append(text)


def stage(name, observer):
    attempts[name] += 1
    if name == "down" or (name == "flaky" and attempts[name] == 1):
        raise TransientError("the bucket is away")
    if name == "wrong":
        raise InputError("no such folder")
    if name == "count":
        for done in range(1001):
            observer.progress("count", done, 1000)
    if name == "hang":
        from prefect.settings import PREFECT_API_URL

        print(PREFECT_API_URL.value(), flush=True)
        time.sleep(600)


def job(cluster, observer, stages, **_):
    for name in stages:
        observer.stage(name, lambda name=name: stage(name, observer))
    return {"results": [{"method": "<b>|raw", "map": 0.5}]}


def outcome(stages):
    keywords = {"stages": stages.split(","), "source": "/images"}
    try:
        return launching.launch("evaluate-retrieval", Unused(), Listener(), **keywords)
    except VladdaskError as error:
        return repr(error)


def main(*launches):
    assert "prefect" not in sys.modules
    JOBS["evaluate-retrieval"] = ("__main__", "job")
    launching.RETRY_DELAYS = (0.1, 0.2)
    before = dict(os.environ)
    if launches[0] == "nested":
        from prefect import flow

        outcomes = [flow(lambda: outcome(launches[1]), name="the user's")()]
    else:
        outcomes = [outcome(stages) for stages in launches]
    report = {
        "outcomes": outcomes,
        "attempts": attempts,
        "said": said,
        "changed": sorted(before.items() ^ os.environ.items()),
        "children": len(psutil.Process().children(recursive=True)),
    }
    print(json.dumps(report))


if __name__ == "__main__":
    main(*sys.argv[1:])
