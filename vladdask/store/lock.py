"""One writer for a store: a lease that its holder renews, and that lapses when the holder dies."""

import os
import socket
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, Self

import psutil

from vladdask.errors import TransientError, VladdaskError
from vladdask.store.layout import LOCK
from vladdask.store.objects import Store
from vladdask.store.records import seal, unseal

LEASE_SECONDS = 120.0
RENEW_SECONDS = 15.0


class LockedError(VladdaskError):
    """Another process is writing to the store."""


def _machine() -> str:
    """Containers can share a host name and still not see each other's processes."""
    return f"{socket.gethostname()}:{os.path.realpath('/proc/self/ns/pid').rpartition('/')[2]}"


def _is_live(lease: dict[str, Any] | None) -> bool:
    if not lease:
        return False
    if lease["machine"] != _machine():
        return bool(time.time() - lease["renewed"] < LEASE_SECONDS)
    try:
        process = psutil.Process(lease["pid"])
        reused = abs(process.create_time() - lease["process_created"]) > 2
        return not reused and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def _describe(lease: dict[str, Any]) -> str:
    return (
        f"`vladdask {lease['command']}` (process {lease['pid']} on {lease['host']}, "
        f"since {lease['since']})"
    )


def holder(store: Store) -> str | None:
    """Who is writing to the store, if anyone."""
    lease = unseal(store.files.read(LOCK))
    return _describe(lease) if lease and _is_live(lease) else None


class Lock:
    """Held by `run`, `prune` and `rollback`. The last two are brief, so they are awaited."""

    def __init__(self, store: Store, command: str) -> None:
        self._store = store
        self._lease = {
            "command": command,
            "host": socket.gethostname(),
            "machine": _machine(),
            "pid": os.getpid(),
            "process_created": psutil.Process().create_time(),
            "since": datetime.now(UTC).isoformat(timespec="seconds"),
            "token": os.urandom(8).hex(),
        }
        self._renewing = threading.Lock()
        self._released = threading.Event()

    def __enter__(self) -> Self:
        while True:
            found = self._store.files.read(LOCK)
            lease = unseal(found)
            if not (lease and _is_live(lease)):
                if self._take(found):
                    break
            elif lease["command"] == "run":
                raise LockedError(
                    f"{self._store.location} is in use by {_describe(lease)}. Wait for it to "
                    "end. If it has died, its lock clears by itself."
                )
            time.sleep(0.2)
        threading.Thread(target=self._keep, daemon=True, name="vladdask-lease").start()
        return self

    def _take(self, found: bytes | None) -> bool:
        return self._store.files.swap(LOCK, found, seal({**self._lease, "renewed": time.time()}))

    def _is_ours(self, found: bytes | None) -> bool:
        return (unseal(found) or {}).get("token") == self._lease["token"]

    def renew(self) -> None:
        """Extend the lease, or fail if it has passed to another writer."""
        with self._renewing:
            found = self._store.files.read(LOCK)
            if self._released.is_set() or not (self._is_ours(found) and self._take(found)):
                raise TransientError(f"Lost the lock on {self._store.location} to another run.")

    def _keep(self) -> None:
        while not self._released.wait(RENEW_SECONDS):
            with suppress(VladdaskError):
                self.renew()

    def __exit__(self, *_: object) -> None:
        # Deleting, unlike writing, works on a full disk.
        with self._renewing, suppress(VladdaskError):
            self._released.set()
            if self._is_ours(self._store.files.read(LOCK)):
                self._store.files.delete(LOCK)
