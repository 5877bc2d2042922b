"""Settings of the RLPI index."""

from pydantic import Field

from vladdask.config.group import Group


class IndexSettings(Group):
    n_components: int = Field(100, ge=1)
    """Unsupervised RLPI dimensions."""
