"""Writing to the terminal. Users' names are printed as text, never as markup or escapes."""

import json
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any


def plain(text: object) -> str:
    """Text with control characters, which could drive the terminal, spelled out."""
    return "".join(
        ascii(char)[1:-1] if unicodedata.category(char) in ("Cc", "Cs") else char
        for char in str(text)
    )


def show(text: str = "") -> None:
    print(plain(text))


def complain(message: str) -> None:
    print("\n".join(map(plain, message.split("\n"))), file=sys.stderr)


def show_json(value: Any) -> None:
    print(json.dumps(value, ensure_ascii=False))


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]], words: int = 1) -> None:
    """The first `words` columns are aligned left, and the rest, which hold numbers, right."""
    lines = [list(header), *([plain(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = zip(line, widths, strict=True)
        show(
            "  ".join(
                c.ljust(w) if i < words else c.rjust(w) for i, (c, w) in enumerate(cells)
            ).rstrip()
        )
