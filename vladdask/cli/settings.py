"""A flag for every setting, made from the settings model so that the two cannot differ."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any, Literal, get_origin

from cyclopts import Group, Parameter

from vladdask.cli.flags import split
from vladdask.config import PRESETS, Settings

_CHOICE = Group.create_ordered("Preset")
_SETTINGS = Group.create_ordered("Settings, which override the preset and the file")


def _words(value: Any) -> str:
    if isinstance(value, tuple):
        return ",".join(map(_words, value))
    return f"{value:.4g}" if isinstance(value, float) else str(value).lower()


def _flag(name: str, kind: Any, **shown: Any) -> inspect.Parameter:
    annotation = Annotated[kind | None, Parameter(**shown)]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


def _flags() -> list[inspect.Parameter]:
    flags = [
        _flag("preset", str, group=_CHOICE, help=f"{', '.join(PRESETS)}."),
        _flag("config", str, group=_CHOICE, help="A TOML file of settings."),
    ]
    for name, field in Settings.model_fields.items():
        kind = field.annotation
        simple = kind in (bool, int, float) or get_origin(kind) is Literal
        usual = _words(PRESETS["default"].get(name, field.default))
        shown = {"help": f"{field.description} [default: {usual}]", "group": _SETTINGS}
        negative = {"negative": f"--no-{name.replace('_', '-')}"} if kind is bool else {}
        flags.append(_flag(name, kind if simple else str, **shown, **negative))
    return flags


def with_settings(command: Callable[..., Any]) -> Callable[..., Any]:
    """Replace a command's `**settings` by those flags. It receives only the ones given."""
    signature = inspect.signature(command)
    own = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]

    @functools.wraps(command)
    def wrapper(*arguments: Any, **given: Any) -> Any:
        for name, field in Settings.model_fields.items():
            if name in given and get_origin(field.annotation) is tuple:
                given[name] = split(given[name])
        return command(*arguments, **given)

    parameters = [*own, *_flags()]
    wrapper.__dict__["__signature__"] = signature.replace(parameters=parameters)
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper
