import json
import shutil

import pytest

from tests.pictures import make_folder
from tests.runs import SMALL_FLAGS, flip_bit
from vladdask.cli import COMMANDS, dispatch
from vladdask.config import Settings


@pytest.fixture
def vladdask(capsys):
    def command(*arguments, code=0):
        assert dispatch([str(argument) for argument in arguments]) == code
        return capsys.readouterr()

    return command


def test_json_is_all_that_standard_output_holds(vladdask, client, tmp_path):
    source, store = make_folder(tmp_path / "photos"), tmp_path / "out"
    where = ["--scheduler", client.scheduler.address, "--json"]
    printed = vladdask("run", source, "--out", store, *SMALL_FLAGS, "--bin-sizes", "4,6", *where)
    run, status = json.loads(printed.out), json.loads(vladdask("status", store, "--json").out)
    assert "24 images to encode" in printed.err
    for key in ("release", "images", "classes", "accuracy"):
        assert run[key] == status[key]
    assert {"scan", "encode", "classifier", "index"} <= status["seconds"].keys()

    lines = vladdask("predict", store, source / "rings", "--top", 2, "--json").out.splitlines()
    assert [(r["label"], len(r["top"])) for r in map(json.loads, lines)] == [("rings", 2)] * 8
    query = source / "bars" / "bars-003.jpg"
    found = json.loads(vladdask("search", store, query, "--top", 99, "--json").out)
    assert (found["matches"][0]["image"], len(found["matches"])) == (str(query), 24)


def test_names_are_printed_as_they_are(vladdask, build, built):
    source, store = built
    name = "[bold]猫 é *#%<b> :smile:"
    shutil.copy(source / "rings" / "rings-000.jpg", source / "rings" / "\x1b[2Jescape.jpg")
    (source / "rings").rename(source / name)
    build(source, store)
    for command in ("predict", "search"):
        printed = vladdask(command, store, source / name).out
        assert printed.count(name) > 9
        assert "\x1b" not in printed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run absent --out new", "absent"),
        ("run photos --out photos/bars", "not a vladdask store"),
        ("run photos --out new --n-words 0", "n_words"),
        ("run photos --out new --preset best", "best"),
        ("run photos --out new --workers 0", "at least 1"),
        ("run photos --out new --workers 2 --scheduler tcp://127.0.0.1:1", "only one"),
        ("run photos", "--out"),
        ("status photos", "not a vladdask store"),
        ("predict absent.zarr a.jpg", "no store"),
        ("evaluate classification photos --train ten", "whole numbers"),
        ("dance", "dance"),
    ],
)
def test_wrong_input_is_one_message_and_exit_code_2(
    vladdask, tmp_path, monkeypatch, arguments, message
):
    make_folder(tmp_path / "photos", 1)
    monkeypatch.chdir(tmp_path)
    printed = vladdask(*arguments.split(), code=2)
    assert message in printed.err
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert not (tmp_path / "new").exists()


def test_a_bad_image_fails_a_query_only_when_it_is_alone(vladdask, built):
    source, store = built
    (bad := source / "bad.jpg").write_text("<html>")
    assert "Cannot read 1 of 9 images" in vladdask("predict", store, bad, source / "bars").err
    assert "bad.jpg" in vladdask("search", store, bad, code=2).err


def test_verify_names_the_damaged_file_and_fails(vladdask, built):
    _, store = built
    assert "all sound" in vladdask("verify", store).out
    flip_bit(chunk := min(store.glob("encodings/*/codes/c.*")))
    assert str(chunk.relative_to(store)) in vladdask("verify", store, code=1).err


def test_every_command_has_help_and_every_setting_a_flag(vladdask):
    for name in (name for group in COMMANDS.values() for name in group):
        assert f"Usage: vladdask {name}" in vladdask(name, "--help").out
    text = vladdask("run", "--help").out
    assert all(f"--{name.replace('_', '-')}" in text for name in Settings.model_fields)
