"""Settings that choose the features."""

from typing import Literal, Self

from pydantic import Field, model_validator

from vladdask.config.group import Group


class DeepSettings(Group):
    features: str = Field("sift", min_length=1)
    """sift, vgg16, vgg16-fc2, dinov2, a timm model's name, or a folder that holds one."""
    pooling: Literal["global", "vlad"] = "global"
    """A backbone's own vector for the image, or VLAD-LLC over its patch features."""
    precision: Literal["auto", "float32"] = "auto"
    """auto runs dinov2 in 8-bit integers on x86 processors, and all else in float32."""

    @model_validator(mode="after")
    def _patches_exist(self) -> Self:
        if self.features == "vgg16-fc2" and self.pooling == "vlad":
            raise ValueError("vgg16-fc2 has no patch features, so use vgg16 with pooling = 'vlad'")
        return self
