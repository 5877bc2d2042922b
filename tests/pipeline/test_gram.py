import numpy as np
import pytest

from tests.pipeline.vectors import make_collection, make_job
from vladdask.encoding.codes import quantise, unit_rows
from vladdask.learning.products import cosines
from vladdask.pipeline import gram as stage
from vladdask.pipeline.gram import compute_gram, plan_panels
from vladdask.pipeline.sums import weighted_sums

VECTORS = np.random.default_rng(0).normal(size=(260, 70))


@pytest.fixture(autouse=True)
def small_panels(monkeypatch):
    monkeypatch.setattr(stage, "PANEL_ROWS", 80)


@pytest.mark.parametrize("shard_size", [10, 40])
def test_the_matrix_and_its_block_count_do_not_depend_on_shards(cluster, tmp_path, shard_size):
    job = make_job(cluster, tmp_path, shard_size=shard_size)
    gram = compute_gram(job, make_collection(job, VECTORS[:240]))
    expected = cosines(quantise(VECTORS[:240]))
    assert np.array_equal(gram.load(job.store), expected)
    assert len(gram.objects) == 6
    rows = np.array([200, 3, 77])
    assert np.array_equal(gram.subset(rows).load(job.store), expected[np.ix_(rows, rows)])


def test_added_and_removed_images_keep_the_blocks(cluster, tmp_path):
    job = make_job(cluster, tmp_path, shard_size=20)
    before = compute_gram(job, make_collection(job, VECTORS[:240]))
    kept = np.arange(260) % 9 > 0
    after = compute_gram(job, make_collection(job, VECTORS).subset(np.flatnonzero(kept)))
    assert set(before.objects) < set(after.objects)
    assert len(after.objects) == len(before.objects) + 4
    assert np.array_equal(after.load(job.store), cosines(quantise(VECTORS[kept])))


def test_many_small_runs_leave_few_panels(cluster, tmp_path):
    job, panels = make_job(cluster, tmp_path), []
    for count in range(5, 150, 5):
        collection = make_collection(job, VECTORS[:count])
        panels = plan_panels(collection, set(panels))
        assert sorted(shard for panel in panels for shard in panel) == collection.shards
        assert len(panels) <= stage.SMALL_PANELS_TOLERATED + count // 40
        assert set(plan_panels(collection, set(panels))) == set(panels)


def test_weighted_sums_across_workers(cluster, tmp_path):
    random, job = np.random.default_rng(0), make_job(cluster, tmp_path)
    vectors, coefficients = random.normal(size=(1500, 70)), random.normal(size=(1500, 3))
    coefficients[::7] = 0
    found = weighted_sums(job, make_collection(job, vectors), coefficients)
    assert np.allclose(found, coefficients.T @ unit_rows(quantise(vectors)), atol=2e-3)
