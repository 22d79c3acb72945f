"""The accuracy of lrn and its gradient on each kernel, and values outside the usual range."""

import ml_dtypes
import numpy as np
import pytest

import pyops
from tests.cases.lrn import Exact
from tests.support.data import epsilon, random_bits, random_numbers, widened
from tests.support.threads import assert_repeatable

# A shape, its channel axis and how it lies in memory.
LAYOUTS = {
    "odd planes": ((2, 37, 7, 9), 1, "dense"),
    "even planes": ((2, 21, 4, 6), 1, "dense"),
    "misaligned planes": ((2, 21, 4, 6), 1, "offset by an element"),
    "three planes": ((2, 3, 7, 10), 1, "dense"),
    "seven planes": ((2, 7, 5, 5), 1, "dense"),
    "eleven planes": ((2, 11, 4, 5), 1, "dense"),
    "many planes": ((1, 83, 2, 5), 1, "dense"),
    "wide planes": ((1, 13, 1201), 1, "dense"),
    "pitched planes": ((2, 18, 3, 10), 1, "pitched"),
    "wide planes of short pitched rows": ((2, 9, 310, 5), 1, "pitched"),
    "channels last": ((45, 24), 1, "dense"),
    "odd channels last": ((3, 15, 23), 2, "dense"),
    "misaligned channels last": ((45, 24), 1, "offset by an element"),
    "pitched channels last": ((9, 35), 1, "pitched"),
    "three channels": ((401, 3), 1, "dense"),
    "one long pixel": ((1, 4500), 1, "dense"),
    "one strided pixel": ((1, 40), 1, "every other"),
    "scattered": ((2, 3, 19, 2, 3), 2, "reversed"),
}
each_layout = pytest.mark.parametrize(("shape", "axis", "lie"), LAYOUTS.values(), ids=LAYOUTS)
each_dtype = pytest.mark.parametrize("dtype", ["f2", ml_dtypes.bfloat16, "f4", "f8"])


def assert_within(actual, exact, size):
    """The stated bound: 1e-5 or 1e-12 of `size`, and for a half type one rounding more."""
    bound = (1e-12 if actual.itemsize == 8 else 1e-5) * size
    if actual.itemsize == 2:
        least = float(ml_dtypes.finfo(actual.dtype).smallest_subnormal)
        bound += np.maximum(epsilon(actual.dtype) * abs(exact), least) / 2
    finite = np.isfinite(exact)
    np.testing.assert_array_equal(widened(actual)[~finite], exact[~finite])
    assert (abs(widened(actual)[finite] - exact[finite]) <= bound[finite]).all()


def check(device, x, lie="dense", **options):
    grad = random_numbers(x.shape, x.dtype, 1)
    exact, on_device = Exact(x, **options), device.put(x, lie)
    y, dx = (device.place(random_bits(x.shape, x.dtype), lie) for _ in range(2))
    _, scale = pyops.lrn(on_device, **options, return_scale=True, out=(y.array, None))
    pyops.lrn_grad(device.put(grad, lie), on_device, **options, out=dx.array)
    scale = device.download(scale)
    assert scale.dtype == ("f8" if x.itemsize == 8 else "f4")
    assert_within(scale, exact.scale, abs(exact.scale))
    assert_within(y.read(), exact.y, abs(exact.y))
    assert_within(dx.read(), *exact.gradient(grad))


@each_layout
@each_dtype
def test_windows(shape, axis, lie, dtype, device):
    x = random_numbers(shape, dtype)
    for size in (*range(1, 13), 70):
        check(device, x, lie, size=size, alpha=1.1, axis=axis)
    for size, before in (2, 1), (4, 2), (6, 0), (6, 5), (10, 5), (9, 0), (300, 299):
        check(device, x, lie, size=size, alpha=1.1, axis=axis, before=before)


@each_dtype
@pytest.mark.parametrize("beta", [0.75, 0.5, 1, 0.3, 2.5, -0.6, 0])
@pytest.mark.parametrize("axis", [0, 1])
def test_powers_over_a_wide_range(beta, axis, dtype, device):
    reach = 0.5 if dtype == "f2" else 60 if dtype == "f8" else 5
    sizes = np.expand_dims(np.logspace(-reach, reach, 41), axis)
    x = (sizes * (0.5 + abs(random_numbers((41, 41), "f8")))).astype(dtype)
    check(device, x, alpha=0.9, beta=beta, k=0.0, axis=axis)


@each_layout
@pytest.mark.parametrize("outlier", [np.inf, np.nan, 1e15])
def test_an_outlier_touches_only_its_windows(shape, axis, lie, outlier, device):
    x = random_numbers(shape, "f4")
    x.flat[::61] = x.flat[-1] = outlier
    for size in 4, 7, 14:
        check(device, x, lie, size=size, alpha=1.0, beta=0.25, axis=axis)


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_scales_that_are_zero_or_negative(axis, dtype, device):
    x = np.round(random_numbers((20, 24), dtype) * 4)
    x[5:12, 8:17] = 0
    for beta in 0.75, 0.5, 1, 2, -1, 0:
        for alpha, k in (1, 0), (1, -20.5), (-1, 20.5):
            check(device, x, size=3, alpha=alpha, beta=beta, k=k, axis=axis, average=False)


@pytest.mark.parametrize(("shape", "axis"), [((3, 40, 1103), 1), ((3001, 43), 1), ((130_000,), 0)])
def test_threads_do_not_change_a_bit(shape, axis):
    x, grad = random_numbers(shape, "f4"), random_numbers(shape, "f4", 1)
    options = {"size": 6, "alpha": 1.0, "axis": axis}
    exact = Exact(x, **options)
    assert_within(assert_repeatable(lambda: pyops.lrn(x, **options)), exact.y, abs(exact.y))
    dx = assert_repeatable(lambda: pyops.lrn_grad(grad, x, **options))
    assert_within(dx, *exact.gradient(grad))
