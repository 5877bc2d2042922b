from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.svm import LinearSVC

from tests.learning.clusters import make_clusters, objectives
from tests.pipeline.vectors import make_collection, make_job
from vladdask.encoding.codes import quantise, unit_rows
from vladdask.learning.classifier import Classifier
from vladdask.learning.folds import assign_folds
from vladdask.pipeline import svm_exact, svm_streamed
from vladdask.pipeline.classifier import predict_held_out, train_classifier
from vladdask.pipeline.gram import compute_gram
from vladdask.pipeline.svm import read_duals


def clusters(sizes, width=100, spread=3.0):
    rows, labels = make_clusters(sizes, width, spread)
    return unit_rows(quantise(rows)), labels


def train(job, collection, streamed=False):
    gram = None if streamed else compute_gram(job, collection)
    return job.store.read(train_classifier(job, collection, gram))


def probabilities(stored, rows):
    return Classifier.from_stored(stored.arrays(Classifier.ARRAYS), stored.attrs).probabilities(
        rows
    )


def test_the_model_and_its_cross_validation_are_linear_svcs(cluster, tmp_path):
    job, (rows, labels) = make_job(cluster, tmp_path), clusters([12] * 18)
    collection = make_collection(job, rows, labels)
    stored = train(job, collection)
    peer = LinearSVC(C=stored.attrs["c"], tol=1e-8, dual=False).fit(rows, labels)
    assert np.allclose(stored["weights"], peer.coef_, atol=0.01)
    assert np.allclose(stored["intercepts"], peer.intercept_, atol=0.01)
    folds, expected = assign_folds(collection.contents, labels, 5, 0), labels.copy()
    for left_out in folds == np.arange(5)[:, None]:
        expected[left_out] = peer.fit(rows[~left_out], labels[~left_out]).predict(rows[left_out])
    assert np.mean(stored["predicted"] == expected) > 0.99
    assert stored.attrs["accuracy"] == pytest.approx(100 * np.mean(stored["predicted"] == labels))
    assert stored.attrs["estimate"] == "5-fold cross-validation"


@pytest.mark.parametrize("streamed", [False, True])
def test_held_out_labels_score_the_model_and_do_not_change_it(cluster, tmp_path, streamed):
    job, (rows, labels) = make_job(cluster, tmp_path, folds=2), clusters([300] * 3, spread=4.5)
    held_out = np.arange(900) >= 200
    labels[-5:] = -1
    collection = make_collection(job, rows, labels, held_out)
    stored = train(job, collection, streamed)
    chances = probabilities(stored, rows[held_out])
    assert np.allclose(stored["confidence"][held_out], chances.max(axis=1), atol=1e-3)
    assert stored.attrs["estimate"] == "695 held-out images"
    right = (chances.argmax(axis=1) == labels[held_out])[:-5]
    assert stored.attrs["accuracy"] == pytest.approx(100 * right.mean(), abs=1)
    assert chances.max(axis=1).mean() == pytest.approx(right.mean(), abs=0.08)

    wrong = np.where(held_out & (labels >= 0), (labels + 1) % 3, labels)
    misled = train(job, replace(collection, labels=wrong), streamed)
    assert np.allclose(probabilities(misled, rows[held_out]), chances, atol=1e-4)
    assert misled.attrs["accuracy"] < 30


@pytest.mark.parametrize("streamed", [False, True])
def test_tiny_classes_train_but_are_not_scored(cluster, tmp_path, streamed):
    job, (rows, labels) = make_job(cluster, tmp_path, folds=2), clusters([1, 2, 9, 9], spread=1)
    stored = train(job, make_collection(job, rows, labels), streamed)
    assert np.array_equal(stored["predicted"], np.where(labels < 2, -1, labels))
    assert np.array_equal(probabilities(stored, rows).argmax(axis=1), labels)

    rows, labels = rows[labels < 2], labels[labels < 2]
    stored = train(job, make_collection(job, rows, labels), streamed)
    assert stored.attrs["accuracy"] is None
    assert np.array_equal(probabilities(stored, rows).argmax(axis=1), labels)
    assert probabilities(stored, rows).max() < 0.7
    assert train_classifier(job, make_collection(job, rows, labels * 0), None) is None


