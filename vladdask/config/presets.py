"""Named sets of ordinary settings, laid over the field defaults, which are the papers'."""

from typing import Any

_DEFAULT: dict[str, Any] = {
    "max_height": 1024,
    "max_area": 100_000,
    "min_area": 30_000,
    "bin_sizes": (2, 4, 8, 16),
    "smoothing": 0.08,
    "contrast_threshold": 0.0005,
    "context_weight": 0.5,
    "colour_weight": 0.7,
    "root_sift": True,
    "pca_components": 57,
    "whitening": 0.75,
    "position_weight": 0.6,
    "n_words": 128,
    "power": 0.75,
    "word_norm": 0.75,
}

PRESETS: dict[str, dict[str, Any]] = {
    "paper": {},
    "default": _DEFAULT,
    "accurate": _DEFAULT
    | {"n_words": 256, "n_neighbors": 6, "pyramid": ("1x1", "2x2", "3x1", "1x3")},
}
