import json
import signal
import subprocess
import sys
from urllib.error import HTTPError

import pytest
from vladdask.flows.launch import launch

from tests.flows.processes import (
    REPOSITORY,
    Api,
    environment,
    free_port,
    running,
    started_under,
)
from tests.runs import wait_until
from vladdask.errors import InputError
from vladdask.pipeline.cluster import Cluster
from vladdask.pipeline.observer import Observer

SCRIPT = [sys.executable, REPOSITORY / "tests/flows/scripted.py"]
RESULT = {"results": [{"method": "<b>|raw", "map": 0.5}]}


def scripted(env, *launches):
    done = subprocess.run(
        [*SCRIPT, *launches], env=env, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), done.stderr


def latest_run(api, flow):
    query = {"flows": {"name": {"any_": [flow]}}, "sort": "START_TIME_DESC", "limit": 1}
    return api("/flow_runs/filter", query)[0]


def test_temporary_servers_come_and_go_without_a_trace(tmp_path):
    (tmp_path / "tmp").mkdir()
    # A proxy must not be asked for the loopback server, and this one would refuse.
    proxy = f"http://127.0.0.1:{free_port()}"
    env = environment(tmp_path, TMPDIR=str(tmp_path / "tmp"), http_proxy=proxy, no_proxy="x.test")
    del env["DO_NOT_TRACK"], env["PREFECT_SERVER_ANALYTICS_ENABLED"]
    report, stderr = scripted(env, "flaky,count", "wrong")
    assert report == {
        "outcomes": [RESULT, "InputError('no such folder')"],
        "attempts": {"flaky": 2, "count": 1, "wrong": 1},
        "said": ["Trying again in 0.1 s: the bucket is away"],
        "changed": [],
        "children": 0,
    }
    assert stderr == ""
    assert not list((tmp_path / "tmp").iterdir())


def test_two_servers_run_at_once_need_a_password_and_end_with_their_drivers(tmp_path):
    options = {"env": environment(tmp_path), "stdout": subprocess.PIPE, "text": True}
    with running([*SCRIPT, "hang"], **options) as one, running([*SCRIPT, "hang"], **options) as two:
        urls = {driver.stdout.readline().strip() for driver in (one, two)}
        assert len(urls) == 2
        for url in urls:
            assert url.startswith("http://127.0.0.1:")
            with pytest.raises(HTTPError, match="401"):
                Api(url)("/flow_runs/filter", {})
        assert len(started_under(tmp_path)) == 4
        one.send_signal(signal.SIGKILL)
        two.send_signal(signal.SIGINT)
        wait_until(lambda: not started_under(tmp_path), 60)


def test_the_server_of_a_profile_records_tasks_progress_and_a_summary(tmp_path, api):
    (tmp_path / "prefect").mkdir()
    profile = f'active = "mine"\n[profiles.mine]\nPREFECT_API_URL = "{api.url}"\n'
    (tmp_path / "prefect/profiles.toml").write_text(profile)
    report, stderr = scripted(environment(tmp_path), "down", "flaky,count")
    assert report["outcomes"] == ["TransientError('the bucket is away')", RESULT]
    assert (report["attempts"]["down"], report["children"], stderr) == (3, 0, "")

    run = latest_run(api, "vladdask-evaluate-retrieval")
    assert run["state_type"] == "COMPLETED"
    assert "/images" in json.dumps(run["parameters"])

    def completed():
        tasks = api.of_run("task_runs", run["id"])
        return {
            task["name"]: task["run_count"] for task in tasks if task["state_name"] == "Completed"
        }

    wait_until(lambda: completed() == {"flaky": 2, "count": 1}, 60)
    artifacts = {each["type"]: each["data"] for each in api.of_run("artifacts", run["id"])}
    assert artifacts["progress"] == 100
    assert "raw | 0.500 |" in artifacts["markdown"]
    assert "<b>|" not in artifacts["markdown"]


def test_within_a_flow_the_job_is_a_subflow(tmp_path, api):
    report, _ = scripted(environment(tmp_path, PREFECT_API_URL=api.url), "nested", "count")
    assert report["outcomes"] == [RESULT]
    assert latest_run(api, "vladdask-evaluate-retrieval")["parent_task_run_id"]


def test_an_absent_server_is_one_message_without_its_password(tmp_path):
    url = f"http://me:hunter2@127.0.0.1:{free_port()}/api"
    report, stderr = scripted(environment(tmp_path, PREFECT_API_URL=url), "count")
    assert "Cannot reach the Prefect server at 127.0.0.1" in report["outcomes"][0]
    assert "hunter2" not in report["outcomes"][0] + stderr
    assert not report["attempts"]


def test_credentials_in_a_location_are_refused_before_any_server_sees_them():
    with pytest.raises(InputError, match="may not hold credentials"):
        launch("run", Cluster(), Observer(), source="s3://key:secret@bucket/images", out="/store")
