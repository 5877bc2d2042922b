import pytest

from tests.flows.processes import PREFECT, Api, environment, free_port, running
from tests.runs import wait_until


@pytest.fixture(scope="session")
def api(tmp_path_factory):
    """A server as a user would start it."""
    home, port = tmp_path_factory.mktemp("server"), free_port()
    command = [*PREFECT, "server", "start", "--host", "127.0.0.1", "--port", port, "--no-ui"]
    flush = {"PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1"}
    with running(command, environment(home, **flush), cwd=home) as server:
        client = Api(f"http://127.0.0.1:{port}/api")
        wait_until(lambda: server.poll() is not None or client.is_up())
        assert server.poll() is None
        yield client
