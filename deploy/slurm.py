"""Run vladdask on SLURM jobs, through dask-jobqueue. See docs/deployment.md.

python deploy/slurm.py /project/images /project/images.zarr --jobs 10 --queue compute
"""

import argparse
import tempfile
from pathlib import Path

from dask_jobqueue import SLURMCluster
from distributed import Client

import vladdask

GIGABYTES_PER_CORE = 4


def parse_options(arguments: list[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Run vladdask on SLURM jobs.")
    parser.add_argument("source", help="images, on a file system that the nodes share")
    parser.add_argument("out", help="the store, likewise")
    parser.add_argument("--preset", help="paper, default or accurate")
    parser.add_argument("--config", help="a TOML file of settings")
    parser.add_argument("--jobs", type=int, default=4, help="SLURM jobs to submit")
    parser.add_argument("--cores", type=int, default=8, help="cores, and so workers, in each job")
    parser.add_argument("--walltime", default="02:00:00")
    parser.add_argument("--queue", help="the partition")
    parser.add_argument("--account")
    parser.add_argument("--interface", help="the network between the nodes, such as ib0")
    return parser.parse_args(arguments)


def make_cluster(options: argparse.Namespace, keys: str) -> SLURMCluster:
    """Other users share the nodes, so every Dask port demands this run's own TLS certificate."""
    return SLURMCluster(
        queue=options.queue,
        account=options.account,
        walltime=options.walltime,
        cores=options.cores,
        processes=options.cores,
        memory=f"{GIGABYTES_PER_CORE * options.cores}GiB",
        interface=options.interface,
        security=True,
        shared_temp_directory=keys,
        # Dask's HTTP pages have no login.
        scheduler_options={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        worker_extra_args=["--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
    )


def main() -> None:
    options = parse_options()
    # The nodes share the home folder, and only its owner can read a temporary folder.
    with (
        tempfile.TemporaryDirectory(prefix=".vladdask-tls-", dir=Path.home()) as keys,
        make_cluster(options, keys) as cluster,
        Client(cluster) as client,
    ):
        cluster.scale(jobs=options.jobs)
        client.wait_for_workers(1)
        summary = vladdask.run(
            options.source,
            out=options.out,
            preset=options.preset,
            config=options.config,
            client=client,
        )
    print(summary)


if __name__ == "__main__":
    main()
