"""The commonest mistakes, caught before the seconds that Prefect takes to start."""

import os
from collections.abc import Mapping
from typing import Any

from vladdask.config import Settings
from vladdask.features.weights import require_extra
from vladdask.images.listing import list_source
from vladdask.locations import is_url
from vladdask.store import Store


def preflight(job: str, keywords: Mapping[str, Any]) -> None:
    """Raise what the job itself would raise first."""
    source: str | None = keywords.get("source")
    if source and not is_url(source) and not os.path.isdir(source):
        list_source(source)
    if job == "run" and not is_url(keywords["out"]):
        Store(keywords["out"]).exists()
    settings: Settings | None = keywords.get("settings")
    if settings and settings.features != "sift":
        require_extra()
