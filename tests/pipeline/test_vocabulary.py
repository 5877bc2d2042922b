import numpy as np

from vladdask.config import load_settings
from vladdask.encoding import kmeans
from vladdask.pipeline import vocabulary
from vladdask.store import Store


def test_dask_ml_learns_the_same_words_as_a_plain_loop(tmp_path, monkeypatch):
    random, store = np.random.default_rng(0), Store.create(tmp_path)
    arrays = {
        "descriptors": random.integers(0, 256, (1100, 128), np.uint8),
        "positions": random.random((1100, 2), np.float32),
    }
    sample = store.write("samples/drawn", arrays)
    monkeypatch.setattr(kmeans, "BLOCK", 500)
    words = []
    for few in (0, 3):
        monkeypatch.setattr(vocabulary, "FEW_BLOCKS", few)
        name, settings = f"vocabularies/{few}", load_settings("paper", None, {"n_words": 8})
        vocabulary.fit_vocabulary(name, store, sample, settings, [])
        words.append(store.read(name)["words"])
    assert words[0].shape == (8, 128)
    assert np.array_equal(*words)
