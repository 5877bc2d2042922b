"""The process of a temporary Prefect server: `python -m vladdask.flows.server_process`.

It prints its port once it can answer, and exits when standard input closes, as that does however
its parent ends. Its database is its own, so that any number of them can run at once.
"""

import asyncio
import gc
import os
import shutil
import socket
import sys
import tempfile
import threading
from contextlib import AsyncExitStack


def _exit_with_parent(home: str) -> None:
    sys.stdin.read()
    shutil.rmtree(home, ignore_errors=True)
    os._exit(0)


async def _create_tables() -> None:
    """A flow run needs no more than these, and replaying every migration takes five seconds."""
    from prefect.server.database import provide_database_interface
    from sqlalchemy.schema import CreateIndex, CreateTable

    database = provide_database_interface()
    async with (await database.engine()).begin() as connection:
        for table in database.Base.metadata.tables.values():
            await connection.execute(CreateTable(table))
            for index in table.indexes:
                if index.unique:
                    await connection.execute(CreateIndex(index))


async def _serve(scheduling: bool) -> None:
    import uvicorn
    from prefect.server.api.server import create_app

    app = create_app()
    async with AsyncExitStack() as stack:
        if scheduling:
            # This migrates the database and starts the background services.
            await stack.enter_async_context(app.router.lifespan_context(app))
        else:
            await _create_tables()
        gc.freeze()
        gc.enable()
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        print(listener.getsockname()[1], flush=True)
        # Nobody reads the pipe after this, so a service that wrote to it would block.
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        config = uvicorn.Config(app, lifespan="off", log_level="error")
        await uvicorn.Server(config).serve([listener])


def main() -> None:
    # Importing Prefect makes millions of objects and no garbage.
    gc.disable()
    with tempfile.TemporaryDirectory(prefix="vladdask-prefect-") as home:
        threading.Thread(target=_exit_with_parent, args=(home,), daemon=True).start()
        os.environ.update(
            PREFECT_HOME=home,
            PREFECT_SERVER_DATABASE_CONNECTION_URL=f"sqlite+aiosqlite:///{home}/prefect.db",
            PREFECT_SERVER_REGISTER_BLOCKS_ON_START="false",
            PREFECT_SERVER_UI_ENABLED="false",
        )
        asyncio.run(_serve(scheduling="--scheduling" in sys.argv))


if __name__ == "__main__":
    main()
