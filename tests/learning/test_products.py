import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from vladdask.encoding.codes import unit_rows
from vladdask.learning.products import add_weighted_sums, code_products, cosines, project


def random_codes(count, width, seed=0):
    return np.random.default_rng(seed).integers(-128, 128, (count, width), dtype=np.int8)


@given(st.integers(0, 40), st.integers(0, 40), st.integers(1, 2200))
@example(7, 17, 1025)
def test_products_are_exact(m, n, width):
    left, right = random_codes(m, width), random_codes(n, width, 1)
    assert np.array_equal(code_products(left, right), left.astype(int) @ right.T)
    assert np.array_equal(code_products(left), left.astype(int) @ left.T)


@pytest.mark.parametrize("width", [130_048, 131_072, 262_144, 300_001])
def test_extreme_codes_do_not_overflow(width):
    codes = np.repeat(np.array([[-128], [127]], np.int8), width, axis=1)
    assert np.array_equal(code_products(codes), codes.astype(int) @ codes.T)
    assert np.allclose(cosines(codes), [[1, -1], [-1, 1]])


def test_extreme_sums_do_not_overflow():
    codes, sums = np.full((1101, 4), -128, np.int8), np.zeros((2, 4), np.float32)
    add_weighted_sums(codes, np.tile([1.0, -1.0], (1101, 1)), sums)
    assert np.allclose(sums, [[-550.5], [550.5]])


def test_widths_must_agree():
    with pytest.raises(ValueError, match="widths 4 and 5"):
        code_products(random_codes(2, 4), random_codes(2, 5))


def test_cosines_do_not_depend_on_the_grouping():
    codes = random_codes(50, 3000)
    codes[3] = 0
    whole = cosines(codes)
    assert np.allclose(whole, unit_rows(codes) @ unit_rows(codes).T, atol=1e-5)
    assert np.array_equal(whole[:20, 20:], cosines(codes[:20], codes[20:]))
    assert np.array_equal(whole[20:, :20], cosines(codes[20:], codes[:20]))


@given(st.integers(1, 30), st.integers(1, 700), st.sampled_from([0.0, 0.1, 1.0]))
def test_thin_products_match_numpy(count, width, density):
    random, codes = np.random.default_rng(0), random_codes(count, width)
    coefficients = random.normal(size=(count, 5)) * (random.random((count, 5)) < density)
    sums = np.ones((5, width), np.float32)
    add_weighted_sums(codes, coefficients, sums)
    assert np.allclose(sums, 1 + coefficients.T @ unit_rows(codes), atol=2e-4)
    assert np.allclose(project(codes, sums), unit_rows(codes) @ sums.T, atol=1e-4)
