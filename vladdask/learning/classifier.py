"""A trained classifier, as `predict` uses it. It needs NumPy alone."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from vladdask.arrays import Array
from vladdask.learning.calibration import Calibration


@dataclass(frozen=True, eq=False)
class Classifier:
    ARRAYS: ClassVar = ("weights", "intercepts")

    classes: list[str]
    weights: Array
    """(classes, width) float32."""
    intercepts: Array
    calibration: Calibration

    @classmethod
    def from_stored(cls, arrays: Mapping[str, Array], attrs: Mapping[str, Any]) -> Self:
        calibration = Calibration(**attrs["calibration"])
        return cls(attrs["classes"], arrays["weights"], arrays["intercepts"], calibration)

    def probabilities(self, vectors: Array) -> Array:
        """(n, classes), for (n, width) unit vectors."""
        return self.calibration.probabilities(vectors @ self.weights.T + self.intercepts)
