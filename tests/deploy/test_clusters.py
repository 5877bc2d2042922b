"""The Dask halves of the Kubernetes and SLURM set-ups, as real processes on loopback."""

import os
import runpy
import sys
from pathlib import Path

import dask
import psutil
import pytest
from distributed import Client
from distributed.security import Security

from tests.deploy.test_files import CONTAINERS, DEPLOY, of_kind
from tests.flows.processes import environment, running, started_under
from tests.runs import wait_until
from vladdask.pipeline.cluster import Cluster

BIN = Path(sys.executable).parent


def test_kubernetes_settings_give_a_cluster_that_demands_its_certificate(tmp_path):
    certificate = Security.temporary()
    (tmp_path / "tls.crt").write_text(certificate.tls_ca_file)
    (tmp_path / "tls.key").write_text(certificate.tls_client_key)
    [config] = of_kind("ConfigMap")
    tls = {
        name: value.replace("/tls/", f"{tmp_path}/")
        for name, value in config["data"].items()
        if name.startswith("DASK_")
    }
    env = environment(tmp_path, PATH=f"{BIN}{os.pathsep}{os.environ['PATH']}", **tls)
    commands = {container["name"]: container["command"] for container in CONTAINERS}
    file = ["--scheduler-file", tmp_path / "scheduler.json", "--host", "127.0.0.1"]
    worker = [part for part in commands["dask-worker"] if part != "$(VLADDASK_SCHEDULER)"]
    with running([*commands["dask-scheduler"], *file, "--port", 0], env):
        with running([*worker, *file], env), dask.config.set(flattened(tls)):
            wait_until((tmp_path / "scheduler.json").exists, 60)
            with Cluster(scheduler=str(tmp_path / "scheduler.json")) as cluster:
                assert cluster.client.submit(abs, -1).result(120) == 1
                address = cluster.client.scheduler.address
        assert address.startswith("tls://")
        with pytest.raises(OSError):
            Client(address, security=Security.temporary(), timeout=1, set_as_default=False)


def flattened(variables):
    return {
        name.removeprefix("DASK_").lower().replace("__", "."): dask.config.interpret_value(value)
        for name, value in variables.items()
    }


def test_slurm_jobs_join_over_tls_with_private_keys(tmp_path):
    """The job script is run by a shell, as `sbatch` would run it on a node."""
    script = runpy.run_path(str(DEPLOY / "slurm.py"))
    loopback = next(name for name in psutil.net_if_addrs() if name.startswith("lo"))
    arguments = ["/images", "/store", "--cores", "1", "--queue", "short", "--interface", loopback]
    (tmp_path / "keys").mkdir()
    with script["make_cluster"](script["parse_options"](arguments), tmp_path / "keys") as cluster:
        job = cluster.job_script()
        assert "#SBATCH -p short" in job
        assert cluster.scheduler_address.startswith("tls://127.0.0.1")
        assert {key.stat().st_mode & 0o077 for key in (tmp_path / "keys").iterdir()} == {0}
        node = running(["bash", "-c", job], environment(tmp_path), cwd=tmp_path)
        with node, Client(cluster, set_as_default=False) as client:
            assert client.submit(abs, -1).result(120) == 1
    wait_until(lambda: not started_under(tmp_path), 30)
