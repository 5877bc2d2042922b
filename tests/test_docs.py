"""Every example in the README and in docs/ runs, in a folder like the one that they describe.

A `console` or `python` block is run. An `sh` block needs a data set, a cluster or an engine that a
test cannot bring, so its `vladdask` commands are only parsed.
"""

import os
import re
import shlex
import shutil
from pathlib import Path

import pytest

from tests.pictures import make_folder, picture
from vladdask.cli import dispatch, make_app
from vladdask.pipeline.cluster import Cluster
from vladdask.pipeline.jobs import job_function

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def commands(code):
    lines = (line.removeprefix("$ ") for line in code.replace("\\\n", " ").splitlines())
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("vladdask ")]


@pytest.fixture(scope="module")
def example(client, tmp_path_factory):
    import vladdask

    folder = tmp_path_factory.mktemp("docs")
    photos = make_folder(folder / "photos")
    picture("rings", 500).save(folder / "query.jpg")
    rows = [f"{path.relative_to(photos)},{path.parent.name}\n" for path in photos.glob("*/*")]
    (folder / "labels.csv").write_text("".join(["path,label\n", *rows]))
    vladdask.run(photos, folder / "photos.zarr", client=client, prefect=False)
    return folder


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, example, client, tmp_path, monkeypatch):
    shutil.copytree(example, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    # A new cluster and a new Prefect server for each example would take minutes.
    monkeypatch.setattr("vladdask.api.Cluster", lambda **_: Cluster(client=client))
    monkeypatch.setattr(
        "vladdask.flows.launch.launch", lambda job, *a, **k: job_function(job)(*a, **k)
    )
    names = {}
    for language, code in blocks(page):
        if "--features" in code or "features=" in code:
            pytest.importorskip("timm")
        if language == "python":
            exec(code, names)
        elif language == "toml":
            Path(code.splitlines()[0].removeprefix("# ")).write_text(code)
        elif language == "console":
            assert len(commands(code)) == code.count("$ ")
            for command in commands(code):
                assert dispatch(command) == 0, command
        else:
            for command in commands(code):
                make_app().parse_args(command, exit_on_error=False)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
        assert os.path.exists(page.parent / target), target
