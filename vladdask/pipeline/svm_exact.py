"""The SVM and its cross-validation on the Gram matrix, with the classes shared among workers."""

import numpy as np

from vladdask.arrays import Array
from vladdask.learning.folds import training_masks
from vladdask.learning.svm_gram import GramSolver, class_signs
from vladdask.learning.validation import unseen_scores
from vladdask.pipeline.gram import Gram
from vladdask.pipeline.job import Job
from vladdask.pipeline.shares import spans
from vladdask.pipeline.sums import weighted_sums
from vladdask.pipeline.svm import Problem, Solution, read_duals, write_duals
from vladdask.store import Store, layout

MOST_CLASSES = 64
# A worker that joins in must first load the matrix, which takes as long as this many classes.
FEWEST_CLASSES = 8


def _solve(group: range, store: Store, given: str, gram: Gram) -> tuple[str, str, bool]:
    stored = store.read(given)
    labels, folds, contents = stored.arrays(("labels", "folds", "contents")).values()
    classes = stored.attrs["classes"][group.start : group.stop]
    masks = training_masks(labels, folds, stored.attrs["fold_count"])
    duals = read_duals(store, stored.attrs["earlier"], classes, len(masks), contents)
    solver = GramSolver(gram.load(store))
    scores = np.empty((len(labels), len(group)), np.float32)
    for place, label in enumerate(group):
        start = duals[place] if duals[place].any() else None
        signs = class_signs(labels, label, masks)
        duals[place], found = solver.solve(signs, stored.attrs["c"], start)
        scores[:, place] = unseen_scores(found, folds)
    rows = np.flatnonzero((folds >= 0) | (labels < 0))
    arrays: dict[str, Array] = {
        "rows": rows,
        "scores": scores[rows],
        "coefficients": duals[:, -1].T,
    }
    scored = store.write(layout.name("scratch", given, classes), arrays)
    kept = write_duals(store, layout.name("classifiers", given, classes), duals, classes, contents)
    return scored, kept, solver.converged


def solve_exactly(job: Job, problem: Problem, gram: Gram) -> Solution:
    collection = problem.collection
    arrays: dict[str, Array] = {
        "labels": problem.labels,
        "folds": problem.folds,
        "contents": collection.contents,
    }
    attrs = {
        "classes": collection.classes,
        "fold_count": problem.fold_count,
        "c": problem.c,
        "earlier": list(problem.earlier),
    }
    given = job.store.write(layout.name("scratch", problem.name, attrs), arrays, attrs)
    classes = len(collection.classes)
    tasks = max(-(-classes // MOST_CLASSES), min(2 * job.workers, classes // FEWEST_CLASSES))
    groups = spans(classes, tasks)
    results = job.map("svm", _solve, groups, job.store, given, gram, sizes=list(map(len, groups)))
    scored, duals, converged = map(list, zip(*results, strict=True))
    coefficients = np.hstack([job.store.read(name)["coefficients"] for name in scored])
    return Solution(
        weights=weighted_sums(job, collection, coefficients),
        intercepts=coefficients.sum(axis=0, dtype=np.float64).astype(np.float32),
        scored=[scored],
        duals=duals,
        folds_tried=problem.fold_count,
        converged=all(converged),
    )
