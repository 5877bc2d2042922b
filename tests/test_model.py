import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import vladdask


def test_paths_images_and_arrays_agree(built):
    source, store = built
    model, path = vladdask.open(store), source / "query.png"
    Image.open(source / "bars" / "bars-000.jpg").save(path)
    pixels = np.array(Image.open(path))
    vectors = model.encode([path, str(path), Image.open(path), pixels])
    np.testing.assert_allclose(vectors @ vectors.T, 1, atol=1e-5)
    assert model.encode(np.stack([pixels] * 3)).shape == (3, vectors.shape[1])
    assert model.predict([]) == []
    assert sum(item["probability"] for item in model.predict(pixels)[0]["top"]) == pytest.approx(1)
    for bad, message in ((source / "absent.jpg", "no image or folder"), (7, "not int")):
        with pytest.raises(vladdask.InputError, match=message):
            model.predict(bad)


def test_lazy_encodings_are_aligned_with_their_paths(build, built):
    source, store = built
    Image.new("L", (40, 40)).save(source / "bars" / "a-flat.png")
    (source / "copy.jpg").write_bytes((source / "rings" / "rings-001.jpg").read_bytes())
    build(source, store)
    model = vladdask.open(store)
    paths, encodings = model.encodings()
    assert sorted(paths) == model.release.images.paths
    expected = model.encode([source / path for path in paths])
    np.testing.assert_array_equal(encodings.compute(scheduler="synchronous"), expected)


@pytest.mark.parametrize("command", ["predict", "search", "status"])
def test_a_cold_command_loads_no_heavy_library_and_compiles_nothing(built, command):
    source, store = built
    query = [] if command == "status" else [str(source / "bars" / "bars-000.jpg")]
    script = """
import os, sys
os.environ["NUMBA_DEBUG_CACHE"] = "1"
from vladdask.cli import dispatch
assert dispatch(sys.argv[1:]) == 0
heavy = {"dask", "distributed", "prefect", "sklearn", "torch", "pandas", "matplotlib"}
assert not heavy & sys.modules.keys(), heavy & sys.modules.keys()
"""
    arguments = [sys.executable, "-c", script, command, str(store), *query]
    done = subprocess.run(arguments, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "data saved" not in done.stdout
    assert ("data loaded" in done.stdout) == bool(query)
