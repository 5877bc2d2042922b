"""Fetching a backbone's weights, and recognising them again.

A release keeps a record of them: the `name` of a Hugging Face repository or of a folder, the
repository's `revision`, the `sha256` of the weights, and the `config_sha256` of timm's settings.
"""

import hashlib
import os
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from vladdask.config import DeepSettings, Settings
from vladdask.errors import InputError, TransientError

REPOSITORIES = {
    "vgg16": "timm/vgg16.tv_in1k",
    "vgg16-fc2": "timm/vgg16.tv_in1k",
    "dinov2": "timm/vit_small_patch14_dinov2.lvd142m",
}
# Only safetensors are read, since the older checkpoints are pickles.
WEIGHTS = "model.safetensors"
CONFIG = "config.json"


def fetch_weights(settings: Settings) -> dict[str, str]:
    """Bring the weights of `settings.features` to this machine, and return their record."""
    require_extra()
    folder = Path(settings.features).expanduser().absolute()
    if settings.features not in REPOSITORIES and (folder / CONFIG).is_file():
        return {"name": str(folder), **_checksums(folder)}
    repository = REPOSITORIES.get(settings.features) or _repository(settings.features)
    folder = _download(repository, "main")
    return {"name": repository, "revision": folder.name, **_checksums(folder)}


def locate_weights(record: dict[str, str]) -> Path:
    """The folder that holds exactly the recorded weights."""
    require_extra()
    name = record["name"]
    folder = _download(name, record["revision"]) if "revision" in record else Path(name)
    if not _checksums(folder).items() <= record.items():
        raise InputError(
            f"The weights in {folder} are not the recorded ones (SHA-256 {record['sha256']}, "
            f"{CONFIG} {record['config_sha256']}). Restore them, or run again to use these."
        )
    return folder


def identify(settings: Settings, record: dict[str, str]) -> dict[str, Any]:
    """What determines a backbone's features. Where the weights came from does not."""
    named = settings.features if settings.features in REPOSITORIES else None
    checksums = {key: record[key] for key in ("sha256", "config_sha256")}
    return settings.part(DeepSettings) | {"features": named} | checksums


def require_extra() -> None:
    if not (find_spec("torch") and find_spec("timm")):
        raise InputError(
            'Deep features need torch and timm. In a clone of vladdask, run: pip install ".[deep]"'
        )
    # The hub's client reads this once, when timm or this module imports it.
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")


def _repository(name: str) -> str:
    if name.startswith(("hf-hub:", "timm/")):
        return name.removeprefix("hf-hub:")
    import timm

    try:
        repository = getattr(timm.get_pretrained_cfg(name), "hf_hub_id", None)
    except RuntimeError:
        repository = None
    if not repository:
        raise InputError(
            f"There are no features {name!r}. Choose sift, {', '.join(REPOSITORIES)}, a pretrained "
            f"timm model such as resnet50.a1_in1k, or a folder with {CONFIG} and {WEIGHTS}."
        )
    return str(repository)


def _download(repository: str, revision: str) -> Path:
    """A cached copy wins, so that nightly runs need no network and keep their weights."""
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    def fetch(file: str) -> Path:
        cached = try_to_load_from_cache(repository, file, revision=revision)
        if isinstance(cached, str):
            return Path(cached)
        return Path(hf_hub_download(repository, file, revision=revision))

    try:
        # The weights come from the commit that the configuration comes from.
        revision = fetch(CONFIG).parent.name
        return fetch(WEIGHTS).parent
    except (
        errors.HFValidationError,
        errors.RepositoryNotFoundError,
        errors.RevisionNotFoundError,
        errors.RemoteEntryNotFoundError,
    ):
        raise InputError(
            f"Hugging Face offers no {CONFIG} and {WEIGHTS} at {repository!r}. "
            "Check the name, or set HF_TOKEN if the model is gated."
        ) from None
    except OSError as error:
        raise TransientError(
            f"Cannot download {repository} ({type(error).__name__}). Without a network, "
            "copy a Hugging Face cache that holds it, and name that cache in HF_HOME."
        ) from None


def _checksums(folder: Path) -> dict[str, str]:
    return {"sha256": _sha256(folder / WEIGHTS), "config_sha256": _sha256(folder / CONFIG)}


def _sha256(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"Cannot read the model file {path}: {error.strerror}.") from None
