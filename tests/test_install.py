"""An installed vladdask runs its demo outside the checkout, with Prefect and its own cluster."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[1]


def test_an_install_from_git_runs_the_demo_and_leaves_no_process(tmp_path):
    checkout = tmp_path / "checkout"
    for name in ("vladdask", "flows"):
        shutil.copytree(ROOT / name, checkout / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, checkout)
    author = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for step in (["init"], ["add", "."], [*author, "commit", "-m", "Test"]):
        subprocess.run(["git", *step], cwd=checkout, check=True, capture_output=True)

    # The new environment borrows our libraries, but not our editable vladdask.
    venv.create(tmp_path / "env")
    [site] = (tmp_path / "env").glob("lib/*/site-packages")
    install = ["install", "--quiet", "--no-deps", "--no-build-isolation", "--target", site]
    subprocess.run([sys.executable, "-m", "pip", *install, f"git+file://{checkout}"], check=True)
    (site / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    assert (site / "vladdask" / "flows").is_dir()
    assert not (site / "flows").exists()

    (home := tmp_path / "home").mkdir()
    environment = {k: v for k, v in os.environ.items() if not k.startswith("PREFECT")}
    done = subprocess.run(
        [tmp_path / "env" / "bin" / "python", site / "bin" / "vladdask", "demo", "--json"],
        cwd=home,
        env=environment | {"HOME": str(home)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    summary = json.loads(done.stdout)
    assert summary["accuracy"] > 90
    assert summary["prediction"]["label"] == summary["search"]["matches"][0]["label"]
    assert "Traceback" not in done.stderr
    assert list(site.glob("vladdask/features/__pycache__/*.nbi"))
    assert [p for p in psutil.process_iter(["cwd"]) if p.info["cwd"] == str(home)] == []
