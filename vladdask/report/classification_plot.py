"""The classification paper's figure: accuracy against training size, for each K."""

import io
from typing import Any

from matplotlib.figure import Figure


def plot_accuracy(results: list[dict[str, Any]]) -> bytes:
    """A PNG of an evaluation's results, with the paper's figures as crosses."""
    figure = Figure(figsize=(6.4, 4.4), dpi=150, layout="constrained")
    axes = figure.subplots()
    for k in dict.fromkeys(row["neighbors"] for row in results):
        rows = [row for row in results if row["neighbors"] == k]
        sizes, means, spreads = ([row[key] for row in rows] for key in ("train", "mean", "std"))
        name = rows[0]["method"] if k is None else "VLAD" if k == 1 else f"VLAD-LLC, K = {k}"
        style = "s--" if k == 1 else "o-"
        bars = axes.errorbar(sizes, means, spreads, fmt=style, capsize=3, markersize=4, label=name)
        if published := [(row["train"], row["paper"]) for row in rows if row["paper"]]:
            colour = bars.lines[0].get_color()
            axes.plot(
                *zip(*published, strict=True),
                "x",
                color=colour,
                markersize=9,
                label=f"{name}, paper",
            )
    axes.set_xticks(sorted({row["train"] for row in results}))
    axes.set(xlabel="Training images per class", ylabel="Mean per-class accuracy, %")
    axes.grid(alpha=0.3)
    for text in axes.legend().get_texts():
        text.set_parse_math(False)
    image = io.BytesIO()
    figure.savefig(image, format="png")
    return image.getvalue()
