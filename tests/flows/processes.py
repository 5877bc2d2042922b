"""Real Prefect processes on loopback, and waiting for them."""

import json
import os
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import psutil

from tests.runs import wait_until

REPOSITORY = Path(__file__).parents[2]
PREFECT = [sys.executable, "-m", "prefect", "--no-prompt"]
MARK = "VLADDASK_TEST_MARK"


def environment(home, **variables):
    """This environment without the user's Prefect. Processes that inherit it can be found."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("PREFECT_")}
    own = {
        "PREFECT_HOME": str(home / "prefect"),
        "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
        "DO_NOT_TRACK": "1",
        MARK: str(home),
    }
    return inherited | own | variables


def started_under(home):
    """The live processes that descend from `environment(home)`, even if their parent has died."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get(MARK) == str(home):
                found.append(process)
    return found


@contextmanager
def running(command, env, **options):
    """A process that is gone afterwards, with all its children."""
    with subprocess.Popen([str(part) for part in command], env=env, **options) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                parent = psutil.Process(process.pid)
                for each in (parent, *parent.children(recursive=True)):
                    with suppress(psutil.NoSuchProcess):
                        each.kill()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Api:
    def __init__(self, url):
        self.url = url

    def __call__(self, path, body=None):
        data = None if body is None else json.dumps(body).encode()
        request = Request(self.url + path, data, {"Content-Type": "application/json"})
        with wait_until(lambda: _unless_busy(request)) as response:
            return json.load(response)

    def is_up(self):
        with suppress(OSError):
            return self("/health")

    def of_run(self, kind, run_id):
        """The task_runs, artifacts or logs of a flow run."""
        return self(f"/{kind}/filter", {kind: {"flow_run_id": {"any_": [run_id]}}})


def _unless_busy(request):
    """The server answers 503 while SQLite is locked, and expects to be asked again."""
    try:
        return urlopen(request, timeout=60)
    except HTTPError as error:
        if error.code != 503:
            raise
