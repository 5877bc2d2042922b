"""Settings of dense SIFT. The field defaults are the paper's."""

from pydantic import Field, PositiveInt

from vladdask.config.group import Group


class SiftSettings(Group):
    max_height: int = Field(480, ge=16)
    """Taller pictures are reduced to this height."""
    max_area: int = Field(1_000_000, ge=256)
    """Larger pictures are reduced to this many pixels."""
    bin_sizes: tuple[PositiveInt, ...] = Field((4, 6, 8), min_length=1)
    """Sides of a spatial bin, in pixels, one for each scale. A patch is four bins wide."""
    step: int = Field(4, ge=1)
    """Pixels between patches."""
    contrast_threshold: float = Field(0.005, ge=0)
    """Patches with a lower mean gradient are dropped."""
