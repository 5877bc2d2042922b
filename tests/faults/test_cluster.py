"""Real `dask scheduler` and `dask worker` processes, with TLS, and S3 that fails now and then."""

import itertools
import os
import subprocess
import sys
import threading
import time
from contextlib import ExitStack

import dask
import obstore
import pytest
from distributed import Client, Security
from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import make_server

import vladdask
from tests.runs import SMALL, Watcher, answers, assert_same, wait_until
from vladdask.errors import TransientError
from vladdask.locations import bucket
from vladdask.pipeline import cache

LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]


class Processes(ExitStack):
    """A scheduler, and workers that each have a directory of their own."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.file, self.count = folder, str(folder / "scheduler.json"), 0
        security = Security.temporary()
        (folder / "cert.pem").write_text(security.tls_ca_file)
        (folder / "key.pem").write_text(security.tls_client_key)
        self.tls = {"distributed.comm.tls.ca-file": str(folder / "cert.pem")}
        for role, part in itertools.product(("client", "worker", "scheduler"), ("cert", "key")):
            self.tls[f"distributed.comm.tls.{role}.{part}"] = str(folder / f"{part}.pem")
        self.enter_context(dask.config.set(self.tls))
        self.scheduler = self._start("scheduler", "--port", "0")
        wait_until(lambda: os.path.exists(self.file))
        self.client = self.enter_context(Client(scheduler_file=self.file, set_as_default=False))

    def _start(self, *arguments, **variables):
        self.count += 1
        (home := self.folder / f"home-{self.count}").mkdir()
        tls = {
            f"DASK_{key.upper().replace('.', '__').replace('-', '_')}": v
            for key, v in self.tls.items()
        }
        process = subprocess.Popen(
            [
                sys.executable,
                "-m",
                "dask",
                *arguments,
                *LOOPBACK,
                "--protocol",
                "tls",
                "--scheduler-file",
                self.file,
            ],
            cwd=home,
            env=os.environ
            | tls
            | {"HOME": str(home), "TMPDIR": str(home), "OMP_NUM_THREADS": "1"}
            | variables,
            stderr=subprocess.DEVNULL,
        )
        self.callback(process.wait)
        self.callback(process.kill)
        return process

    def add_worker(self, **variables):
        known = set(self.client.nthreads())
        self._start("worker", "--no-nanny", "--nthreads", "2", **variables)
        return wait_until(lambda: set(self.client.nthreads()) - known).pop()


def worker_settings():
    return lambda: (
        {name: value for name, value in os.environ.items() if name.endswith("_THREADS")},
        dask.config.get("distributed"),
        dask.config.get("scheduler", None),
    )


@pytest.fixture
def flaky_s3(s3, monkeypatch):
    """The bucket of `s3` behind a server that fails one request in forty, and stalls on a few."""
    app, requests = DomainDispatcherApplication(create_backend_app), itertools.count(1)
    state = {"down": False, "faults": 0}

    def flaky(environ, respond):
        number = next(requests)
        if number % 400 == 0:
            time.sleep(4)
        if state["down"] or number % 40 == 0:
            state["faults"] += 1
            respond("503 Slow Down", [])
            return [b"<Error><AWSAccessKeyId>dummy-access-key</AWSAccessKeyId></Error>"]
        return app(environ, respond)

    server = make_server("127.0.0.1", 0, flaky, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.port}")
    monkeypatch.setenv("AWS_TIMEOUT", "3s")
    yield s3, state
    server.shutdown()


def test_s3_through_faults_with_a_worker_that_joins_mid_run(flaky_s3, trial, tmp_path):
    s3, state = flaky_s3
    source, store = f"{s3}/photos", f"{s3}/store.zarr"
    for path in trial.source.glob("*/*"):
        obstore.put(bucket(source), str(path.relative_to(trial.source)), path.read_bytes())
    for number in range(1000):
        obstore.put(bucket(source), f"bars/notes-{number}.txt", b"")

    with Processes(tmp_path) as cluster:
        cluster.add_worker()
        joined = []
        [(address, settings)] = cluster.client.run(worker_settings()).items()
        watcher = Watcher("extract", lambda: joined.append(cluster.add_worker()))
        summary = vladdask.run(source, store, scheduler=cluster.file, observer=watcher, **SMALL)
        assert summary["images"]["total"] == 48
        assert state["faults"] > 20
        assert_same(answers(store), trial.after)

        client = cluster.client
        assert client.run(lambda dask_worker: dask_worker.state.executed_count)[joined[0]] > 0
        assert client.run(worker_settings())[address] == settings
        assert not any(client.run(lambda: len(cache._slots)).values())
        wait_until(
            lambda: not client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))
        )

    assert not vladdask.run(source, store, **SMALL)["published"]
    for meta in bucket(store).list().collect():
        if meta["path"].startswith(("releases", "reports")):
            assert b"dummy-" not in bytes(bucket(store).get(meta["path"]).bytes())
    state["down"] = True
    with pytest.raises(TransientError, match="Cannot reach s3://") as error:
        vladdask.run(source, store, **SMALL)
    assert "dummy-" not in str(error.value)
    state["down"] = False
    assert vladdask.verify(store)["damaged"] == []


def test_unfit_workers_are_named_before_any_work(trial, tmp_path):
    (other := tmp_path / "site" / "vladdask-0.0.1.dist-info").mkdir(parents=True)
    (other / "METADATA").write_text("Name: vladdask\nVersion: 0.0.1\n")
    (tmp_path / "blind").mkdir()
    # As on a machine that lacks the source's mount.
    (tmp_path / "blind" / "sitecustomize.py").write_text(
        "import os.path\nexists = os.path.exists\n"
        "os.path.exists = lambda path: exists(str(path).replace('/photos/', '/absent/'))\n"
    )
    with Processes(tmp_path) as cluster:
        old = cluster.add_worker(PYTHONPATH=str(other.parent))
        blind = cluster.add_worker(PYTHONPATH=str(tmp_path / "blind"))
        watcher = Watcher()
        with pytest.raises(vladdask.InputError) as error:
            vladdask.run(
                trial.source, trial.store, scheduler=cluster.file, observer=watcher, **SMALL
            )
    assert f"{old} has vladdask 0.0.1" in str(error.value)
    assert f"{blind} cannot reach the source {trial.source}." in str(error.value)
    assert watcher.totals == {}


def test_a_killed_scheduler_ends_the_run_with_one_message(build, trial, tmp_path):
    with Processes(tmp_path) as cluster:
        cluster.add_worker()
        cluster.client.close()
        watcher = Watcher("extract", cluster.scheduler.kill)
        with pytest.raises(TransientError, match="Lost the Dask scheduler"):
            vladdask.run(
                trial.source, trial.store, scheduler=cluster.file, observer=watcher, **SMALL
            )
    trial.assert_recovers(build)
