"""Checking that each worker runs our version and sees the same source and store as we do."""

import importlib.metadata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from vladdask import __version__
from vladdask.errors import InputError, VladdaskError
from vladdask.store import Store, layout
from vladdask.store.files import open_files

if TYPE_CHECKING:
    from distributed import Client


@dataclass(frozen=True)
class Probe:
    """A worker reaches `location` if it finds any of `keys` there."""

    role: str
    location: str
    keys: tuple[str, ...]

    @classmethod
    def among(cls, role: str, location: str, paths: Sequence[str]) -> Self:
        """A few files spread over many, since any one of them may vanish."""
        return cls(role, location, tuple(paths[:: max(1, len(paths) // 8)]))

    @classmethod
    def of_object(cls, store: Store, name: str) -> Self:
        return cls("store", store.location, (f"{name}/{layout.RECORD}",))

    def problem(self) -> str | None:
        cause = ""
        try:
            if any(open_files(self.location).exists(key) for key in self.keys):
                return None
        except VladdaskError as error:
            cause = f" ({error})"
        return f"cannot reach the {self.role} {self.location}{cause}"


def problems(version: str, probes: tuple[Probe, ...]) -> str:
    """Why this process cannot work for the driver, or nothing."""
    if version != __version__:
        return f"has vladdask {__version__}, not {version}"
    return " and ".join(filter(None, (probe.problem() for probe in probes)))


def refuse(found: dict[str, str]) -> InputError:
    lines = [f"Worker {address} {problem}." for address, problem in sorted(found.items())]
    remedy = "Each worker needs this version of vladdask, and the same paths or URLs as the driver."
    more = [f"So do {len(lines) - 10} more."] if len(lines) > 10 else []
    return InputError("\n".join([*lines[:10], *more, remedy]))


def check_workers(client: "Client", probes: tuple[Probe, ...]) -> None:
    # Only a function of the standard library can run on a worker that lacks vladdask.
    versions = client.run(importlib.metadata.version, "vladdask", on_error="return")
    found = {
        address: f"has vladdask {version}, not {__version__}"
        if isinstance(version, str)
        else "does not have vladdask installed"
        for address, version in versions.items()
        if version != __version__
    }
    if fit := [address for address in versions if address not in found]:
        answers = client.run(problems, __version__, probes, workers=fit, on_error="return")
        found |= {address: str(answer) for address, answer in answers.items() if answer}
    if found:
        raise refuse(found)
