"""Settings of the linear SVM."""

from pydantic import Field

from vladdask.config.group import Group


class ClassifierSettings(Group):
    gram_limit: int = Field(12_000, ge=2)
    """Most images in a Gram matrix. Larger collections are streamed."""
