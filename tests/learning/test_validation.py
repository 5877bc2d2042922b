import hashlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.learning.clusters import make_clusters
from vladdask.learning.calibration import Calibration, rarity_offsets
from vladdask.learning.folds import SAMPLE_PER_CLASS, SAMPLE_ROWS, assign_folds, sample_rows
from vladdask.learning.validation import USUAL_C, choose_c, judge, mean_per_class


def hashes(count):
    return np.array([hashlib.md5(b"%d" % i).hexdigest() for i in range(count)], "S32")


@given(st.lists(st.integers(-1, 4), min_size=1, max_size=80), st.integers(2, 7))
def test_folds_are_stratified_and_ignore_the_order(labels, count):
    labels, contents = np.array(labels), hashes(len(labels))
    folds = assign_folds(contents, labels, count, 0)
    assert np.array_equal(assign_folds(contents[::-1], labels[::-1], count, 0), folds[::-1])
    for label in np.unique(labels):
        own = folds[labels == label]
        if label < 0 or len(own) < 3:
            assert (own == -1).all()
        else:
            assert np.ptp(np.bincount(own, minlength=count)) <= 1


def test_new_images_move_few_others_and_the_seed_moves_most():
    labels, contents = np.arange(2020) % 20, hashes(2020)
    before = assign_folds(contents[:2000], labels[:2000], 5, 0)
    assert np.mean(before != assign_folds(contents, labels, 5, 0)[:2000]) < 0.03
    assert np.mean(before != assign_folds(contents[:2000], labels[:2000], 5, 1)) > 0.7


@pytest.mark.parametrize(
    "sizes", [[50_000, 12], [40] * 1000, [900, 30] * 50, [1] * 3000 + [20] * 9]
)
def test_the_sample_is_bounded_and_has_enough_of_each_class_in_it(sizes):
    labels = np.repeat(np.arange(-1, len(sizes)), [100, *sizes])
    found = np.unique(labels[sample_rows(labels)], return_counts=True)
    assert found[0].min() >= 0 and len(found[0]) >= 2
    assert found[1].min() >= SAMPLE_PER_CLASS and found[1].sum() <= 2 * SAMPLE_ROWS


def test_c_follows_the_data():
    def chosen(rows, labels):
        return choose_c(rows @ rows.T, labels, assign_folds(hashes(len(rows)), labels, 5, 0))

    rows, labels = make_clusters([120, 20, 20, 20], 50, spread=2)
    assert chosen(0.1 * rows, labels) > USUAL_C > chosen(4 * rows, labels)
    assert chosen(rows[:3], np.arange(3)) == USUAL_C


def drawn_labels(truth, count=6000, classes=20):
    random = np.random.default_rng(0)
    scores = random.normal(-1, 0.15, (count, classes)).astype(np.float32)
    scores[np.arange(count), random.integers(classes, size=count)] += random.uniform(0, 2, count)
    chances = truth.probabilities(scores).cumsum(axis=1)
    return scores, (chances[:, :-1] < random.random((count, 1))).sum(axis=1)


def test_calibration_recovers_the_probabilities_that_drew_the_labels():
    truth = Calibration(7.0, 0.05)
    found = Calibration.fit(*drawn_labels(truth))
    assert found.sharpness == pytest.approx(7, rel=0.07)
    assert found.noise == pytest.approx(0.05, rel=0.25)


@pytest.mark.parametrize("classes", [2, 50])
@pytest.mark.parametrize(
    ("count", "low", "high"), [(0, 0.3, 0.7), (6, 0.5, 0.9), (500, 0.98, 0.999)]
)
def test_flawless_scores_earn_confidence_slowly(classes, count, low, high):
    ideal, labels = 2 * np.eye(classes) - 1, np.arange(count) % classes
    calibration = Calibration.fit(ideal[labels], labels)
    chances = calibration.probabilities(np.vstack([ideal[0], 100 * ideal[0], 0.02 * ideal[0]]))
    assert np.allclose(chances.sum(axis=1), 1)
    assert low < chances[0, 0] < high and chances[1, 0] < 1 - 0.49 / (count + 2)
    assert chances[2, 0] < 1 / classes + 0.05


@pytest.mark.parametrize("spread", [0, 1])
def test_scores_that_say_nothing_give_no_confidence(spread):
    scores = spread * np.random.default_rng(0).normal(size=(600, 4))
    assert Calibration.fit(scores, np.arange(600) % 4).probabilities(scores).max() < 0.35


def test_a_label_is_suspect_when_far_behind_and_not_when_a_close_second():
    scores = np.array([[1, -1, -1], [0.1, 0, -1], [1, -1, -1], [1, -1, -1]])
    verdicts = judge(scores, np.array([0, 1, 2, -1]), Calibration(4, 0.05))
    assert verdicts.predicted.tolist() == [0, 0, 0, 0]
    assert verdicts.suspect.tolist() == [False, False, True, False]
    assert verdicts.own_probability[[0, 3]].tolist() == [verdicts.confidence[0], 0]


def test_each_class_weighs_the_same():
    assert mean_per_class(np.array([0, 0, 0, 2]), np.array([1, 1, 1, 0])) == 0.5


def test_offsets_lift_rare_classes_only_as_far_as_the_scores_call_for():
    scores, labels = drawn_labels(Calibration(7.0, 0.01))
    sizes = np.arange(1, 21) ** 2
    lift = 0.08 * (np.log(sizes).mean() - np.log(sizes))
    assert np.allclose(rarity_offsets(scores - lift, labels, sizes), lift, atol=0.04)
    assert np.allclose(rarity_offsets(scores, labels, sizes), 0, atol=0.04)
    assert not rarity_offsets(scores - lift, labels, np.full(20, 7)).any()
