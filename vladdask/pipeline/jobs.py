"""The jobs by name. Each is `function(cluster, observer, **keywords)`, and returns JSON."""

import importlib
from collections.abc import Callable
from typing import Any

JOBS = {
    "run": ("vladdask.pipeline.run", "run"),
    "evaluate-classification": ("vladdask.pipeline.evaluate_classification", "evaluate"),
    "evaluate-retrieval": ("vladdask.pipeline.evaluate_retrieval", "evaluate"),
    "predict": ("vladdask.pipeline.predict", "predict"),
}


def job_function(job: str) -> Callable[..., dict[str, Any]]:
    module, name = JOBS[job]
    function: Callable[..., dict[str, Any]] = getattr(importlib.import_module(module), name)
    return function
