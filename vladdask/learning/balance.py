"""How the index treats each kind of features."""

from typing import NamedTuple

from vladdask.arrays import Array


class Balance(NamedTuple):
    principal: int
    """Most principal dimensions."""
    floor: float
    """Times their mean, this is added to the variances that are whitened."""
    gate: float
    """The power by which short RLPI dimensions shrink further."""

    def whitening(self, variances: Array) -> Array:
        """Half-whitening gains for the principal dimensions."""
        gains: Array = (variances + self.floor * variances.mean()) ** -0.25
        return gains


def balance_for(features: str) -> Balance:
    """A backbone's leading directions are what an image shows, so they are whitened less.

    Its RLPI dimensions are long for any image of a known class, so short ones can be gated out.
    With SIFT they are short for most images that were not fitted.
    """
    return Balance(96, 0, 0) if features == "sift" else Balance(160, 1, 2)
