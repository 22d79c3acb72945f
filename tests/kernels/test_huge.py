"""Positions and offsets past 32 bits, in layouts that reach kernels of their own."""

import numpy as np
import pytest

import pyops
from tests.cases import pad_grad
from tests.cases.lrn import Exact
from tests.support.data import assert_close, random_bits

pytestmark = pytest.mark.huge


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def xp(request):
    """The library that makes and compares the arrays, where they are."""
    return np if request.param == "cpu" else pytest.importorskip("cupy")


def pattern(xp, shape):
    """Random bytes with a prime period, so that no wrapped offset reads the right value."""
    size, block = int(np.prod(shape)), xp.asarray(random_bits(1_000_003, "u1"))
    return xp.tile(block, size // block.size + 1)[:size].reshape(shape)


def test_only_the_result_passes_two_to_the_31(xp):
    x = pattern(xp, (2, 2**30 - 1))
    result = pyops.pad(x, 1, "reflect", axes=1)
    assert xp.array_equal(result[:, 1:-1], x)
    assert xp.array_equal(result[:, [0, -1]], x[:, [1, -2]])


def test_one_pick_from_each_row_of_a_view_past_two_to_the_32(xp):
    logits = xp.zeros((2**32 // 150_001 + 50, 150_001), "u1")[:, :-1]
    rows = xp.arange(len(logits))
    index = rows * 7919 % 150_000
    logits[rows[-99:], index[-99:]] = xp.arange(1, 100)
    assert xp.array_equal(pyops.index_sample(logits, index[:, None])[:, 0], logits[rows, index])


@pytest.mark.parametrize(("rows", "width", "picks"), [(1, 10**8, 10**8), (5_000_000, 7, 3)])
def test_index_sample_and_its_gradient_on_very_many_picks(rows, width, picks, xp):
    x = (pattern(xp, (rows, width)) & 15).astype("f4")
    index = xp.arange(rows * picks).reshape(rows, picks) * 7919 % width  # no two alike in a row
    picked = pyops.index_sample(x, index)
    assert xp.array_equal(picked, xp.take_along_axis(x, index, 1))
    expected = xp.zeros_like(x)
    expected[xp.arange(rows)[:, None], index] = picked
    assert xp.array_equal(pyops.index_sample_grad(picked, index, x.shape), expected)


@pytest.mark.cuda
@pytest.mark.parametrize("shape", [(2**32 // 4000 + 9, 4000), (2, 2**31 + 9)])
def test_a_gradient_of_more_than_two_to_the_32_slots(shape):
    cupy = pytest.importorskip("cupy")
    index = cupy.full((shape[0], 2), -1)
    dx = pyops.index_sample_grad(cupy.ones(index.shape, "f2"), index, shape)
    assert (dx[:, -1] == 2).all()
    assert cupy.count_nonzero(dx) == shape[0]


@pytest.mark.cuda
def test_where_and_its_gradient_past_two_to_the_32():
    cupy = pytest.importorskip("cupy")
    x = pattern(cupy, (3, 2**31 // 3 * 2 + 5))
    mask = x[0] > 99
    assert cupy.array_equal(pyops.where(mask, x, 7), cupy.where(mask, x, np.uint8(7)))
    grad = (x & 3).astype("f2")
    dx, _ = pyops.where_grad(grad, mask, mask.shape, needs=(True, False))
    assert cupy.array_equal(dx, (grad[0] + grad[1] + grad[2]) * mask)


@pytest.mark.cuda
@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        ((2**32 + 77,), 0),
        ((3, 2**29, 3), 1),
        ((2**32 // 35 + 9, 5, 7), 1),
        ((2, 2**20 + 1, 7, 331), (0, 2)),
    ],
)
def test_each_cuda_kernel_past_two_to_the_32(shape, axis):
    cupy = pytest.importorskip("cupy")
    x = pattern(cupy, shape)
    assert cupy.array_equal(pyops.flip(x, axis), cupy.flip(x, axis))


@pytest.mark.cuda
@pytest.mark.parametrize(
    ("shape", "axis"),
    [((2**32 // 6000 + 9, 20, 300), 1), ((2**32 // 23 + 9, 23), 1), ((3, 2**31 + 9), 0)],
)
def test_each_lrn_kernel_past_two_to_the_32(shape, axis):
    cupy = pytest.importorskip("cupy")
    x = pattern(cupy, shape).astype("f2")
    last = (slice(None), slice(-5, None)) if axis == 0 else slice(-5, None)
    exact = Exact(x[last].get(), alpha=1.0, axis=axis)
    assert_close(pyops.lrn(x, alpha=1.0, axis=axis)[last].get(), exact.y.astype("f2"), 1)
    dx = pyops.lrn_grad(x, x, alpha=1.0, axis=axis)[last].get()
    assert_close(dx, exact.gradient(exact.x)[0].astype("f2"), 1)


@pytest.mark.cuda
@pytest.mark.parametrize("rows", [2**31 // 1002 - 2000, 2**32 // 1000 + 9])
def test_the_rest_of_pad_on_very_many_cells(rows):
    cupy = pytest.importorskip("cupy")
    x = pattern(cupy, (rows, 1002))
    last = x[-9:].get()
    for mode in "maximum", "median", "linear_ramp":
        padded = pyops.pad(x, (0, 1), mode, axes=1)[-9:].get()
        assert np.array_equal(padded, np.pad(last, ((0, 0), (0, 1)), mode))
    dx = pyops.pad_grad(x.astype("f2"), 1, "wrap", axes=1)[-9:].get()
    assert np.array_equal(dx, pad_grad.reference(last.astype("f2"), 1, "wrap", axes=1))
    batch = pyops.pad_batch([x[:2], x], side="before")
    assert cupy.array_equal(batch[1], x)
    assert cupy.array_equal(batch[0, -2:], x[:2])
    halo = pyops.fill_halo(x, 1, "edge", axes=1)[-9:].get()
    assert np.array_equal(halo, np.pad(last[:, 1:-1], ((0, 0), (1, 1)), "edge"))


@pytest.mark.parametrize(
    ("shape", "axes"), [((65_539, 65_537), (1, 0)), ((2**32 // 3 + 11, 3), (1, 0))], ids=str
)
def test_transpose_past_two_to_the_32(shape, axes, xp):
    x = pattern(xp, shape)
    result = pyops.transpose(x, axes)
    # Bands keep the comparison inside a cache.
    step = 2**24 // shape[1]
    for start in range(0, shape[0], step if xp is not np else 29 * step):
        assert xp.array_equal(result[:, start : start + step].T, x[start : start + step])
    assert xp.array_equal(result[:, -99:].T, x[-99:])
