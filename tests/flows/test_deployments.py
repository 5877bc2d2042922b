"""deploy/prefect.yaml on a real server and worker, from the installed wheel."""

import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest

from tests.flows.processes import PREFECT, REPOSITORY, environment, running, started_under
from tests.pictures import make_folder
from tests.runs import wait_until
from vladdask.store import Store
from vladdask.store.lock import holder
from vladdask.store.pointer import read_pointer

SMALL = {"settings": {"n_words": 4}, "workers": 1}
ENDED = ("COMPLETED", "FAILED", "CRASHED", "CANCELLED")


def install_wheel(folder):
    """Build from a copy, since setuptools leaves its files beside the source."""
    source, pip = folder / "source", [sys.executable, "-m", "pip", "--quiet"]
    for name in ("vladdask", "flows"):
        shutil.copytree(REPOSITORY / name, source / name)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(REPOSITORY / name, source)
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", folder, source], check=True)
    [wheel] = folder.glob("*.whl")
    subprocess.run([*pip, "install", "--no-deps", "--target", folder / "site", wheel], check=True)
    shutil.rmtree(source)
    return folder / "site"


@pytest.fixture(scope="module")
def deployed(api, tmp_path_factory):
    home = tmp_path_factory.mktemp("deployed")
    site = install_wheel(home)
    env = environment(
        home,
        PYTHONPATH=str(site),
        PREFECT_API_URL=api.url,
        PREFECT_WORKER_QUERY_SECONDS="0.5",
        VLADDASK_SOURCE=str(make_folder(home / "images", per_class=4)),
        VLADDASK_STORE=str(home / "store"),
    )
    where = [sys.executable, "-c", "import vladdask.flows as f; print(f.__file__)"]
    assert subprocess.check_output(where, env=env, cwd=home, text=True).startswith(str(site))
    start = ["worker", "start", "--pool", "vladdask", "--type", "process"]
    with running([*PREFECT, *start, "--install-policy", "never"], env, cwd=home) as worker:
        wait_until(lambda: worker.poll() is not None or api("/work_pools/filter", {}))
        deploy = ["deploy", "--all", "--prefect-file", REPOSITORY / "deploy/prefect.yaml"]
        subprocess.run([*PREFECT, *deploy], env=env, cwd=home, check=True)
        yield SimpleNamespace(api=api, home=home, worker=worker, store=Store(home / "store"))


def start(deployed, **parameters):
    deployment = deployed.api("/deployments/name/vladdask-run/on-demand")
    path = f"/deployments/{deployment['id']}/create_flow_run"
    return deployed.api(path, {"parameters": SMALL | parameters})["id"]


def ending(deployed, run):
    wait_until(lambda: deployed.api(f"/flow_runs/{run}")["state_type"] in ENDED, 400)
    return deployed.api(f"/flow_runs/{run}")["state"]


def test_the_deployments_are_scheduled_limited_and_retried(deployed):
    nightly = deployed.api("/deployments/name/vladdask-run/nightly")
    assert [each["schedule"]["cron"] for each in nightly["schedules"]] == ["0 2 * * *"]
    assert nightly["global_concurrency_limit"]["limit"] == 1
    assert nightly["concurrency_options"]["collision_strategy"] == "CANCEL_NEW"
    assert nightly["parameters"] == {
        "source": str(deployed.home / "images"),
        "out": str(deployed.home / "store"),
        "scheduler": "",
        "retries": 3,
        "retry_delay": 30,
    }
    for flow in ("vladdask-evaluate-classification", "vladdask-evaluate-retrieval"):
        assert deployed.api(f"/deployments/name/{flow}/evaluation")["parameters"]["source"]
    assert deployed.api("/deployments/name/vladdask-predict/on-demand")["parameters"]["store"]


def test_a_relative_path_is_refused(deployed):
    state = ending(deployed, start(deployed, out="photos.zarr"))
    assert state["type"] == "FAILED"
    assert "out must be an absolute path" in state["message"]


def test_run_add_run_and_cancel(deployed):
    api, images = deployed.api, deployed.home / "images"
    first = start(deployed)
    assert ending(deployed, first)["type"] == "COMPLETED"
    assert {each["type"] for each in api.of_run("artifacts", first)} == {"progress", "markdown"}
    wait_until(lambda: {"scan", "publish"} <= {t["name"] for t in api.of_run("task_runs", first)})
    before = read_pointer(deployed.store).current

    make_folder(images, per_class=1, start=4)
    second = start(deployed)
    assert ending(deployed, second)["type"] == "COMPLETED"
    progress = [each["description"] for each in api.of_run("artifacts", second)]
    assert "encode: 3 of 3" in progress
    published = read_pointer(deployed.store).current
    assert published != before

    # Holding the Dask worker still keeps the run from finishing before it is cancelled.
    make_folder(images, per_class=1, start=5)
    third = start(deployed)
    [dask_worker] = wait_until(lambda: dask_workers(deployed))
    dask_worker.suspend()
    api(f"/flow_runs/{third}/set_state", {"state": {"type": "CANCELLING"}})
    assert ending(deployed, third)["type"] == "CANCELLED"
    wait_until(lambda: [p.pid for p in started_under(deployed.home)] == [deployed.worker.pid], 90)
    assert read_pointer(deployed.store).current == published
    assert holder(deployed.store) is None


def dask_workers(deployed):
    return [p for p in started_under(deployed.home) if "vladdask.pipeline.worker" in p.cmdline()]
