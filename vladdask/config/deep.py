"""Settings that choose the features."""

from typing import Literal

from vladdask.config.group import Group


class DeepSettings(Group):
    features: str = "sift"
    """sift, vgg16, vgg16-fc2, dinov2, a timm model's name, or a folder that holds one."""
    pooling: Literal["global", "vlad"] = "global"
    """A backbone's own vector for the image, or VLAD-LLC over its patch features."""
