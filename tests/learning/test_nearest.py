import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vladdask.encoding.codes import unit_rows
from vladdask.learning import nearest
from vladdask.learning.nearest import Table
from vladdask.learning.ranking import Ranking


@given(st.integers(1, 60), st.integers(1, 20), st.integers(1, 9), st.integers(0, 99))
def test_a_ranking_in_blocks_is_a_stable_sort(columns, top, blocks, seed):
    scores = np.random.default_rng(seed).integers(0, 4, (3, columns)).astype(np.float32)
    ranking = Ranking(3, min(top, columns))
    for block in np.array_split(np.arange(columns), blocks):
        ranking.add(scores[:, block], block)
    assert (ranking.best()[1] == np.argsort(-scores, axis=1, kind="stable")[:, :top]).all()


@given(st.integers(0, 12), st.integers(1, 40), st.integers(1, 70), st.integers(1, 50))
def test_search_finds_the_highest_cosines_that_exist(asked, n, width, top):
    codes = np.random.default_rng(n).integers(-127, 128, (asked + n, width), np.int8)
    scores, rows = Table(codes[asked:]).nearest(codes[:asked], top)
    cosines = unit_rows(codes[:asked]) @ unit_rows(codes[asked:]).T
    np.testing.assert_allclose(scores, -np.sort(-cosines)[:, :top], atol=1e-6)
    np.testing.assert_allclose(scores, np.take_along_axis(cosines, rows, 1), atol=1e-6)


@pytest.mark.parametrize("top", [5, 2000])
def test_threads_and_batches_change_no_bit(monkeypatch, top):
    monkeypatch.setattr(nearest, "BYTES_PER_THREAD", 1)
    codes = np.random.default_rng(0).integers(-1, 2, (2500, 5), np.int8)
    together = Table(codes).nearest(codes[:515], top, threads=3)
    for row in (0, 511, 514):
        for alone, batch in zip(Table(codes).nearest(codes[[row]], top), together, strict=True):
            np.testing.assert_array_equal(alone[0], batch[row])


def test_the_index_imports_no_heavy_library():
    code = "import sys, vladdask.learning.index; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"sklearn", "scipy.linalg", "scipy.sparse", "dask", "faiss"} & set(loaded)
