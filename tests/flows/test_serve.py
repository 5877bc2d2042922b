import subprocess
import sys
from contextlib import suppress

import pytest

import vladdask
from tests.flows.processes import environment, running, started_under
from tests.pictures import make_folder
from tests.runs import wait_until
from vladdask.errors import VladdaskError

SERVE = [sys.executable, "-m", "vladdask", "serve"]


def test_a_schedule_runs_with_no_server_and_no_work_pool(tmp_path):
    make_folder(tmp_path / "images", per_class=3)
    (tmp_path / "small.toml").write_text("n_words = 4")
    # The sixth field is seconds.
    command = [*SERVE, "images", "--out", "store", "--cron", "* * * * * */4", "--workers", "1"]
    env = environment(tmp_path, PREFECT_RUNNER_POLL_FREQUENCY="1")
    with running([*command, "--config", "small.toml"], env, cwd=tmp_path) as serving:
        wait_until(lambda: serving.poll() is not None or published(tmp_path / "store"))
        assert serving.poll() is None
        serving.terminate()
        wait_until(lambda: not started_under(tmp_path), 90)
    [found] = vladdask.open(tmp_path / "store").search(tmp_path / "images/bars/bars-000.jpg")
    assert found["matches"][0]["path"] == "bars/bars-000.jpg"


def published(store):
    with suppress(VladdaskError):
        return vladdask.open(store)


@pytest.mark.parametrize("schedule", [["--cron", "nightly"], ["--timezone", "Europe/Atlantis"]])
def test_a_bad_schedule_is_refused_at_once(tmp_path, schedule):
    command = [*SERVE, make_folder(tmp_path / "images", 1), "--out", tmp_path / "store", *schedule]
    done = subprocess.run(command, env=environment(tmp_path), capture_output=True, text=True)
    assert done.returncode == 2
    assert "Bad schedule" in done.stderr
    assert not started_under(tmp_path)
