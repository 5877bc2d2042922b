"""Named sets of ordinary settings, laid over the field defaults, which are the papers'."""

from typing import Any

_DEFAULT: dict[str, Any] = {
    "max_height": 1024,
    "max_area": 120_000,
    "min_area": 30_000,
    "bin_sizes": (2, 4, 8, 16),
    "contrast_threshold": 0.001,
    "root_sift": True,
    "pca_components": 62,
    "position_weight": 1.0,
    "n_words": 128,
    "power": 0.5,
    "word_norm": True,
}

PRESETS: dict[str, dict[str, Any]] = {
    "paper": {},
    "default": _DEFAULT,
    "accurate": _DEFAULT | {"n_words": 256},
}
