import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from vladdask.encoding.fixed_point import Panels, as_points


@given(st.integers(0, 20), st.integers(1, 70), st.integers(1, 140))
def test_products_are_exact(n_points, n_vectors, width):
    rng = np.random.default_rng(0)
    points, vectors = (rng.integers(-3000, 3000, (count, width)) for count in (n_points, n_vectors))
    products = Panels(as_points(vectors, 1), width).products(as_points(points, 1))
    assert np.array_equal(products[:, :n_vectors], points @ vectors.T)
    assert not products[:, n_vectors:].any()