def test_flipped_labels_are_suspected(cluster, tmp_path):
    job, (rows, labels) = make_job(cluster, tmp_path), clusters([50] * 8, spread=2)
    flipped = np.arange(400) % 20 == 0
    suspect = train(job, make_collection(job, rows, (labels + flipped) % 8))["suspect"]
    assert (suspect & flipped).sum() >= 0.85 * max(suspect.sum(), flipped.sum())


def test_a_warm_start_ends_where_a_cold_one_does(cluster, tmp_path, monkeypatch):
    job, (rows, labels) = make_job(cluster, tmp_path / "warm"), clusters([60, 30, 30, 20, 20])
    # Since then images came and went, a class appeared, and some labels changed.
    earlier = np.where(np.arange(160) % 25, labels, 1)[:150]
    before = make_collection(job, rows[:150], np.where(earlier == 0, -1, earlier))
    first = train(job, before)
    job.previous = SimpleNamespace(classifier=first.name, collection=before)
    after = make_collection(job, rows, labels).subset(np.arange(5, 160))
    start = read_duals(job.store, first.attrs["needs"], after.classes, 6, after.contents)
    assert start[1:, :, :145].any(axis=2).all() and not start[0].any()
    warm = train(job, after)

    monkeypatch.setattr(svm_exact, "MOST_CLASSES", 2)
    other = make_job(cluster, tmp_path / "cold", shard_size=17)
    cold = train(other, make_collection(other, rows, labels, seed=1).subset(np.arange(5, 160)))
    assert (warm.name, warm.attrs["c"]) == (cold.name, cold.attrs["c"])
    assert 0 < np.abs(probabilities(warm, rows) - probabilities(cold, rows)).max() < 0.01
    assert np.mean(warm["predicted"] == cold["predicted"]) > 0.99

    gram = compute_gram(job, after)
    monkeypatch.setattr(job, "map", None)
    assert train_classifier(job, after, gram) == warm.name


@pytest.mark.parametrize(("width", "spread", "lanes"), [(48, 2, 1), (9000, 16, 2)])
def test_streaming_reaches_the_exact_optimum(cluster, tmp_path, monkeypatch, width, spread, lanes):
    monkeypatch.setattr(svm_streamed, "LANE_ROWS", 600 // lanes)
    monkeypatch.setattr(svm_streamed, "MOST_CLASSES", 2)
    monkeypatch.setattr(svm_streamed, "VALIDATION_BYTES", 0)
    job, (rows, labels) = make_job(cluster, tmp_path, svm_c=4), clusters([150] * 4, width, spread)
    collection = make_collection(job, rows, labels)
    exact, streamed = train(job, collection), train(job, collection, streamed=True)
    best, found = (
        objectives(s["weights"], s["intercepts"], rows, labels, 4) for s in (exact, streamed)
    )
    assert np.allclose(found, best, rtol=0.02)
    assert streamed.attrs["estimate"] == "1 of 5 folds, 120 images"
    scored = streamed["predicted"] >= 0
    assert np.mean(streamed["predicted"][scored] == exact["predicted"][scored]) > 0.97
    assert not job.notes


def test_held_out_predictions_for_nested_training_sets(cluster, tmp_path):
    job, (rows, labels) = make_job(cluster, tmp_path, svm_c=4, gram_limit=100), clusters([80] * 4)
    held_out = np.arange(320) % 2 == 0
    training = np.flatnonzero(~held_out)
    trainings = [training[labels[training] > 0][:40], training[:100], training]
    found = predict_held_out(job, make_collection(job, rows, labels, held_out), trainings)
    for own, predicted in zip(trainings, found, strict=True):
        peer = LinearSVC(C=4).fit(rows[own], labels[own])
        assert np.mean(predicted == peer.predict(rows[held_out])) > 0.98
