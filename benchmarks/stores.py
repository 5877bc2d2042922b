"""Running single stages on the collection of a published store."""

from contextlib import contextmanager

import vladdask
from vladdask.pipeline.cluster import Cluster
from vladdask.pipeline.job import Job
from vladdask.pipeline.observer import Observer


@contextmanager
def open_job(location):
    """A job on two workers, and the collection. The classifiers that it trains are removed."""
    model = vladdask.open(location)
    store, kinds = model.store, ("classifiers/", "scratch/")
    kept = {name for kind in kinds for name in store.names(kind)}
    with Cluster(workers=2) as cluster:
        cluster.client.wait_for_workers(2)
        try:
            yield Job(cluster, Observer(), store, model.release.settings), model.release.collection
        finally:
            store.delete_all({name for kind in kinds for name in store.names(kind)} - kept)
