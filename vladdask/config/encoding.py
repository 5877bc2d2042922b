"""Settings of the vocabulary and of VLAD-LLC. The field defaults are the paper's."""

from pydantic import Field

from vladdask.config.group import Group


class VocabularySettings(Group):
    n_words: int = Field(64, ge=1)
    """Words in the vocabulary."""
    sample_size: int = Field(1_000_000, ge=1)
    """Descriptors that the vocabulary is learned from."""
    sample_images: int = Field(4096, ge=1)
    """Most images, drawn uniformly, that those descriptors come from."""


class EncodingSettings(Group):
    n_neighbors: int = Field(4, ge=1)
    """K, the words that reconstruct each descriptor. 1 is plain VLAD."""
