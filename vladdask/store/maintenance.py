"""What `status`, `verify`, `rollback` and `prune` do to a store."""

import os
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from vladdask.errors import DamagedError, InputError
from vladdask.store.integrity import find_damage, size, take_inventory
from vladdask.store.layout import CACHES, RECORD
from vladdask.store.lock import Lock, LockedError, holder
from vladdask.store.objects import Store
from vladdask.store.pointer import Pointer, current_name, read_pointer, write_pointer

Location = str | os.PathLike[str]


def _objects(store: Store, release: str) -> set[str]:
    """What a release cannot do without."""
    return {release, *(o for o in store.read(release).attrs["objects"] if not o.startswith(CACHES))}


def _caches(store: Store, release: str) -> set[str]:
    """Those of its caches that the store still has: they go when a later release replaces it."""
    present = (name for kind in CACHES for name in store.names(f"{kind}/"))
    return set(store.read(release).attrs["objects"]).intersection(present)


def status(location: Location) -> dict[str, Any]:
    """The current release's summary, the `history`, and who is `writing`."""
    store = Store.open(location)
    summary = store.read(current_name(store)).attrs["summary"]
    kept = set(store.names("releases/"))
    history = [{**item, "kept": item["name"] in kept} for item in read_pointer(store).history]
    return {**summary, "history": history, "writing": holder(store)}


def verify(location: Location) -> dict[str, Any]:
    """Check every checksum of every release that is kept. `damaged` lists what failed."""
    store = Store.open(location)
    inventory = take_inventory(store)

    def needed() -> set[str]:
        published = {item["name"] for item in read_pointer(store).history}
        names = {current_name(store), *(name for name in published if store.has(name))}
        for release in list(names):
            with suppress(DamagedError):
                names |= _objects(store, release) | _caches(store, release)
        return names

    names = needed()
    damage = find_damage(store, inventory, names)
    # What a run has pruned in the meantime is not damage.
    still_needed = needed()
    return {
        "objects": len(names),
        "bytes": sum(size(inventory, name) for name in names),
        "damaged": [error.problem for error in damage if error.name in still_needed],
    }


def rollback(location: Location, to: int | None = None) -> dict[str, Any]:
    """Make release `to` current again; by default, the one before the current one."""
    store = Store.open(location)
    with Lock(store, "rollback"):
        current, history = current_name(store), read_pointer(store).history
        kept = {item["release"]: item["name"] for item in history if store.has(item["name"])}
        if to is None:
            now = next(item["release"] for item in history if item["name"] == current)
            to = max((number for number in kept if number < now), default=None)
        if to not in kept:
            wanted = "earlier release" if to is None else f"release {to}"
            raise InputError(f"There is no {wanted}. Kept: {', '.join(map(str, kept))}.")
        if damage := find_damage(store, take_inventory(store), _objects(store, kept[to])):
            raise damage[0]
        write_pointer(store, Pointer(kept[to], history))
    return status(location)


def prune(location: Location, keep: int | None = None) -> dict[str, Any]:
    """Keep the current release and the newest others, `keep` in all, and free the rest.

    `keep` defaults to the release's `keep_releases`. Beside a run nothing is deleted.
    """
    if keep is not None and keep < 1:
        raise InputError("At least one release must be kept.")
    store = Store.open(location)
    try:
        with Lock(store, "prune"):
            settings = store.read(current_name(store)).attrs["settings"]
            freed = sweep(store, keep or settings["keep_releases"], store.names("scans/"))
            return {"freed_bytes": freed, "writing": None}
    except LockedError:
        return {"freed_bytes": 0, "writing": holder(store)}


def sweep(store: Store, keep: int, spared: Iterable[str]) -> int:
    """Delete what no kept release needs, and return the bytes freed. The caller holds the lock."""
    inventory, current = take_inventory(store), current_name(store)
    complete = {name for name, files in inventory.items() if RECORD in files}
    needed = _objects(store, current) | _caches(store, current) | set(spared)
    for item in reversed(read_pointer(store).history):
        if keep > 1 and item["name"] != current and item["name"] in complete:
            with suppress(DamagedError):
                if (objects := _objects(store, item["name"])) <= complete:
                    needed |= objects
                    keep -= 1
    # Manifests go first, so that no release is ever listed without its objects.
    unneeded = inventory.keys() - needed
    manifests = {name for name in unneeded if name.startswith("releases/")}
    store.delete_all(manifests)
    store.delete_all(unneeded - manifests)
    return sum(size(inventory, name) for name in unneeded)
