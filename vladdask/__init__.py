"""Turn a collection of images into a classifier and a similarity index.

Names are imported on first use, so that a query never loads Dask, Prefect or scikit-learn.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from vladdask.api import evaluate_classification, evaluate_retrieval, predict_to_file, run
    from vladdask.encoding.estimator import VladLLC
    from vladdask.errors import InputError, VladdaskError
    from vladdask.features.sift import dense_sift
    from vladdask.learning.rlpi import RLPI
    from vladdask.learning.svm import LinearSVM
    from vladdask.model import Model, open
    from vladdask.store.maintenance import prune, rollback, status, verify

__version__ = "0.1.0"

__all__ = [
    "RLPI",
    "InputError",
    "LinearSVM",
    "Model",
    "VladLLC",
    "VladdaskError",
    "dense_sift",
    "evaluate_classification",
    "evaluate_retrieval",
    "open",
    "predict_to_file",
    "prune",
    "rollback",
    "run",
    "status",
    "verify",
]

_MODULES = {
    "api": ("evaluate_classification", "evaluate_retrieval", "predict_to_file", "run"),
    "encoding.estimator": ("VladLLC",),
    "errors": ("InputError", "VladdaskError"),
    "features.sift": ("dense_sift",),
    "learning.rlpi": ("RLPI",),
    "learning.svm": ("LinearSVM",),
    "model": ("Model", "open"),
    "store.maintenance": ("prune", "rollback", "status", "verify"),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
