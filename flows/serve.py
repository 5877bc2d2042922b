"""Running on a schedule from one process, with no work pool."""

import hashlib
import os

from vladdask.config import Settings
from vladdask.errors import InputError
from vladdask.locations import resolve
from vladdask.pipeline.cluster import Cluster
from vladdask.pipeline.observer import Observer
from vladdask.pipeline.preflight import preflight

from .server import prefect_server


def serve(
    source: str,
    out: str,
    cron: str,
    observer: Observer,
    *,
    settings: Settings,
    timezone: str = "UTC",
    labels: str | None = None,
    scheduler: str | None = None,
    workers: int | None = None,
) -> None:
    """Bring `out` up to date at each time of `cron`, until interrupted or terminated.

    A run that falls due during another is cancelled. Without a configured Prefect server, a
    temporary one keeps the schedule.
    """
    # Mistakes are reported now, and not by the first run tonight.
    Cluster(scheduler=scheduler, workers=workers)
    preflight("run", {"source": resolve(source), "out": out, "settings": settings})
    parameters = {
        "source": resolve(source),
        "out": resolve(out),
        "labels": labels and resolve(labels),
        "settings": settings.model_dump(mode="json"),
        "scheduler": scheduler,
        "workers": workers,
    }
    # One deployment for each store, so that several can be served from one server.
    name = f"serve-{hashlib.sha256(os.fsencode(resolve(out))).hexdigest()[:8]}"
    with prefect_server(scheduling=True, meanwhile=lambda: _check(cron, timezone)):
        from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
        from prefect.schedules import Cron
        from prefect.types.entrypoint import EntrypointType

        from .jobs import run

        observer.say(f"Updating {resolve(out)} at {cron} ({timezone}). Stop with Ctrl-C.")
        run.serve(
            name=name,
            schedule=Cron(cron, timezone=timezone),
            parameters=parameters,
            global_limit=ConcurrencyLimitConfig(
                limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW
            ),
            entrypoint_type=EntrypointType.MODULE_PATH,
            print_starting_message=False,
        )


def _check(cron: str, timezone: str) -> None:
    from prefect.client.schemas.schedules import CronSchedule
    from pydantic import ValidationError

    try:
        CronSchedule(cron=cron, timezone=timezone)
    except ValidationError as error:
        raise InputError(
            f"Bad schedule: {error.errors()[0]['msg'].removeprefix('Value error, ').rstrip('.')}. "
            'An example is "0 2 * * *" in Europe/Paris, for two o\'clock each night.'
        ) from None
