"""Named sets of ordinary settings, laid over the field defaults."""

from typing import Any

PRESETS: dict[str, dict[str, Any]] = {"paper": {}, "default": {}, "accurate": {}}
