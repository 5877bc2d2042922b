"""What scores of unseen images say: the best C, the accuracy, and which labels look wrong."""

from typing import NamedTuple

import numpy as np

from vladdask.arrays import Array
from vladdask.learning.calibration import Calibration, softmax
from vladdask.learning.folds import training_masks
from vladdask.learning.svm_gram import GramSolver, class_signs

C_VALUES = (1 / 64, 1 / 16, 1 / 4, 1.0, 4.0, 16.0, 64.0, 256.0)
USUAL_C = 4.0
# Leaving the usual C must lower the loss by this many nats plus this share of it, or chance would
# decide.
WORTHWHILE = 0.004
SEARCH_TOLERANCE = 0.01
# The odds that a label is wrong at which it is reported.
SUSPICIOUS_ODDS = 1.25


def mean_per_class(labels: Array, values: Array) -> float:
    sizes = np.bincount(labels)
    return float(np.mean(np.bincount(labels, values)[sizes > 0] / sizes[sizes > 0]))


def unseen_scores(scores: Array, folds: Array) -> Array:
    """Each row's score by its own fold's model, or by the final one, the last, if it has none."""
    unseen: Array = scores[folds, np.arange(len(folds))]
    return unseen


def choose_c(gram: Array, labels: Array, folds: Array) -> float:
    """Walk along `C_VALUES` from the usual one while the cross-validated loss falls.

    The loss is the calibrated log-loss, mean per class. It follows the accuracy, without its steps.
    """
    labels = np.unique(labels, return_inverse=True)[1]
    validated = folds >= 0
    if not validated.any() or not labels.any():
        return USUAL_C
    masks = training_masks(labels, folds, folds.max() + 1)[:-1]
    solver = GramSolver(gram, SEARCH_TOLERANCE)

    def attempt(place: int, starts: list[Array] | list[None]) -> tuple[float, list[Array]]:
        solved = [
            solver.solve(class_signs(labels, label, masks), C_VALUES[place], start)
            for label, start in enumerate(starts)
        ]
        scores = np.stack([unseen_scores(found, folds)[validated] for _, found in solved], axis=1)
        return _loss(scores, labels[validated]), [duals for duals, _ in solved]

    usual = best = C_VALUES.index(USUAL_C)
    least, duals = attempt(usual, [None] * (labels.max() + 1))
    for step in (1, -1):
        while 0 <= best + step < len(C_VALUES):
            loss, found = attempt(best + step, duals)
            if loss > least - WORTHWHILE * (1 + least):
                break
            best, least, duals = best + step, loss, found
        if best != usual:
            break
    return C_VALUES[best]


def _loss(scores: Array, labels: Array) -> float:
    chances = Calibration.fit(scores, labels).probabilities(scores)
    return mean_per_class(labels, -np.log(chances[np.arange(len(labels)), labels]))


class Verdicts(NamedTuple):
    """For each image, from a model that was not trained on it."""

    predicted: Array
    confidence: Array
    own_probability: Array
    """The probability of the image's own label, or 0 if it has none."""
    suspect: Array

    @classmethod
    def none(cls, count: int) -> "Verdicts":
        confidence, own = np.zeros((2, count), np.float32)
        return cls(np.full(count, -1, np.int32), confidence, own, np.zeros(count, bool))


def judge(scores: Array, labels: Array, calibration: Calibration) -> Verdicts:
    """A label is suspect if noise explains it better than the image does."""
    rows, predicted, labelled = np.arange(len(labels)), scores.argmax(axis=1), labels >= 0
    chances = calibration.probabilities(scores)
    earned = (1 - calibration.noise) * softmax(scores, calibration.sharpness)[rows, labels]
    doubtful = SUSPICIOUS_ODDS * earned < calibration.noise / scores.shape[1]
    suspect = labelled & (predicted != labels) & doubtful
    return Verdicts(predicted, chances[rows, predicted], chances[rows, labels] * labelled, suspect)
