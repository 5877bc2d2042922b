"""The Jinja environment of our pages. It escapes every value."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from vladdask import units


def clip(text: object, length: int = 160) -> str:
    """Text of bounded length, cut in the middle, since a path's end says the most."""
    text = str(text)
    return text if len(text) <= length else f"{text[: length // 2]}…{text[1 - length // 2 :]}"


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("vladdask.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "clip": clip,
        "counted": units.count,
        "size": units.size,
        "number": "{:,}".format,
        "percent": "{:.0%}".format,
    }
    return environment
