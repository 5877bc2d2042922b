"""A release in brief, as Markdown."""

import os
import re
from collections.abc import Iterable, Sequence
from typing import Any

from vladdask import units
from vladdask.store import Store
from vladdask.store.pointer import current_name

ROWS = 20
# An underscore inside a word is not markup. The last two cases would become links.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~#!$@]|(?<![^\W_])_|_(?![^\W_])|:(?=/)|(?<=www)\.")


def escape(text: str) -> str:
    """Text that reads as itself in Markdown, also in a table's cell."""
    return _MARKUP.sub(_entity, " ".join(text.splitlines()))


def _entity(character: re.Match[str]) -> str:
    return f"&#{ord(character[0])};"


def release_markdown(store_location: str | os.PathLike[str]) -> str:
    """The current release: its accuracy, what to fix, what changed, and what it cost."""
    store = Store.open(store_location)
    release = store.read(current_name(store)).attrs
    summary = release["summary"]
    findings = store.read(release["report"]).attrs if release["report"] else {}
    weakest = [(name, f"{share:.0%}", n) for name, share, n in findings.get("weakest", [])]
    skipped = [(file["path"], file["reason"]) for file in summary["skipped"]]
    counts = {kind.capitalize(): f"{count:,}" for kind, count in summary["images"].items()}
    blocks = [
        f"# Release {summary['release']} of {escape(store.location)}",
        _headline(summary),
        _table(list(counts), [list(counts.values())]),
        _to_fix(findings),
        _table(("Weakest classes", "Accuracy", "Images scored"), weakest),
        _table(("Label", "Taken for", "Times"), findings.get("confusions", [])),
        _table(("Skipped file", "Reason"), skipped[:ROWS]),
        "\n".join(f"- {escape(note)}" for note in release["notes"][:ROWS]),
        _table(("Stage", "Seconds"), [(s, f"{t:.1f}") for s, t in summary["seconds"].items()]),
        _table(("Stored", "Size"), [(kind, units.size(n)) for kind, n in summary["disk"].items()]),
        "`vladdask report STORE` writes the full page, with pictures.",
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _headline(summary: dict[str, Any]) -> str:
    images = units.count(summary["images"]["total"], "image")
    classes = units.count(len(summary["classes"]), "class")
    if summary["accuracy"] is None:
        return f"{images}, {classes}. There is no estimate of accuracy."
    accuracy = f"**{summary['accuracy']:.1f}%** ({escape(summary['estimate'])})"
    return f"{images}, {classes}. Mean per-class accuracy: {accuracy}."


def _to_fix(findings: dict[str, Any]) -> str:
    nouns = {
        "suspects": "likely wrong label",
        "identical": "duplicate set",
        "near": "near-duplicate pair",
    }
    found = [units.count(findings[key], noun) for key, noun in nouns.items() if findings.get(key)]
    return f"To look at: {', '.join(found)}." if found else ""


def _table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    body = [[escape(str(cell)) for cell in row] for row in rows]
    lines = [header, ["---"] * len(header), *body] if body else []
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
