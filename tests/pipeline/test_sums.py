import numpy as np
import pytest

from tests.pipeline.vectors import make_job
from vladdask.pipeline import sums


@pytest.mark.parametrize("count", [1, 3, 4, 11])
def test_the_driver_adds_few_matrices_and_leaves_none(cluster, tmp_path, monkeypatch, count):
    job = make_job(cluster, tmp_path)
    terms = np.random.default_rng(count).integers(-9, 9, (count, 2, 5)).astype(np.float32)
    names = [job.store.write_scratch({"sums": term}) for term in terms]
    monkeypatch.setattr(sums, "FAN_IN", 3)
    [few] = sums.condense(job, [names], "sums")
    assert len(few) <= 3
    job.store.delete_all(set(few) - set(names))
    assert np.array_equal(sums.total(job, names), terms.sum(axis=0))
    assert job.store.names("scratch/") == []
