"""`evaluate classification` and `evaluate retrieval`."""

from dataclasses import asdict, dataclass
from typing import Any

from cyclopts import App, Parameter

from vladdask import api
from vladdask.cli.flags import HERE, Json, Labels, Source, Where, numbers, split
from vladdask.cli.output import show, show_json, show_table
from vladdask.cli.progress import watching
from vladdask.cli.settings import with_settings

app = App(name="evaluate", help="Measure classification or retrieval on labelled images.")


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Files:
    labels: Labels = None
    out: str = "evaluation"
    """The folder for the JSON and the plots."""
    store: str | None = None
    """A store that keeps features for later evaluations. A cluster's workers must reach it."""


FILES = Files()


@app.command
@with_settings
def classification(
    source: Source,
    /,
    *,
    protocol: str | None = None,
    train: str | None = None,
    test: int | None = None,
    repeats: int = 5,
    neighbors: str | None = None,
    files: Files = FILES,
    json: Json = False,
    where: Where = HERE,
    **settings: Any,
) -> None:
    """Mean per-class accuracy of VLAD and VLAD-LLC, over random splits.

    Parameters
    ----------
    protocol
        caltech101, caltech256 or sports8, which set --train, --test and --neighbors.
    train
        Training images for each class, or several sizes such as 15,30.
    test
        Most test images for each class. By default, the rest.
    repeats
        Random splits.
    neighbors
        Values of K to compare with plain VLAD, such as 2,3,4,5.
    """
    sweeps = {"train": numbers("--train", train), "neighbors": numbers("--neighbors", neighbors)}
    options = {**sweeps, **asdict(files), **where.options(), **settings}
    with watching() as observer:
        found = api.evaluate_classification(
            source, protocol=protocol, test=test, repeats=repeats, observer=observer, **options
        )
    if json:
        show_json(found)
        return
    rows = [
        (
            row["method"],
            row["neighbors"] or "-",
            row["train"],
            f"{row['mean']:.2f} ± {row['std']:.2f}",
            row["paper"] or "-",
        )
        for row in found["results"]
    ]
    show_table(("Method", "K", "Train", "Accuracy, %", "Paper"), rows)
    show(f"{len(found['classes'])} classes, {repeats} splits. JSON and plot are in {files.out}.")


@app.command
@with_settings
def retrieval(
    source: Source,
    /,
    *,
    protocol: str | None = None,
    queries: int | None = None,
    gallery: int | None = None,
    methods: str | None = None,
    files: Files = FILES,
    json: Json = False,
    where: Where = HERE,
    **settings: Any,
) -> None:
    """mAP, precision and recall of RLPI, its baselines and the index that `search` uses.

    Parameters
    ----------
    protocol
        caltech70: the first 70 object classes, and 500 queries.
    queries
        Images drawn as queries. They enter no fit.
    gallery
        Gallery images for each class. By default, all that are not queries.
    methods
        Some of raw, pca, lge, rlpi, rlpi-supervised, lsh, pcah, pca-rr, itq, sklsh and index.
    """
    options = {
        "methods": methods and split(methods),
        **asdict(files),
        **where.options(),
        **settings,
    }
    with watching() as observer:
        found = api.evaluate_retrieval(
            source,
            protocol=protocol,
            queries=queries,
            gallery=gallery,
            observer=observer,
            **options,
        )
    if json:
        show_json(found)
        return
    rows = [
        (r["method"], f"{r['map']:.3f}", f"{r['precision_at_10']:.3f}") for r in found["results"]
    ]
    show_table(("Method", "mAP", "Precision at 10"), rows)
    show(f"JSON and plots are in {files.out}.")
