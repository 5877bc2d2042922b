"""The environment variables under which Prefect runs."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager


def no_telemetry() -> dict[str, str]:
    """The variables that turn Prefect's analytics off, less any that the user has set."""
    wanted = {"DO_NOT_TRACK": "1", "PREFECT_SERVER_ANALYTICS_ENABLED": "false"}
    return {name: value for name, value in wanted.items() if name not in os.environ}


@contextmanager
def variables(values: Mapping[str, str]) -> Iterator[None]:
    """Set these variables, and afterwards put back what was there."""
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
