"""What a worker keeps in memory between tasks: models and matrices read from the store."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

T = TypeVar("T")

_slots: dict[str, tuple[Hashable, Any]] = {}
_filling = threading.RLock()


def cached(slot: str, key: Hashable, make: Callable[[], T]) -> T:
    """The value for `key`, made once. A slot holds one value, which bounds the memory."""
    with _filling:
        if slot not in _slots or _slots[slot][0] != key:
            _slots.pop(slot, None)
            _slots[slot] = key, make()
        return cast(T, _slots[slot][1])


def release(*slots: str) -> None:
    """Empty these slots, or all of them."""
    for slot in slots or list(_slots):
        _slots.pop(slot, None)
