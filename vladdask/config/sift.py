"""Settings of dense SIFT. The field defaults are the paper's."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from vladdask.config.group import Group

GRADIENT_BYTES = 128
"""SIFT proper, which starts a descriptor."""
SIFT_WIDTHS = (128, 130, 131, 133)
"""The same alone, with context, with colour, and with both."""


class SiftSettings(Group):
    max_height: int = Field(480, ge=16)
    """Taller pictures are reduced to this height."""
    max_area: int = Field(1_000_000, ge=256)
    """Larger pictures are reduced to this many pixels."""
    min_area: int = Field(0, ge=0)
    """Smaller pictures are enlarged to this many pixels."""
    bin_sizes: tuple[Annotated[int, Field(ge=1, le=256)], ...] = Field((4, 6, 8), min_length=1)
    """Sides of a spatial bin, in pixels, one for each scale. A patch is four bins wide."""
    step: int = Field(4, ge=1, le=4096)
    """Pixels between patches."""
    smoothing: float = Field(1 / 6, ge=0, le=2)
    """Deviation of the blur at each scale, in bins."""
    contrast_threshold: float = Field(0.01, ge=0, lt=1)
    """Patches with a lower mean gradient, on a picture from 0 to 1, are dropped."""
    context_weight: float = Field(0, ge=0, le=1)
    """Weight of a patch's scale and contrast, appended to its descriptor. 0 appends nothing."""
    colour_weight: float = Field(0, ge=0, le=1)
    """Weight of a patch's mean colour, appended likewise. With 0, pictures are read as grey."""

    @property
    def sift_width(self) -> int:
        """The bytes in a descriptor."""
        return GRADIENT_BYTES + 2 * bool(self.context_weight) + 3 * bool(self.colour_weight)

    @model_validator(mode="after")
    def _patches_fit(self) -> Self:
        side = 3 * min(self.bin_sizes) + 1
        if side > self.max_height or side**2 > self.max_area:
            raise ValueError(
                f"the smallest of bin_sizes needs {side} x {side} pixels, "
                "which max_height and max_area do not allow"
            )
        return self
