"""One flat, validated settings model, built from a preset, a TOML file and overrides."""

import difflib
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import Field, ValidationError, model_validator

from vladdask.config.classifier import ClassifierSettings
from vladdask.config.deep import DeepSettings
from vladdask.config.encoding import EncodingSettings, VocabularySettings
from vladdask.config.index import IndexSettings
from vladdask.config.operation import Limits, OperationSettings
from vladdask.config.presets import PRESETS
from vladdask.config.sift import SiftSettings
from vladdask.errors import InputError

__all__ = [
    "PRESETS",
    "ClassifierSettings",
    "DeepSettings",
    "EncodingSettings",
    "IndexSettings",
    "Limits",
    "OperationSettings",
    "Settings",
    "SiftSettings",
    "VocabularySettings",
    "load_settings",
]


class Settings(
    OperationSettings,
    Limits,
    IndexSettings,
    ClassifierSettings,
    EncodingSettings,
    VocabularySettings,
    SiftSettings,
    DeepSettings,
):
    seed: int = Field(0, ge=0, lt=2**32)
    """Seed of every random choice."""

    @model_validator(mode="after")
    def _check_width(self) -> Self:
        if self.features == "sift":
            self.encoded_width(self.sift_width)
        return self

    @property
    def aggregated(self) -> bool:
        """Whether an image has many descriptors, which a vocabulary turns into one vector."""
        return self.features == "sift" or self.pooling == "vlad"


def load_settings(
    preset: str | None = None,
    config: str | os.PathLike[str] | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> Settings:
    """Overrides win over the file, and the file over the preset, which the file may name."""
    written = _read_toml(Path(config)) if config else {}
    named = str(written.pop("preset", "default"))
    preset = preset or named
    if preset not in PRESETS:
        raise InputError(f"There is no preset {preset!r}. Choose from {', '.join(PRESETS)}.")
    try:
        return Settings.model_validate({**PRESETS[preset], **written, **(overrides or {})})
    except ValidationError as error:
        raise InputError(" ".join(_explain(problem) for problem in error.errors())) from None


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the settings file {path}: {error}") from None


def _explain(problem: Mapping[str, Any]) -> str:
    message = problem["msg"].removeprefix("Value error, ").rstrip(".")
    if not problem["loc"]:
        return f"Bad settings: {message}."
    name = str(problem["loc"][0])
    if problem["type"] != "extra_forbidden":
        return f"Bad setting {name} = {problem['input']!r}: {message}."
    close = difflib.get_close_matches(name, Settings.model_fields, n=1)
    return f"There is no setting {name!r}." + (f" Did you mean {close[0]!r}?" if close else "")
