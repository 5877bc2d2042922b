"""Settings of the linear SVM."""

from pydantic import Field

from vladdask.config.group import Group


class ClassifierSettings(Group):
    svm_c: float | None = Field(None, ge=1e-4, le=1e4)
    """The SVM's C: larger fits the labels more closely. Without it, cross-validation chooses."""
    folds: int = Field(5, ge=2, le=20)
    """Folds of the cross-validation."""
    gram_limit: int = Field(12_000, ge=2)
    """Most images in a Gram matrix. Larger collections are streamed."""
