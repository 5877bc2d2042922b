"""Finding the user's Prefect server, or starting a temporary one while Prefect is imported."""

import os
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any

from vladdask.errors import TransientError, VladdaskError

from .environment import no_telemetry, variables


class TemporaryServer:
    """A server on a free loopback port, with a password that only this process knows.

    With `scheduling` it runs the services that turn schedules into flow runs.
    """

    def __init__(self, scheduling: bool) -> None:
        self.password = f"vladdask:{secrets.token_hex(16)}"
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("PREFECT_")}
        own = {
            "PREFECT_SERVER_API_AUTH_STRING": self.password,
            "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
        }
        module = f"{__package__}.server_process"
        self._log = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        # Its own session keeps Ctrl-C from it, so that the flow can still report how it ended.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", module, *(["--scheduling"] if scheduling else [])],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=inherited | own,
            start_new_session=True,
        )

    def wait(self) -> str:
        """The URL of the API, however long a slow machine takes to start it."""
        assert self._process.stdout
        if port := self._process.stdout.readline():
            return f"http://127.0.0.1:{int(port)}/api"
        self._log.seek(0)
        cause = self._log.read().strip().rpartition("\n")[2]
        raise VladdaskError(
            f"The temporary Prefect server did not start: {cause}. "
            "Set PREFECT_API_URL to a running one, or use --no-prefect."
        )

    def close(self) -> None:
        if self._log.closed:
            return
        try:
            self._process.communicate(timeout=10)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        self._log.close()


@contextmanager
def prefect_server(
    scheduling: bool = False, meanwhile: Callable[[], object] = lambda: None
) -> Iterator[bool]:
    """Point Prefect at a server, and yield whether that is the user's own.

    `meanwhile` is called while the server starts.
    """
    with ExitStack() as stack:
        stack.enter_context(variables(no_telemetry()))
        # Only Prefect can tell whether a profile names a server, and importing it takes a second.
        likely = "prefect" not in sys.modules and not os.environ.get("PREFECT_API_URL")
        server = stack.enter_context(closing(TemporaryServer(scheduling))) if likely else None
        meanwhile()
        from prefect.context import FlowRunContext, TaskRunContext
        from prefect.settings import PREFECT_API_URL, temporary_settings

        if FlowRunContext.get() or TaskRunContext.get():
            yield True
        elif url := PREFECT_API_URL.value() or os.environ.get("PREFECT_API_URL"):
            if server:
                server.close()
            with temporary_settings({PREFECT_API_URL: url}):
                _check_server()
                yield True
        else:
            server = server or stack.enter_context(closing(TemporaryServer(scheduling)))
            with _pointed_at(server):
                yield False


def _check_server() -> None:
    from prefect import get_client

    with get_client(sync_client=True) as client:
        if error := client.api_healthcheck():
            raise TransientError(
                f"Cannot reach the Prefect server at {client.api_url.netloc.decode()} "
                f"({type(error).__name__}). Start it, unset PREFECT_API_URL, or use --no-prefect."
            )


@contextmanager
def _pointed_at(server: TemporaryServer) -> Iterator[None]:
    # These are slow to import, and the server is still starting.
    import prefect.flow_engine
    import prefect.task_engine  # noqa: F401
    from prefect import settings
    from prefect.events.worker import EventsWorker

    updates: dict[Any, Any] = {
        settings.PREFECT_API_URL: server.wait(),
        settings.PREFECT_API_AUTH_STRING: server.password,
        settings.PREFECT_LOGGING_TO_API_ENABLED: False,
        settings.PREFECT_CLIENT_CSRF_SUPPORT_ENABLED: False,
        settings.PREFECT_CLIENT_SERVER_VERSION_CHECK_ENABLED: False,
    }
    direct = os.environ.get("no_proxy") or os.environ.get("NO_PROXY", "")
    with variables({"no_proxy": f"{direct},127.0.0.1"}), settings.temporary_settings(updates):
        # Prefect has one sender of events for the process, which keeps to its first server.
        EventsWorker.drain_all(timeout=10, at_exit=False)
        try:
            yield
        finally:
            EventsWorker.drain_all(timeout=10, at_exit=False)
