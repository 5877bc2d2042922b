"""The Markdown artifact that sums up a flow run."""

from collections.abc import Mapping, Sequence
from typing import Any

from prefect.artifacts import create_markdown_artifact

from vladdask.report.markdown import escape, release_markdown

from .observer import optional


def write_summary(job: str, keywords: Mapping[str, Any], result: Mapping[str, Any]) -> None:
    with optional("summary artifact"):
        published = job == "run" and not keywords.get("dry_run")
        markdown = release_markdown(keywords["out"]) if published else result_markdown(result)
        create_markdown_artifact(markdown, key=f"vladdask-{job}")


def result_markdown(result: Mapping[str, Any]) -> str:
    """A list of the result's plain values, and a table of an evaluation's methods."""
    lines = [f"- {escape(name)}: {_cell(value)}" for name, value in _plain(result).items()]
    if rows := [_plain(row) for row in result.get("results", ())]:
        lines += ["", *_table(rows)]
    return "\n".join(lines)


def _plain(record: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in record.items() if isinstance(value, str | int | float)}


def _table(rows: Sequence[Mapping[str, Any]]) -> list[str]:
    columns = list(dict.fromkeys(name for row in rows for name in row))
    cells = [[_cell(row.get(name, "")) for name in columns] for row in rows]
    header = [[escape(name) for name in columns], ["---"] * len(columns)]
    return [f"| {' | '.join(line)} |" for line in header + cells]


def _cell(value: str | float) -> str:
    return f"{value:.3f}" if isinstance(value, float) else escape(str(value))
