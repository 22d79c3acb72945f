"""pad_grad on each kernel, and faults that other libraries have had."""

import hypothesis
import hypothesis.strategies as st
import ml_dtypes
import numpy as np
import pytest

import pyops
from tests.cases.pad import MODES
from tests.cases.pad_grad import reference, sample_for
from tests.support.data import assert_close, assert_same_values, random_numbers
from tests.support.gradients import numeric_gradient
from tests.support.threads import assert_repeatable

LAYOUTS = {
    "even planes": ((3, 16, 64), [(0, 0), (1, 1), (1, 1)]),
    "odd planes": ((5, 9, 37), [(0, 0), (3, 2), (2, 3)]),
    "small planes": ((70, 5, 3), [(0, 0), (1, 2), (2, 1)]),
    "long rows": ((3, 5000), [(0, 0), (200, 300)]),
    "one side": ((4, 40), [(2, 0), (0, 11)]),
    "channels last": ((2, 5, 6, 24), [(0, 0), (1, 1), (2, 2), (0, 0)]),
    "pixels": ((2, 9, 11, 3), [(0, 0), (1, 1), (2, 2), (0, 0)]),
    "wide pads": ((3, 9, 21), [(0, 0), (20, 7), (33, 300)]),
    "wide pads of long rows": ((2, 3, 4101), [(0, 0), (1, 0), (9001, 4300)]),
    "wide pads of long cells": ((2, 70, 101), [(3, 1), (150, 90), (0, 0)]),
    "large volumes": ((2, 5, 40, 210), [(0, 0), (2, 3), (0, 1), (3, 4)]),
    "tiny rows": ((3001, 4), [(0, 0), (3, 1)]),
    "many tiny volumes": ((31, 4, 5, 7), [(0, 0), (1, 3), (4, 4), (1, 4)]),
    "four axes": ((3, 2, 3, 2, 5), [(0, 0), (1, 1), (0, 1), (2, 0), (1, 2)]),
    "large planes of short rows": ((2, 801, 13), [(0, 0), (3, 2), (2, 3)]),
    "large planes of pixels": ((2, 301, 21, 3), [(0, 0), (1, 1), (2, 2), (0, 0)]),
    "long lines of odd cells": ((2, 9, 131, 29), [(0, 0), (1, 1), (2, 3), (0, 0)]),
    "long lines of pixels": ((2, 5, 1301, 3), [(0, 0), (0, 1), (4, 1), (0, 0)]),
    "large planes of few rows": ((3, 6, 900), [(0, 0), (3, 3), (4, 4)]),
    "wide pads of large planes": ((2, 31, 21), [(0, 0), (20, 37), (33, 300)]),
    "rows beyond any block": ((2, 17_001), [(1, 0), (9000, 8001)]),
    "long planes of short rows": ((2, 2001, 3), [(1, 0), (5, 40), (2, 1)]),
    "volumes": ((2, 4, 5, 16), [(0, 0), (1, 1), (7, 1), (1, 1)]),
    "a batch of planes": ((33, 11, 19), [(0, 0), (4, 1), (2, 3)]),
    "a batch of volumes": ((17, 6, 9, 13), [(0, 0), (1, 2), (3, 0), (2, 2)]),
    "a short batch of volumes": ((9, 5, 4, 7), [(0, 0), (6, 2), (1, 1), (0, 3)]),
    "a batch with channels last": ((19, 5, 13, 67), [(0, 0), (4, 4), (3, 1), (0, 0)]),
    "wide edges of tall planes": ((3, 70, 90), [(0, 0), (130, 9), (2, 40)]),
    "wide edges of volumes": ((2, 3, 21, 301), [(0, 0), (2, 1), (45, 33), (9, 0)]),
    "wide edges with channels last": ((2, 5, 31, 75), [(0, 0), (17, 30), (120, 9), (0, 0)]),
}


def check(device, sample, arrangement="dense"):
    dx = sample(pyops.pad_grad, lambda grad: device.put(grad, arrangement))
    assert_same_values(device.download(dx), sample(reference))


@pytest.mark.parametrize(("shape", "widths"), LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_sums(shape, widths, mode, dtype, device):
    for arrangement in "dense", "offset by an element", "pitched":
        check(device, sample_for(shape, dtype, widths, mode), arrangement)


_AXIS = st.tuples(
    st.integers(1, 20), st.integers(-3, 12), st.integers(-3, 12), st.sampled_from(MODES)
)


@hypothesis.given(axes=st.lists(_AXIS, min_size=1, max_size=3), dtype=st.sampled_from(["f2", "f4"]))
def test_random_layouts(axes, dtype, device):
    hypothesis.assume(all(n + min(before, 0) + min(after, 0) > 0 for n, before, after, _ in axes))
    shape, before, after, modes = zip(*axes, strict=True)
    check(device, sample_for(shape, dtype, list(zip(before, after, strict=True)), modes))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("dtype", ["f2", "f8"])
def test_tiny_rows_with_any_number_of_sources(mode, dtype, device):
    for width, cell in (2, 1), (3, 1), (2, 2), (3, 3), (9, 1):
        for before in range(1, 10):
            widths = [(0, 0), (before, 2 * before - 1), (0, 0)]
            check(device, sample_for((70, width, cell), dtype, widths, mode))


def test_known_sums(device):
    dx = pyops.pad_grad(device.put(np.arange(1.0, 9)), 2, "reflect")
    assert device.download(dx).tolist() == [3, 14, 13, 6]


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_sums_of_a_half_type_do_not_stall(dtype, device):
    dx = pyops.pad_grad(device.put(np.ones(4097, dtype)), (4095, 0), "edge")
    assert device.download(dx).tolist() == [4096, 1]


def test_a_nan_stays_in_its_cell(device):
    grad = np.ones((10, 34), "f4")
    grad[0, 5], grad[3, 33], grad[9, 0] = np.nan, np.inf, np.nan
    for mode in MODES:
        dx = device.download(pyops.pad_grad(device.put(grad), 1, mode))
        np.testing.assert_array_equal(dx, reference(grad, 1, mode))


def test_a_broadcast_gradient_counts_the_copies(device):
    dx = pyops.pad_grad(device.broadcast(np.float32(1), (4, 6)), 1, "edge")
    assert device.download(dx).tolist() == [[4, 2, 2, 4]] * 2


@pytest.mark.parametrize(
    ("shape", "width"), [((40, 66, 66), 1), ((200_001,), 90_000), ((500, 501), 5)]
)
@pytest.mark.parametrize("mode", ["edge", "symmetric"])
def test_sums_have_the_same_bits_every_time(shape, width, mode, device):
    grad = random_numbers(shape, "f4")
    on_device = device.put(grad)
    dx = assert_repeatable(lambda: device.download(pyops.pad_grad(on_device, width, mode)))
    assert_close(dx, reference(grad, width, mode))


@pytest.mark.parametrize("mode", MODES)
def test_the_gradient_matches_finite_differences(mode):
    x, widths = random_numbers((4, 3), "f8"), [(-1, 5), (7, 2)]
    grad = random_numbers((8, 12), "f8")
    expected = numeric_gradient(lambda v: pyops.pad(v, widths, mode), x, grad)
    np.testing.assert_allclose(pyops.pad_grad(grad, widths, mode), expected, atol=1e-7)
