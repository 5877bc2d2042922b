"""Settings of the RLPI index. The field defaults are the paper's."""

from pydantic import Field

from vladdask.config.group import Group


class IndexSettings(Group):
    n_components: int = Field(100, ge=1, le=1024)
    """Unsupervised RLPI dimensions."""
    graph_neighbors: int = Field(5, ge=1, le=100)
    """p, the nearest images that RLPI's graph joins each image to."""
    rlpi_alpha: float = Field(0.1, ge=1e-3)
    """The regulariser of RLPI's regression."""
