"""Finding damaged objects: quickly from a listing, or fully from their checksums."""

from collections import defaultdict
from collections.abc import Iterable
from functools import partial

from vladdask.errors import DamagedError
from vladdask.store.files import FileInfo
from vladdask.store.layout import KINDS, RECORD
from vladdask.store.objects import Store

Inventory = dict[str, dict[str, FileInfo]]


def take_inventory(store: Store) -> Inventory:
    """The files of every object, complete or not."""
    objects: Inventory = defaultdict(dict)
    for kind in KINDS:
        for key, info in store.files.walk(kind).items():
            name, _, file = key.removeprefix(f"{kind}/").partition("/")
            if file:
                objects[f"{kind}/{name}"][file] = info
    return dict(objects)


def size(inventory: Inventory, name: str) -> int:
    return sum(info.size for info in inventory.get(name, {}).values())


def _damage(store: Store, inventory: Inventory, since: float, name: str) -> DamagedError | None:
    found = inventory.get(name, {})
    try:
        stored = store.read(name)
        marked = not found.keys() <= {RECORD, *stored.files}
        for key, (length, _) in stored.files.items():
            info = found.get(key)
            if marked or info is None or info.size != length or info.changed >= since:
                stored.file(key)
    except DamagedError as error:
        return error
    return None


def find_damage(
    store: Store, inventory: Inventory, names: Iterable[str], since: float = 0
) -> list[DamagedError]:
    """Check these objects. A file of the right size that is older than `since` is not read."""
    checked = store.each(partial(_damage, store, inventory, since), sorted(names))
    return [error for error in checked if error]


def remove_damage(store: Store, last_release: str | None) -> list[DamagedError]:
    """Delete what is unfinished or damaged, so that a run makes it again.

    What has not changed since the last release was written was checked by that release's run.
    """
    inventory = take_inventory(store)
    complete = {name for name, files in inventory.items() if RECORD in files}
    record = inventory.get(last_release or "", {}).get(RECORD)
    damage = find_damage(store, inventory, complete, record.changed if record else 0)
    store.delete_all((inventory.keys() - complete) | {error.name for error in damage})
    return damage
