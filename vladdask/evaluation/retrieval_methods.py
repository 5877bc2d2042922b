"""Fitting one of the paper's methods on a gallery, and scoring it on the queries."""

from collections.abc import Sequence
from typing import Any

from vladdask.arrays import Array
from vladdask.config import Settings
from vladdask.errors import InputError
from vladdask.evaluation.relevance import judge, rank_by_cosine, summarise
from vladdask.learning.hashes import Hash
from vladdask.learning.methods import METHODS

# The first dimensions of these methods are their solution with fewer, so one fit gives the sweep.
SWEPT = ("pca", "lge", "rlpi")
DIMENSIONS = (10, 25, 50, 100, 200)


def choose_methods(names: Sequence[str] | None) -> list[str]:
    """All by default. `index` stands for the index that `search` uses."""
    known = [*METHODS, "index"]
    for name in names or ():
        if name not in known:
            raise InputError(f"There is no method {name!r}. Choose from {', '.join(known)}.")
    return list(dict.fromkeys(names or known))


def score_method(
    name: str,
    queries: Array,
    query_labels: Array,
    gallery: Array,
    labels: Array,
    settings: Settings,
) -> list[dict[str, Any]]:
    """The method's result, followed by those at other numbers of dimensions if it is swept."""
    supervised, sweep = name == "rlpi-supervised", DIMENSIONS if name in SWEPT else ()
    method = METHODS[name]()
    parameters = {
        "n_neighbors": settings.graph_neighbors,
        "alpha": settings.rlpi_alpha,
        "random_state": settings.seed,
    }
    if not isinstance(method, Hash):
        most = int(labels.max()) if supervised else max((settings.n_components, *sweep))
        parameters["n_components"] = most
    method.set_params(**{k: v for k, v in parameters.items() if k in method.get_params()})
    indexed = method.fit_transform(gallery, labels if supervised else None)
    asked, width = method.transform(queries), indexed.shape[1]

    def score(count: int) -> dict[str, Any]:
        ranked = rank_by_cosine(asked[:, :count], indexed[:, :count], settings.seed)
        return summarise(name, count, judge(ranked, query_labels, labels), labels)

    if not sweep:
        # Raw coordinates are as many as the images, which says nothing about the features.
        return [score(width) | ({"dimensions": None} if name == "raw" else {})]
    counts = sorted({min(count, width) for count in sweep})
    return [score(min(settings.n_components, width)), *map(score, counts)]
