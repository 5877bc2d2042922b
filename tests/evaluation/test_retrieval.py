from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

from vladdask.errors import InputError
from vladdask.evaluation.relevance import judge, rank_by_cosine
from vladdask.evaluation.retrieval import draw_split, protocol_classes


def folder(sizes):
    paths = [f"{name}/{n}.jpg" for name, size in sizes.items() for n in range(size)]
    return paths, [path.partition("/")[0] for path in paths]


@pytest.mark.parametrize("clutter", ["BACKGROUND_Google", "257.clutter"])
def test_caltech70_takes_the_first_object_classes(clutter):
    objects = [f"class{n:03}" for n in range(80)]
    assert protocol_classes([clutter, None, *reversed(objects)], "caltech70") == objects[:70]


def test_a_fixed_gallery_gives_a_huge_class_no_more_weight():
    paths, labels = folder({"huge": 500, "a": 12, "b": 12})
    split = draw_split(paths, labels, queries=18, gallery=5)
    assert Counter(labels[row] for row in split.gallery) == {"huge": 5, "a": 5, "b": 5}
    assert Counter(labels[row] for row in split.queries) == {"huge": 6, "a": 6, "b": 6}


@given(st.lists(st.integers(1, 9), min_size=1, max_size=5), st.integers(0, 99), st.booleans())
def test_queries_are_outside_the_gallery_and_have_a_relevant_image(sizes, seed, whole):
    paths, labels = folder({"two": 2} | {f"c{n}": size for n, size in enumerate(sizes)})
    split = draw_split([*paths, "loose"], [*labels, None], gallery=None if whole else 1, seed=seed)
    assert len(split.queries)
    assert sorted([*split.queries, *split.gallery]) == list(range(len(paths)))
    assert {labels[row] for row in split.queries} <= {labels[row] for row in split.gallery}


def test_a_huge_source_gives_a_bounded_gallery_with_every_class():
    paths, labels = folder({"huge": 30_000, "rare": 2})
    split = draw_split(paths, labels)
    assert (len(split.queries), len(split.gallery)) == (500, 10_000)
    assert {labels[row] for row in split.gallery} == {"huge", "rare"}


@pytest.mark.parametrize(
    ("sizes", "options", "message"),
    [
        ({"a": 5}, {}, "two classes"),
        ({"a": 1, "b": 1}, {}, "No image is left"),
        ({"a": 5, "b": 5}, {"protocol": "caltech7"}, "Choose from caltech70"),
        ({"a": 5, "b": 5}, {"protocol": "caltech70"}, "needs 70 object classes"),
        ({"a": 5, "small": 2}, {"gallery": 3}, "small has 2"),
        ({"a": 5, "b": 5}, {"queries": 9}, "leaves 8"),
        ({"a": 5, "b": 5}, {"queries": 0}, "from 1 to"),
        ({"a": 5, "b": 5}, {"gallery": 0}, "at least 1"),
    ],
)
def test_impossible_splits_say_why(sizes, options, message):
    with pytest.raises(InputError, match=message):
        draw_split(*folder(sizes), **options)


@given(st.integers(0, 999))
def test_map_agrees_with_scikit_learn(seed):
    random = np.random.default_rng(seed)
    queries, gallery = random.standard_normal((6, 4)), random.standard_normal((30, 4))
    asked, labels = np.arange(6) % 3, np.arange(30) % 3
    cosines = queries @ gallery.T / np.linalg.norm(gallery, axis=1)
    expected = [average_precision_score(labels == asked[q], cosines[q]) for q in range(6)]
    assert judge(rank_by_cosine(queries, gallery, 0), asked, labels).map == pytest.approx(
        np.mean(expected)
    )


def test_precision_and_recall_by_hand():
    quality = judge(np.array([[0, 1, 2, 3]]), np.array([7]), np.array([7, 1, 7, 1]))
    assert quality.at(1) == {"precision_at_1": 1, "recall_at_1": 0.5}
    assert quality.at(3) == {"precision_at_3": 0.6667, "recall_at_3": 1}
    assert quality.at(10) == {"precision_at_10": 0.5, "recall_at_10": 1}


def test_a_hash_that_knows_nothing_scores_as_chance_on_a_sorted_gallery():
    ranked = rank_by_cosine(np.ones((1, 8)), np.ones((1000, 8)), 0)
    assert judge(ranked, np.array([0]), np.repeat(np.arange(4), 250)).map < 0.3
