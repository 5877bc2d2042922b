import json
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

import vladdask
from tests.pictures import make_folder
from tests.runs import SMALL, answers, assert_same


@dataclass
class Trial:
    """A store whose source has since doubled, so that the next run passes through every stage."""

    source: Path
    store: Path
    before: dict
    after: dict

    def start_driver(self, how, when, **options):
        options = SMALL | {"source": str(self.source), "out": str(self.store)} | options
        command = [sys.executable, "-m", "tests.faults.driver", how, when, json.dumps(options)]
        root = Path(__file__).parents[2]
        return subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE, text=True)

    def assert_recovers(self, build, swapped=False, **options):
        assert_same(answers(self.store), self.after if swapped else self.before)
        build(self.source, self.store, **options)
        self.assert_finished()

    def assert_finished(self):
        assert_same(answers(self.store), self.after)
        assert vladdask.verify(self.store)["damaged"] == []


@pytest.fixture(scope="session")
def template(build, tmp_path_factory):
    root = tmp_path_factory.mktemp("faults")
    source = make_folder(root / "photos")
    build(source, root / "before")
    build(make_folder(source, 8, start=8), root / "after")
    return source, root / "before", answers(root / "before"), answers(root / "after")


@pytest.fixture
def trial(template, tmp_path):
    source, store, before, after = template
    copies = (shutil.copytree(folder, tmp_path / folder.name) for folder in (source, store))
    return Trial(*copies, before, after)
