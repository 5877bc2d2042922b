"""The classifier stage: choose C, train and cross-validate the SVM, and calibrate it."""

from dataclasses import replace

import numpy as np

from vladdask.arrays import Array
from vladdask.config.classifier import ClassifierSettings
from vladdask.learning.calibration import Calibration, rarity_offsets
from vladdask.learning.folds import assign_folds, sample_rows
from vladdask.learning.validation import Verdicts, choose_c, judge, mean_per_class
from vladdask.pipeline.collection import gather
from vladdask.pipeline.gram import Gram, compute_gram
from vladdask.pipeline.job import Job
from vladdask.pipeline.sums import linear_scores
from vladdask.pipeline.svm import Problem, Solution, read_scores
from vladdask.pipeline.svm_exact import solve_exactly
from vladdask.pipeline.svm_streamed import solve_streamed
from vladdask.store import Store, layout
from vladdask.store.collection import Collection

CALIBRATION_SCORES = 2_000_000


def _choose_c(sample: tuple[Array, Array, Array], store: Store, gram: Gram) -> float:
    rows, labels, folds = sample
    return choose_c(gram.load(store)[np.ix_(rows, rows)], labels, folds)


def _c(job: Job, collection: Collection, labels: Array, gram: Gram | None) -> float:
    """The user's C, or the best on a sample, which is the same with and without a Gram matrix."""
    settings = job.settings
    if settings.svm_c is not None:
        return settings.svm_c
    rows = sample_rows(labels)
    labels = labels[rows]
    folds = assign_folds(collection.contents[rows], labels, settings.folds, settings.seed)
    if gram is None:
        gram, rows = compute_gram(job, gather(job, collection.subset(rows))), np.arange(len(rows))
    return job.map("choose c", _choose_c, [(rows, labels, folds)], job.store, gram)[0]


def _digest(job: Job, collection: Collection, exact: bool) -> str:
    settings = job.settings.part(ClassifierSettings) | {"gram_limit": exact}
    images = collection.contents, collection.labels, collection.held_out
    return layout.digest(collection.recipe, collection.classes, images, settings, job.settings.seed)


def _earlier_duals(job: Job, collection: Collection) -> list[str]:
    previous = job.previous
    if not previous or not previous.classifier or previous.collection.recipe != collection.recipe:
        return []
    if not job.store.has(previous.classifier):
        return []
    return list(filter(job.store.has, job.store.read(previous.classifier).attrs["needs"]))


def _solve(
    job: Job, collection: Collection, gram: Gram | None, fold_count: int
) -> tuple[Problem, Solution]:
    labels = np.where(collection.held_out, -1, collection.labels)
    folds = np.full(len(labels), -1, np.int8)
    if fold_count:
        folds = assign_folds(collection.contents, labels, fold_count, job.settings.seed)
    name = _digest(job, collection, gram is not None)
    c, earlier = _c(job, collection, labels, gram), _earlier_duals(job, collection)
    problem = Problem(name, collection, labels, folds, fold_count, c, earlier)
    solution = solve_streamed(job, problem) if gram is None else solve_exactly(job, problem, gram)
    if not solution.converged:
        job.say(f"The SVM stopped short of its optimum at C = {c:g}. A lower --svm-c is quicker.")
    return problem, solution


def _calibrate(store: Store, problem: Problem, solution: Solution) -> tuple[Array, Calibration]:
    """The classes' offsets and the calibration, from a bounded number of out-of-fold scores."""
    room = CALIBRATION_SCORES // len(solution.weights)
    scores, labels = [np.empty((0, len(solution.weights)), np.float32)], [problem.labels[:0]]
    for names in solution.scored:
        if room > 0:
            rows, found = read_scores(store, names)
            chosen = np.flatnonzero(problem.folds[rows] >= 0)[:room]
            scores.append(found[chosen])
            labels.append(problem.labels[rows[chosen]])
            room -= len(chosen)
    unseen, given = np.vstack(scores), np.concatenate(labels)
    sizes = np.bincount(problem.labels[problem.labels >= 0], minlength=len(solution.weights))
    offsets = rarity_offsets(unseen, given, np.maximum(sizes, 1))
    return offsets, Calibration.fit(unseen + offsets, given)


def _judge(
    share: tuple[list[str], Array], store: Store, offsets: Array, calibration: Calibration
) -> str:
    scored, labels = share
    _, scores = read_scores(store, scored)
    return store.write_scratch(judge(scores + offsets, labels, calibration)._asdict())


