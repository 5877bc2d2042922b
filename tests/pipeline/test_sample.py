import numpy as np
import pytest
from PIL import Image

import vladdask
from tests.pictures import make_folder, picture
from vladdask.config import load_settings
from vladdask.pipeline.observer import Observer
from vladdask.pipeline.sample import draw_sample
from vladdask.pipeline.workspace import open_workspace


def sample_of(cluster, source, **overrides):
    settings = load_settings("paper", None, {"n_words": 8, **overrides})
    with open_workspace(cluster, Observer(), str(source), settings) as workspace:
        name = draw_sample(workspace.corpus, sorted(workspace.labels))
        return workspace.job.store.read(name)["descriptors"]


def rows(path):
    return {row.tobytes() for row in vladdask.dense_sift(np.array(Image.open(path))).descriptors}


@pytest.fixture
def source(tmp_path):
    """One picture has most of the descriptors, so its shard needs more than an even share."""
    folder = make_folder(tmp_path / "photos", 6)
    picture("rings", 99, (480, 400)).convert("L").save(folder / "rings" / "large.png")
    return folder


def test_every_descriptor_is_as_likely_as_any_other(cluster, source):
    everything = sample_of(cluster, source)
    large = rows(source / "rings" / "large.png")
    share = np.mean([row.tobytes() in large for row in everything])
    drawn = [row.tobytes() in large for row in sample_of(cluster, source, sample_size=4000)]
    assert len(drawn) == 4000
    assert share > 0.5
    assert np.mean(drawn) == pytest.approx(share, abs=0.025)
    assert np.mean(drawn[:1000]) == pytest.approx(share, abs=0.05)


def test_the_sample_depends_on_the_seed_and_not_on_the_shards(cluster, source):
    one, other, reseeded = (
        sample_of(cluster, source, sample_size=900, **change)
        for change in ({"shard_size": 2}, {"shard_size": 99}, {"seed": 1})
    )
    np.testing.assert_array_equal(one, other)
    assert not np.array_equal(one, reseeded)
