"""How good the classifier is, class by class, from predictions that it was not trained on."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from vladdask.arrays import Array
from vladdask.learning.folds import FEWEST_TO_VALIDATE
from vladdask.store.collection import Collection

WEAKEST = 8
PAIRS = 6
EXAMPLES = 3
MATRIX_CLASSES = 10


@dataclass(frozen=True)
class Mistake:
    """An image, by its row in the collection, and the class that it was taken for."""

    row: int
    predicted: str
    confidence: float


@dataclass(frozen=True)
class ClassScore:
    index: int
    name: str
    training: int
    tested: int
    accuracy: float | None


@dataclass(frozen=True)
class Confusion:
    label: str
    predicted: str
    count: int
    tested: int
    examples: list[Mistake]
    typical: int
    """A row that belongs to the predicted class."""


class Accuracy:
    """`arrays` are the classifier's `predicted`, `confidence`, `own_probability` and `suspect`."""

    ARRAYS = ("predicted", "confidence", "own_probability", "suspect")

    def __init__(self, collection: Collection, arrays: Mapping[str, Array]) -> None:
        self._names, self._labels, self._arrays = collection.classes, collection.labels, arrays
        labels, predicted = collection.labels, arrays["predicted"]
        scored = (labels >= 0) & (predicted >= 0)
        self.held_out = bool((scored & collection.held_out).any())
        if self.held_out:
            scored &= collection.held_out
        training = self._count((labels >= 0) & ~collection.held_out)
        if not self.held_out:
            scored &= training[labels] >= FEWEST_TO_VALIDATE
        self._scored, self._wrong = scored, scored & (predicted != labels)
        tested, wrong = self._count(scored).tolist(), self._count(self._wrong).tolist()
        self.tested, self.wrong = sum(tested), sum(wrong)
        self.classes = [
            ClassScore(index, name, int(training[index]), n, 1 - wrong[index] / n if n else None)
            for index, (name, n) in enumerate(zip(self._names, tested, strict=True))
        ]
        self.unestimated = [score for score in self.classes if score.accuracy is None]
        self.ranked = sorted(
            (score for score in self.classes if score.accuracy is not None),
            key=lambda score: (score.accuracy, -score.tested),
        )

    def _count(self, chosen: Array) -> Array:
        return np.bincount(self._labels[chosen], minlength=len(self._names))

    def _mistakes(self, rows: Array) -> list[Mistake]:
        predicted, confidence = self._arrays["predicted"], self._arrays["confidence"]
        return [Mistake(int(r), self._names[predicted[r]], float(confidence[r])) for r in rows]

    def _surest(self, chosen: Array) -> list[Mistake]:
        rows = np.flatnonzero(chosen)
        order = np.argsort(-self._arrays["confidence"][rows], kind="stable")
        return self._mistakes(rows[order[:EXAMPLES]])

    def typical(self, index: int) -> int:
        """The row that is most surely of its class."""
        rows = np.flatnonzero(self._labels == index)
        return int(rows[np.argmax(np.nan_to_num(self._arrays["own_probability"][rows]))])

    def weakest(self) -> list[tuple[ClassScore, int, list[Mistake]]]:
        """The classes with the most errors, each with a typical image and some mistakes."""
        return [
            (s, self.typical(s.index), self._surest(self._wrong & (self._labels == s.index)))
            for s in self.ranked[:WEAKEST]
            if s.accuracy != 1
        ]

    def confusions(self) -> list[Confusion]:
        codes = self._labels.astype(np.int64) * len(self._names) + self._arrays["predicted"]
        pairs, counts = np.unique(codes[self._wrong], return_counts=True)
        found = []
        for place in np.argsort(-counts, kind="stable")[:PAIRS]:
            label, predicted = divmod(int(pairs[place]), len(self._names))
            found.append(
                Confusion(
                    label=self._names[label],
                    predicted=self._names[predicted],
                    count=int(counts[place]),
                    tested=self.classes[label].tested,
                    examples=self._surest(self._wrong & (codes == pairs[place])),
                    typical=self.typical(predicted),
                )
            )
        return found

    def matrix(self) -> list[list[int]] | None:
        """Counts by label and prediction, where the classes are few enough to read them."""
        if len(self._names) > MATRIX_CLASSES:
            return None
        counts = np.zeros((len(self._names),) * 2, int)
        np.add.at(counts, (self._labels[self._scored], self._arrays["predicted"][self._scored]), 1)
        return list(counts.tolist())

    def histogram(self) -> list[int]:
        """How many classes have an accuracy in each tenth."""
        tenths = [min(9, int((score.accuracy or 0) * 10 + 1e-9)) for score in self.ranked]
        return [tenths.count(tenth) for tenth in range(10)]

    def suspects(self, most: int) -> tuple[int, list[Mistake]]:
        """How many labels are likely wrong, and the `most` likely of them."""
        rows = np.flatnonzero(self._arrays["suspect"])
        margins = self._arrays["own_probability"][rows] - self._arrays["confidence"][rows]
        return len(rows), self._mistakes(rows[np.argsort(margins, kind="stable")[:most]])