def _verdicts(
    job: Job, labels: Array, solution: Solution, offsets: Array, calibration: Calibration
) -> Verdicts:
    """The scores stay with the workers: there is one for each image and class."""
    judged = [job.store.read(scored[0])["rows"] for scored in solution.scored]
    shares = [(scored, labels[rows]) for scored, rows in zip(solution.scored, judged, strict=True)]
    names = job.map("judge", _judge, shares, job.store, offsets, calibration)
    verdicts = Verdicts.none(len(labels))
    for rows, stored in zip(judged, map(job.store.read, names), strict=True):
        for field, whole in verdicts._asdict().items():
            whole[rows] = stored[field]
    job.store.delete_all(names)
    return verdicts


def _accuracy(problem: Problem, solution: Solution, predicted: Array) -> tuple[float | None, str]:
    """The mean per-class percentage, and how it was estimated."""
    labels, held_out = problem.collection.labels, problem.collection.held_out
    tested = (labels >= 0) & (predicted >= 0)
    if (tested & held_out).any():
        tested &= held_out
        estimate = f"{tested.sum():,} held-out images"
    elif not tested.any():
        return None, "no class has the three images that an estimate needs"
    elif solution.folds_tried < problem.fold_count:
        estimate = f"{solution.folds_tried} of {problem.fold_count} folds, {tested.sum():,} images"
    else:
        estimate = f"{problem.fold_count}-fold cross-validation"
    return 100 * mean_per_class(labels[tested], (predicted == labels)[tested]), estimate


def train_classifier(job: Job, collection: Collection, gram: Gram | None) -> str | None:
    """The stored classifier's name, or None with under two classes. Without `gram` it streams."""
    if len(collection.classes) < 2:
        return None
    name = f"classifiers/{_digest(job, collection, gram is not None)}"
    while job.store.has(name):
        if all(map(job.store.has, job.store.read(name).attrs["needs"])):
            return name
        # It has lost its duals, but a release may still answer from it.
        name = layout.name("classifiers", name)
    problem, solution = _solve(job, collection, gram, job.settings.folds)
    offsets, calibration = _calibrate(job.store, problem, solution)
    verdicts = _verdicts(job, collection.labels, solution, offsets, calibration)
    accuracy, estimate = _accuracy(problem, solution, verdicts.predicted)
    arrays = {
        "weights": solution.weights,
        "intercepts": solution.intercepts + offsets,
        **verdicts._asdict(),
    }
    attrs = {
        "classes": collection.classes,
        "accuracy": accuracy,
        "estimate": estimate,
        "c": problem.c,
        "calibration": calibration._asdict(),
        "needs": solution.duals,
    }
    return job.store.write(name, arrays, attrs)


def predict_held_out(job: Job, collection: Collection, trainings: list[Array]) -> list[Array]:
    """For each set of training rows, the class that its SVM gives to each held-out row."""
    trainings = [np.unique(rows) for rows in trainings]
    small = [rows for rows in trainings if len(rows) <= job.settings.gram_limit]
    union = np.unique(np.concatenate(trainings))
    compact = gather(job, collection.subset(union))
    in_gram = np.unique(np.concatenate([union[:0], *small]))
    if len(in_gram) == len(union):
        gram = compute_gram(job, compact)
    elif small:
        gram = compute_gram(job, gather(job, collection.subset(in_gram)))
    tests, predictions = np.flatnonzero(collection.held_out), []
    for rows in trainings:
        present, labels = np.unique(collection.labels[rows], return_inverse=True)
        training = replace(
            compact.subset(np.searchsorted(union, rows)),
            classes=[collection.classes[label] for label in present],
            labels=labels,
        )
        fits = len(rows) <= job.settings.gram_limit
        own = gram.subset(np.searchsorted(in_gram, rows)) if fits else None
        solution = _solve(job, training, own, fold_count=0)[1]
        predicted = np.empty(len(collection), np.int32)
        for name in linear_scores(job, collection, tests, solution.weights, solution.intercepts):
            scored, scores = read_scores(job.store, [name])
            predicted[scored] = present[scores.argmax(axis=1)]
            job.store.delete(name)
        job.store.delete_all(solution.duals)
        predictions.append(predicted[tests])
    job.store.delete_all(compact.shards)
    return predictions
