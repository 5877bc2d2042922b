"""Running a job as a flow for the command line and for Python, with or without a server.

Importing this module does not import Prefect, so that a temporary server can start first.
"""

import logging
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

from vladdask.locations import resolve
from vladdask.pipeline.cluster import Cluster
from vladdask.pipeline.jobs import job_function
from vladdask.pipeline.observer import Observer

from .server import prefect_server

# Somebody is waiting, so these are far shorter than a deployment's.
RETRY_DELAYS = (1, 5)
LOCATIONS = ("source", "out", "store", "labels")


def launch(job: str, cluster: Cluster, observer: Observer, **keywords: Any) -> dict[str, Any]:
    """Run the job `run`, `evaluate-classification`, `evaluate-retrieval` or `predict`.

    Within a flow it is a subflow. Otherwise it uses the server of `PREFECT_API_URL` or of the
    user's profile, or failing that a temporary one.
    """
    shown = _parameters(keywords)

    def prepare() -> None:
        cluster.start()
        job_function(job)

    # The log stays quiet until the server has stopped.
    with ExitStack() as stack, prefect_server(meanwhile=prepare) as recorded:
        from prefect import flow

        from .execute import execute

        stack.enter_context(_quiet())

        # The cluster and the observer are not JSON, so the parameters serve only as a record.
        @flow(name=f"vladdask-{job}", persist_result=False, validate_parameters=False)
        def body(**parameters: Any) -> dict[str, Any]:
            return execute(job, cluster, observer, keywords, RETRY_DELAYS, recorded)

        result: dict[str, Any] = body(**shown)
        return result


def _parameters(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """What the server may keep. `resolve` refuses a URL that holds credentials."""
    shown = {key: value for key, value in keywords.items() if isinstance(value, str | int)}
    shown |= {key: resolve(keywords[key]) for key in LOCATIONS if keywords.get(key)}
    if settings := keywords.get("settings"):
        shown["settings"] = settings.model_dump(mode="json", exclude_defaults=True)
    return shown


@contextmanager
def _quiet() -> Iterator[None]:
    """Keep Prefect's log from the console, unless the caller is a flow. The server still has it."""
    from prefect.context import FlowRunContext

    sink = logging.NullHandler()
    with ExitStack() as restore:
        # The background senders log under their own names when a slow server keeps them waiting.
        for logger in map(logging.getLogger, ("prefect", "EventsWorker", "APILogWorker")):
            restore.callback(setattr, logger, "propagate", logger.propagate)
            restore.callback(logger.removeHandler, sink)
            logger.propagate &= FlowRunContext.get() is not None
            logger.addHandler(sink)
        yield
