import json
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import vladdask
from tests.pictures import CLASSES, make_folder, picture
from tests.runs import SMALL, Watcher
from vladdask.evaluation.classification import Protocol, draw_split, percent_right
from vladdask.store import Store

QUICK = SMALL | {"shard_size": 128, "repeats": 1}


@given(
    st.lists(st.integers(6, 12), min_size=2, max_size=4),
    st.none() | st.integers(1, 4),
    st.integers(0, 9),
)
def test_training_sets_nest_and_never_meet_the_test_set(sizes, test, repeat):
    labels = {f"{label}-{n}": str(label) for label, size in enumerate(sizes) for n in range(size)}
    (small, large), tests = draw_split(labels, Protocol(train=(2, 5), test=test), 0, repeat)
    assert set(small) < set(large)
    assert set(large).isdisjoint(tests)
    assert set(Counter(map(labels.get, large)).values()) == {5}
    assert list(Counter(map(labels.get, tests)).values()) == [min(s - 5, test or s) for s in sizes]


def test_every_class_weighs_the_same():
    assert percent_right(["a"] * 9 + ["b"], ["a"] * 9 + [None]) == 50


def test_a_sweep_describes_each_image_once_and_refits_on_training_images(client, tmp_path):
    source, watcher = make_folder(tmp_path / "photos", 10), Watcher()
    found = vladdask.evaluate_classification(
        source,
        train=[3, 6],
        neighbors=[2, 4],
        out=tmp_path / "out",
        store=tmp_path / "work",
        client=client,
        observer=watcher,
        **QUICK | {"repeats": 2},
    )
    rows = [(row["method"], row["neighbors"], row["train"]) for row in found["results"]]
    assert rows[:3] == [("vlad", 1, 3), ("vlad-llc", 2, 3), ("vlad-llc", 4, 3)]
    assert len(rows) == 6
    assert found["results"][-1]["mean"] > 70
    assert (watcher.totals["extract"], watcher.totals["encode"]) == (30, 60)
    learned = [frozenset(v["images"]) for v in Store(tmp_path / "work").find("vocabularies/")]
    assert [len(images) for images in set(learned)] == [9, 9]
    assert json.loads((tmp_path / "out" / "classification.json").read_text()) == found
    assert Image.open(tmp_path / "out" / "classification.png").format == "PNG"


def test_a_class_that_is_too_small_is_named(client, tmp_path):
    source = make_folder(make_folder(tmp_path, 4), 4, ["bars", "rings"], start=4)
    with pytest.raises(vladdask.InputError, match=r"needs 6 distinct images .* but boxes has 4\."):
        vladdask.evaluate_classification(source, train=5, client=client, **QUICK)


def test_sports8_on_a_folder_of_its_shape(client, tmp_path):
    for sport in range(8):
        (folder := tmp_path / f"sport-{sport}").mkdir()
        for number in range(137):
            image = picture(CLASSES[sport % 3], 1000 * sport + number, (64, 48))
            image.save(folder / f"{number}.jpg")
    watcher = Watcher()
    found = vladdask.evaluate_classification(
        tmp_path, protocol="sports8", client=client, observer=watcher, **QUICK
    )
    assert watcher.totals["encode"] == 8 * (70 + 60)
    assert [(row["train"], row["paper"]) for row in found["results"]] == [(70, 88.79), (70, 89.50)]
    # Only three kinds of picture lie behind the eight names: 37.5% is the best that is honest.
    assert all(25 < row["mean"] < 46 for row in found["results"])


def test_caltech256_on_part_of_it(client, shared_data):
    found = vladdask.evaluate_classification(
        shared_data / "caltech256-part",
        protocol="caltech256",
        client=client,
        max_height=96,
        **QUICK,
    )
    scores = {(row["neighbors"], row["train"]): row["mean"] for row in found["results"]}
    assert scores.keys() == {(k, size) for k in range(1, 6) for size in (15, 30, 45, 60)}
    assert scores[4, 60] > scores[4, 15] > 30
    assert "cannot be compared" in found["notes"][0]
