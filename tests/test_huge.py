"""Positions and offsets past 32 bits."""

import numpy as np
import pytest

import pyops
from tests.support.data import random_bits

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


def test_a_small_view_with_huge_strides(xp):
    block = xp.zeros(2**32 + 64, "u1")
    x = xp.lib.stride_tricks.as_strided(block, (3, 50), (2**31 + 3, 1))
    x[...] = xp.asarray(random_bits(x.shape, "u1"))
    assert xp.array_equal(pyops.pad(x, 2, "wrap"), xp.pad(x.copy(), 2, "wrap"))
    assert xp.array_equal(pyops.flip(x[:, ::2]), x[::-1, ::2][:, ::-1])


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
