"""Settings that say how a run works, and which images it accepts."""

from typing import Literal

from pydantic import Field

from vladdask.config.group import Group


class Limits(Group):
    max_pixels: int = Field(250_000_000, ge=1)
    """An image with more pixels is skipped from its header."""
    max_file_bytes: int = Field(1_000_000_000, ge=1)
    """A larger file is skipped unread."""
    image_timeout: float = Field(60, gt=0)
    """Seconds that one image may take to decode."""


class OperationSettings(Group):
    descriptors: Literal["auto", "keep", "stream"] = "auto"
    """Store all descriptors, or compute them again while encoding. auto keeps them if they fit."""
    shard_size: int = Field(128, ge=1, le=4096)
    """Most images in a shard."""
    keep_releases: int = Field(3, ge=1)
    """Releases that a run leaves in the store."""
