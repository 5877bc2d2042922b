"""Settings of the vocabulary and of VLAD-LLC. The field defaults are the paper's."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from vladdask.config.group import Group
from vladdask.config.sift import GRADIENT_BYTES, SIFT_WIDTHS
from vladdask.errors import InputError

MAX_WIDTH = 2**21
"""The longest encoding. A shard of them takes a gigabyte as float32."""


class VocabularySettings(Group):
    n_words: int = Field(64, ge=1, le=4096)
    """Words in the vocabulary."""
    sample_size: int = Field(1_000_000, ge=1)
    """Descriptors that the vocabulary is learned from."""
    sample_images: int = Field(4096, ge=1)
    """Most images, drawn uniformly, that those descriptors come from."""
    root_sift: bool = False
    """Take the square root of each L1-normalised SIFT descriptor."""
    pca_components: int = Field(0, ge=0)
    """Principal components that descriptors are reduced to. 0 leaves them as they are."""
    whitening: float = Field(1, ge=0, le=1)
    """How far those components are evened out: 0 not at all, 1 to equal variance."""
    position_weight: float = Field(0, ge=0, le=2)
    """Weight of the patch's centred (x, y), appended to its descriptor. 0 appends nothing."""

    def projected_width(self, descriptor_width: int, sift: bool = True) -> int:
        """The length of a word. The bytes appended to SIFT pass the PCA by."""
        reduced = GRADIENT_BYTES if sift and descriptor_width in SIFT_WIDTHS else descriptor_width
        if self.pca_components > reduced:
            raise InputError(
                f"pca_components = {self.pca_components} is more than "
                f"the {reduced} values in a descriptor."
            )
        appended = descriptor_width - reduced + 2 * bool(self.position_weight)
        return (self.pca_components or reduced) + appended


class EncodingSettings(VocabularySettings):
    n_neighbors: int = Field(4, ge=1, le=32)
    """K, the words that reconstruct each descriptor. 1 is plain VLAD."""
    llc_regulariser: float = Field(0.02, ge=1e-9, le=1000)
    """Share of the local covariance's trace that is added to its diagonal."""
    pyramid: tuple[Annotated[str, Field(pattern=r"^[1-9][0-9]?x[1-9][0-9]?$")], ...] = Field(
        ("1x1", "2x2", "3x1"), min_length=1
    )
    """Levels of the spatial pyramid, each as ROWSxCOLUMNS."""
    power: float = Field(0.2, gt=0, le=1)
    """Exponent of the signed power normalisation."""
    word_norm: float = Field(0, ge=0, le=1)
    """Each word's sum is divided by this power of its length: 0 not at all, 1 to unit length."""

    @property
    def grids(self) -> list[tuple[int, ...]]:
        """The (rows, columns) of each level."""
        return [tuple(map(int, level.split("x"))) for level in self.pyramid]

    def encoded_width(self, descriptor_width: int, sift: bool = True) -> int:
        """The length of an image's vector, for descriptors of this length."""
        regions = sum(rows * columns for rows, columns in self.grids)
        width = regions * self.n_words * self.projected_width(descriptor_width, sift)
        if width > MAX_WIDTH:
            raise InputError(
                f"Each image would take {width:,} dimensions, and the limit is {MAX_WIDTH:,}. "
                "Lower n_words or pca_components, or use a smaller pyramid."
            )
        return width

    @model_validator(mode="after")
    def _enough_words(self) -> Self:
        if self.n_neighbors > self.n_words:
            raise ValueError(f"n_neighbors = {self.n_neighbors} exceeds n_words = {self.n_words}")
        if self.n_words > self.sample_size:
            raise ValueError(f"n_words = {self.n_words} exceeds sample_size = {self.sample_size}")
        return self
