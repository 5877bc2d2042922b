"""The one file that changes: which release is current, and the history of all of them."""

from dataclasses import asdict, dataclass, field
from typing import Any

from vladdask.errors import DamagedError, InputError
from vladdask.store.layout import POINTER
from vladdask.store.objects import Store
from vladdask.store.records import seal, unseal

HISTORY_LENGTH = 400


@dataclass(frozen=True)
class Pointer:
    current: str | None = None
    history: list[dict[str, Any]] = field(default_factory=list)
    """One `entry` for each release, oldest first. It outlives the releases that are pruned."""


def entry(store: Store, name: str) -> dict[str, Any]:
    summary = store.read(name).attrs["summary"]
    return {"name": name} | {k: summary[k] for k in ("release", "created", "images", "accuracy")}


def read_pointer(store: Store) -> Pointer:
    data = store.files.read(POINTER)
    if data is None:
        return Pointer()
    if (attributes := unseal(data)) is None:
        raise DamagedError("releases", f"{POINTER} fails its checksum")
    return Pointer(**attributes)


def current_name(store: Store) -> str:
    """The name of the published release."""
    if (name := read_pointer(store).current) is None:
        raise InputError(f"{store.location} has no release yet. Let `vladdask run` finish first.")
    return name


def write_pointer(store: Store, pointer: Pointer) -> None:
    store.files.write(POINTER, seal(asdict(pointer)), durable=True)


def publish(store: Store, name: str) -> None:
    """Make a saved release the current one."""
    history = [*read_pointer(store).history, entry(store, name)]
    write_pointer(store, Pointer(name, history[-HISTORY_LENGTH:]))


def recover_pointer(store: Store) -> None:
    """Replace a damaged pointer with one to the newest release that can be read."""
    history = [entry(store, stored.name) for stored in store.find("releases/")]
    history.sort(key=lambda item: item["created"])
    write_pointer(store, Pointer(history[-1]["name"] if history else None, history))
