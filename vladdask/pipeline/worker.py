"""One process of the local cluster: `python -m vladdask.pipeline.worker`.

It imports its libraries while the scheduler starts, reads the scheduler's address from standard
input, and exits when that closes, as it does however the driver ends.
"""

import asyncio
import gc
import importlib
import logging
import os
import sys
import threading


def _exit_with_driver() -> None:
    sys.stdin.read()
    os._exit(0)


async def _serve(address: str) -> None:
    from distributed import Worker

    async with Worker(
        address, nthreads=1, memory_limit=0, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as worker:
        await worker.finished()


def main() -> None:
    logging.disable(logging.CRITICAL)
    # Importing makes many objects and no garbage.
    gc.disable()
    for module in ("distributed", "vladdask.store.chunks", "vladdask.pipeline.encode"):
        importlib.import_module(module)
    gc.freeze()
    gc.enable()
    if address := sys.stdin.readline().strip():
        threading.Thread(target=_exit_with_driver, daemon=True).start()
        asyncio.run(_serve(address))


if __name__ == "__main__":
    main()
