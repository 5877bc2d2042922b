"""The Dask cluster that a job runs on: our own on loopback, or one that we borrow."""

import logging
import os
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Self

from vladdask.errors import InputError, TransientError
from vladdask.pipeline import cache
from vladdask.pipeline.fanout import connected
from vladdask.pipeline.local import LocalWorkers, default_count

if TYPE_CHECKING:
    from distributed import Client

CONNECT_SECONDS = 20


class Cluster:
    """Starts when first used, so that a run with nothing to do never pays for it.

    `scheduler` is an address or a scheduler file; TLS comes from Dask's own configuration.
    """

    def __init__(
        self,
        scheduler: str | None = None,
        workers: int | None = None,
        client: "Client | None" = None,
    ) -> None:
        if sum(choice is not None for choice in (scheduler, workers, client)) > 1:
            raise InputError("Give only one of a scheduler, a number of workers and a client.")
        if workers is not None and workers < 1:
            raise InputError(f"The number of workers must be at least 1, not {workers}.")
        self._scheduler, self._given = scheduler, client
        self.borrowed = scheduler is not None or client is not None
        self._count = 0 if self.borrowed else workers
        self._starting: Future[Client] | None = None
        self._guard = threading.Lock()
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        return self

    def start(self) -> "Future[Client]":
        """Begin connecting in the background."""
        with self._guard:
            if self._starting is None:
                pool = ThreadPoolExecutor(1, thread_name_prefix="vladdask-cluster")
                self._starting = pool.submit(self._connect)
                pool.shutdown(wait=False)
            return self._starting

    @property
    def client(self) -> "Client":
        """After a failure to connect, or the loss of a scheduler, the next use connects anew."""
        try:
            client = self.start().result()
        except TransientError:
            self._starting = None
            raise
        if self._scheduler and client.status != "running":
            client.close()
            self._starting = None
            return self.client
        return client

    @property
    def slots(self) -> int:
        """How many tasks can run at once."""
        if self.borrowed:
            with connected():
                return max(1, int(self.client.scheduler_info()["total_threads"]))
        return self._count or default_count()

    def _connect(self) -> "Client":
        if self._given is not None:
            return self._given
        return self._borrow(self._scheduler) if self._scheduler else self._start_local()

    def _borrow(self, scheduler: str) -> "Client":
        from distributed import Client

        self._quieten()
        is_file = os.path.isfile(scheduler)
        if not is_file and ":" not in scheduler:
            raise InputError(f"{scheduler} is neither a scheduler file nor tcp://HOST:PORT.")
        target = {"scheduler_file" if is_file else "address": scheduler}
        try:
            client = Client(**target, timeout=CONNECT_SECONDS, set_as_default=False)
        except OSError as error:
            cause = error.__cause__ or error
            raise TransientError(f"Cannot reach the scheduler at {scheduler}: {cause}") from None
        except (ValueError, TypeError, RuntimeError) as error:
            raise InputError(f"Cannot use the scheduler {scheduler}: {error}") from None
        self._cleanup.callback(client.close)
        return client

    def _start_local(self) -> "Client":
        workers = LocalWorkers(self.slots)
        self._cleanup.callback(workers.stop)
        from distributed import Client, LocalCluster

        self._quieten()
        cluster = LocalCluster(
            n_workers=0,
            threads_per_worker=1,
            host="127.0.0.1",
            protocol="tcp",
            dashboard_address="127.0.0.1:0",
            silence_logs=False,
            scheduler_kwargs={"dashboard": False, "allowed_failures": 1},
        )
        self._cleanup.callback(cluster.close)
        workers.connect(cluster.scheduler_address)
        client = Client(cluster, set_as_default=False)
        self._cleanup.callback(client.close)
        # Also first on the way out, so that no task writes after the job has ended.
        self._cleanup.callback(workers.stop)
        return client

    def _quieten(self) -> None:
        """We report lost workers and schedulers ourselves, in one line."""
        logger = logging.getLogger("distributed")
        self._cleanup.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.CRITICAL)

    def __exit__(self, *_: object) -> None:
        with self._cleanup:
            if self._starting and not self._starting.exception() and self.borrowed:
                client = self._starting.result()
                with suppress(Exception):
                    if client.status == "running":
                        client.run(cache.release, on_error="ignore", callback_timeout=10)
        self._starting = None
