"""The fast layers against the torch layers that they stand in for."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

torch = pytest.importorskip("torch", reason="the deep extra is not installed")

from vladdask.features.deep_int8 import Int8Linear, int8_available  # noqa: E402
from vladdask.features.deep_winograd import WinogradConvolution  # noqa: E402

needs_int8 = pytest.mark.skipif(not int8_available(), reason="8-bit layers need AVX2")
sides = st.integers(1, 40)


@given(st.integers(1, 3), sides, sides, sides, sides, st.booleans())
@torch.inference_mode()
def test_winograd_equals_the_convolution(count, height, width, n_in, n_out, bias):
    torch.manual_seed(0)
    convolution = torch.nn.Conv2d(n_in, n_out, 3, padding=1, bias=bias)
    batch = torch.randn(count, n_in, height, width)
    found = WinogradConvolution(convolution)(batch)
    torch.testing.assert_close(found, convolution(batch), atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    "change", [{"stride": 2}, {"padding": 0}, {"dilation": 2}, {"groups": 2}, {"kernel_size": 5}]
)
def test_winograd_leaves_other_convolutions_alone(change):
    options = {"kernel_size": 3, "padding": 1}
    assert WinogradConvolution.suits(torch.nn.Conv2d(64, 64, **options))
    assert not WinogradConvolution.suits(torch.nn.Conv2d(64, 64, **options | change))


@needs_int8
@given(sides, sides, sides, st.floats(-50, 50), st.sampled_from([0, 1e-3, 1, 100]))
@torch.inference_mode()
def test_int8_stays_within_its_rounding_bound(count, n_in, n_out, offset, spread):
    torch.manual_seed(0)
    linear = torch.nn.Linear(n_in, n_out)
    rows = offset + spread * torch.randn(count, n_in)
    row_step = (rows.amax(1) - rows.amin(1))[:, None] / 255
    peak = linear.weight.abs().amax(1)
    bound = (rows.abs().sum(1)[:, None] * peak / 63 + row_step * n_in * peak) / 2
    assert ((Int8Linear(linear)(rows) - linear(rows)).abs() <= 1.01 * bound + 1e-4).all()


@needs_int8
@torch.inference_mode()
def test_int8_does_not_saturate_at_the_ends_of_both_ranges():
    linear = torch.nn.Linear(64, 32)
    linear.weight.fill_(1)
    rows = torch.ones(8, 64)
    rows[:, 0] = 0
    torch.testing.assert_close(Int8Linear(linear)(rows), linear(rows), atol=1e-3, rtol=0)
