"""The SVM beside scikit-learn's LinearSVC, and the Gram kernel beside BLAS, on one core.

    python -m benchmarks.svm STORE [--classes N]

STORE is a run on Caltech-101 with the paper preset. 30 images of each class train. LinearSVC solves
the classes one after another, so it is timed on N of them and scaled. Times are CPU times.
"""

import argparse
import os
import warnings

import numpy as np
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

import vladdask
from benchmarks.kernels import race
from benchmarks.measure import header, row
from vladdask.compiled import kernel
from vladdask.encoding.codes import unit_rows
from vladdask.learning.products import add_weighted_sums, code_products, cosines
from vladdask.learning.products_kernel import STRIP, _aligned, _multiply
from vladdask.learning.svm import LinearSVM
from vladdask.learning.svm_gram import GramSolver, class_signs
from vladdask.store.collection import members, read_codes

C = 10.0


def timed(function):
    """Without the system's time, since LinearSVC's 3 GB of page faults vary a great deal."""
    start = os.times().user
    result = function()
    return os.times().user - start, result


def training_set(location):
    model = vladdask.open(location)
    whole = model.release.collection
    rows = np.concatenate([np.flatnonzero(whole.labels == k)[:30] for k in set(whole.labels)])
    collection = whole.subset(rows)
    parts = collection.parts()
    return read_codes(model.store, parts), collection.labels[members(parts)]


def as_a_run_does(codes, labels):
    solver = GramSolver(cosines(codes))
    signs = [class_signs(labels, k, labels[None] >= 0) for k in range(labels.max() + 1)]
    duals = np.vstack([solver.solve(each, C)[0] for each in signs])
    weights = np.zeros((len(duals), codes.shape[1]), np.float32)
    add_weighted_sums(codes, duals.T, weights)
    return weights, duals.sum(axis=1)


def objective(vectors, positive, weights, intercept):
    slack = np.maximum(0, 1 - np.where(positive, 1, -1) * (vectors @ weights + intercept))
    return (weights @ weights + intercept**2) / 2 + C * slack @ slack


def race_svm(codes, labels, tried):
    vectors, classes = unit_rows(codes), labels.max() + 1
    as_a_run_does(codes[:200, :1024], labels[:200])
    coded, (weights, intercepts) = timed(lambda: as_a_run_does(codes, labels))
    floats, estimator = timed(lambda: LinearSVM(C).fit(vectors, labels))
    # A whole fit copies the rows to liblinear once, so a fit of one step shows what not to scale.
    with warnings.catch_warnings(action="ignore"):
        fixed, _ = timed(lambda: LinearSVC(C=C, max_iter=1).fit(vectors, labels == 0))
    each, ratios = [], []
    for k in np.linspace(0, classes - 1, tried + 2).astype(int)[1:-1]:
        positive = labels == k
        seconds, peer = timed(lambda own=positive: LinearSVC(C=C).fit(vectors, own))
        best = objective(vectors, positive, peer.coef_[0], peer.intercept_[0])
        ours = (weights[k], intercepts[k]), (estimator.coef_[k], estimator.intercept_[k])
        ratios.append([objective(vectors, positive, *model) / best for model in ours])
        each.append(seconds - fixed)
    theirs, worst = fixed + classes * np.mean(each), np.max(ratios, axis=0)
    shape = f"{len(codes):,} x {codes.shape[1]:,}, {classes} classes"
    header(f"SVM, {shape}", "Time", "Against LinearSVC", "Objective over LinearSVC's")
    row(f"LinearSVC, scaled from {tried} classes", f"{theirs:.0f} s", "1x", "")
    names = "On codes, as a run does", "LinearSVM, on floats"
    for name, seconds, ratio in zip(names, (coded, floats), worst, strict=True):
        row(name, f"{seconds:.1f} s", f"{theirs / seconds:.0f}x", f"{ratio - 1:+.4%}")


@kernel
def inner_loop(rounds):
    lefts, sums = np.ones((12, 128), np.int32), np.zeros((12, STRIP), np.int32)
    strip = _aligned(512 * STRIP).view(np.int32).reshape(128, STRIP)
    for _ in range(rounds):
        _multiply(lefts, strip, 128, 0, sums)
    return sums


def race_gram(codes):
    left, right = codes[:1024, :16_384].copy(), codes[-1024:, :16_384].copy()
    floats, others = left.astype(np.float32), right.astype(np.float32)
    work, rounds = left.size * len(right), 50_000
    times = race(
        lambda: floats @ others.T,
        lambda: code_products(left, right),
        lambda: inner_loop(rounds),
    )
    rates = np.array([work, work, 12 * STRIP * 256 * rounds]) / times
    header("Gram block", "Multiply-adds a second", "Against BLAS")
    names = "BLAS, float32", "vladdask, int8 codes", "The limit: its inner loop, in the first cache"
    for name, rate in zip(names, rates, strict=True):
        row(name, f"{rate / 1e9:.0f} G", f"{rate / rates[0]:.2f}x")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store")
    parser.add_argument("--classes", type=int, default=3)
    arguments = parser.parse_args()
    codes, labels = training_set(arguments.store)
    with threadpool_limits(1):
        race_svm(codes, labels, arguments.classes)
        race_gram(codes)
