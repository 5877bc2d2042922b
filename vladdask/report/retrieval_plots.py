"""The retrieval paper's three figures, drawn from an evaluation's result."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

HASHES = ("rlpi", "itq", "pca-rr", "pcah", "lsh", "sklsh")
EMBEDDINGS = ("index", "rlpi-supervised", "rlpi", "lge", "pca", "raw")
# A method looks the same in every figure. Dashed ones have seen the gallery's labels.
STYLES: dict[str, dict[str, Any]] = {
    "index": {"color": "#000000", "linestyle": "--"},
    "rlpi-supervised": {"color": "#d55e00", "linestyle": "--"},
    "rlpi": {"color": "#d55e00", "linewidth": 2.4},
    "lge": {"color": "#0072b2"},
    "pca": {"color": "#009e73"},
    "raw": {"color": "#888888"},
    "itq": {"color": "#0072b2"},
    "pca-rr": {"color": "#56b4e9"},
    "pcah": {"color": "#009e73"},
    "lsh": {"color": "#cc79a7"},
    "sklsh": {"color": "#e69f00"},
}
Row = Mapping[str, Any]


def draw_figures(result: Row) -> dict[str, bytes]:
    """Each figure that the evaluated methods allow, by name, as a PNG file."""
    figures = {
        "hashes": _compare(result, HASHES, "RLPI and the hashes"),
        "dimensions": _across_dimensions(result),
        "embeddings": _compare(result, EMBEDDINGS, "RLPI, LGE and PCA"),
    }
    return {name: _png(figure) for name, figure in figures.items() if figure is not None}


def _png(figure: Figure) -> bytes:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=130)
    return picture.getvalue()


def _compare(result: Row, methods: Sequence[str], title: str) -> Figure | None:
    by_method = {row["method"]: row for row in result["results"]}
    rows = [by_method[method] for method in methods if method in by_method]
    if not rows:
        return None
    figure = _figure(result, title, 10.5)
    for axes, measure in zip(figure.subplots(1, 2), ("precision", "recall"), strict=True):
        for row in rows:
            label = f"{row['method']}, mAP {row['map']:.2f}"
            axes.plot(row["returned"], row[measure], label=label, **STYLES[row["method"]])
        _dress(axes, measure)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure


def _across_dimensions(result: Row) -> Figure | None:
    methods = list(dict.fromkeys(row["method"] for row in result["sweep"]))
    if not methods:
        return None
    figure = _figure(result, "Dimensions", 2.5 + 3 * len(methods))
    panels = figure.subplots(1, len(methods), sharey=True, squeeze=False)[0]
    for axes, method in zip(panels, methods, strict=True):
        rows = [row for row in result["sweep"] if row["method"] == method]
        for step, row in enumerate(rows):
            colour = colormaps["viridis"](0.9 * (1 - step / max(1, len(rows) - 1)))
            label = f"{row['dimensions']}, mAP {row['map']:.2f}"
            axes.plot(row["returned"], row["precision"], label=label, color=colour)
        _dress(axes, "precision")
        axes.label_outer()
        axes.set_title(method)
        axes.legend(frameon=False, fontsize="small")
    return figure


def _figure(result: Row, title: str, width: float) -> Figure:
    figure = Figure(figsize=(width, 4.2), layout="constrained")
    figure.suptitle(
        f"{title}: {result['features']}, {result['queries']:,} queries, "
        f"a gallery of {result['gallery']:,} in {len(result['classes']):,} classes",
        parse_math=False,
        wrap=True,
    )
    return figure


def _dress(axes: Axes, measure: str) -> None:
    axes.set(xlabel="Images returned", ylabel=f"Mean {measure}", ylim=(0, 1.02))
    axes.set_xlim(left=0)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
