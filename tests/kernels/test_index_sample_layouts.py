"""index_sample and its gradient on each kernel, and faults that other libraries have had."""

import ml_dtypes
import numpy as np
import pytest

import pyops
from tests.cases.index_sample import grad_reference, random_indices, reference
from tests.support.data import (
    assert_same_bits,
    assert_same_values,
    random_bits,
    random_numbers,
    random_summands,
)
from tests.support.gradients import numeric_gradient
from tests.support.threads import assert_repeatable

# The shape of x, that of the indices, and how many slots the indices stay within.
LAYOUTS = {
    "many short rows": ((17_000, 5), (17_000, 11), 5),
    "many rows of two picks": ((17_003, 3), (17_003, 2), 3),
    "many rows of three picks": ((16_501, 2), (16_501, 3), 2),
    "few slots for two threads": ((16_403, 27), (16_403, 17), 27),
    "few slots for eight threads": ((16_403, 7), (16_403, 197), 7),
    "a few rows of few slots": ((37, 3), (37, 29), 3),
    "rows in shared memory": ((130, 2001), (130, 2100), 2001),
    "few rows of many picks": ((3, 100), (3, 9001), 100),
    "rows that share their sums": ((1, 300), (70, 333), 300),
    "heavy duplicates": ((40, 700), (40, 600), 2),
    "long rows": ((3, 20_001), (3, 7001), 20_001),
    "few picks of many rows": ((901, 135), (901, 6), 135),
    "runs of short rows": ((8201, 70), (8201, 9), 70),
    "many rows of one slot": ((8201, 1), (8201, 33), 1),
    "rows of a whole block": ((130, 26_001), (130, 9001), 26_001),
    "long rows with duplicates": ((2, 20_001), (2, 9001), 5),
    "long rows in parts": ((2, 150_001), (2, 30_001), 150_001),
    "one long row": ((1, 600_001), (1, 5000), 600_001),
    "rows past the caches": ((3, 270_001), (3, 777), 270_001),
    "long runs in a long row": ((1, 20_001), (1, 270_000), 1),
}
each_layout = pytest.mark.parametrize(("x_shape", "shape", "limit"), LAYOUTS.values(), ids=LAYOUTS)


@each_layout
@pytest.mark.parametrize("dtype", ["f2", "f8"])
def test_values(x_shape, shape, limit, dtype, device):
    x, index = random_bits(x_shape, dtype), random_indices(shape, limit)
    index[:, ::97] = 10**9
    picked = pyops.index_sample(
        device.put(x, "offset by an element"), device.put(index), mode="fill"
    )
    assert_same_bits(device.download(picked), reference(x, index, mode="fill"))


@each_layout
@pytest.mark.parametrize(
    ("dtype", "arrangement"), [("f2", "dense"), ("f4", "dense"), ("f8", "pitched")]
)
def test_sums(x_shape, shape, limit, dtype, arrangement, device):
    grad, index = random_summands(shape, dtype), random_indices(shape, limit)
    index[:, ::97] = 10**9
    expected = grad_reference(grad, index, x_shape, mode="fill")
    inputs = device.put(grad), device.put(index), x_shape
    for deterministic in True, False:
        out = device.place(random_bits(x_shape, dtype), arrangement)
        pyops.index_sample_grad(*inputs, mode="fill", deterministic=deterministic, out=out.array)
        assert_same_values(out.read(), expected)
    with pytest.raises(IndexError, match=r"index 1000000000 at position \(0, 0\)"):
        pyops.index_sample_grad(*inputs)


@each_layout
def test_sums_have_the_same_bits_every_time(x_shape, shape, limit, device):
    grad, index = random_numbers(shape, "f4"), random_indices(shape, limit)
    inputs = device.put(grad), device.put(index), x_shape
    dx = assert_repeatable(lambda: device.download(pyops.index_sample_grad(*inputs)))
    expected = grad_reference(grad, index, x_shape)
    np.testing.assert_allclose(dx, expected, atol=1e-4 * np.abs(expected).max())


# Likewise, for rows that one index picks along axis 1.
ROWS = {
    "an embedding": ((1, 301, 64), (1, 999, 1), 301),
    "tokens": ((5, 40, 24), (5, 17, 1), 40),
    "one index for the batch": ((3, 40, 5, 8), (1, 17, 1, 1), 40),
    "odd rows": ((2, 33, 11), (2, 2500, 1), 33),
    "long rows": ((1, 4, 17_001), (1, 6, 1), 4),
    "rows that share their sums": ((1, 9, 16), (4, 300, 1), 9),
    "long runs": ((1, 50, 8), (1, 70_001, 1), 3),
}
each_rows = pytest.mark.parametrize(("x_shape", "shape", "limit"), ROWS.values(), ids=ROWS)


@each_rows
@pytest.mark.parametrize("dtype", ["u1", "f4", "c16", "S3"])
@pytest.mark.parametrize("arrangement", ["dense", "offset by an element", "pitched"])
def test_whole_rows(x_shape, shape, limit, dtype, arrangement, device):
    x, index = random_bits(x_shape, dtype), random_indices(shape, limit, "i4")
    index[:, ::5] = 10**9
    options = {"mode": "fill", "fill_value": random_bits(1, dtype)[0]}
    picked = pyops.index_sample(device.put(x, arrangement), device.put(index), 1, **options)
    assert_same_bits(device.download(picked), reference(x, index, 1, **options))
    with pytest.raises(IndexError, match="index 1000000000 at position"):
        pyops.index_sample(device.put(x), device.put(index), 1)


@each_rows
@pytest.mark.parametrize(
    ("dtype", "arrangement"), [("f2", "dense"), ("f4", "dense"), ("c8", "dense"), ("f8", "pitched")]
)
def test_sums_of_whole_rows(x_shape, shape, limit, dtype, arrangement, device):
    index = random_indices(shape, limit)
    index[:, ::97] = 10**9
    grad = random_summands((max(shape[0], x_shape[0]), shape[1], *x_shape[2:]), dtype)
    expected = grad_reference(grad, index, x_shape, 1, mode="fill")
    inputs = device.put(grad), device.put(index), x_shape, 1
    for deterministic in True, False:
        out = device.place(random_bits(x_shape, dtype), arrangement)
        pyops.index_sample_grad(*inputs, mode="fill", deterministic=deterministic, out=out.array)
        assert_same_values(out.read(), expected)
    with pytest.raises(IndexError, match="index 1000000000 at position"):
        pyops.index_sample_grad(*inputs)
    noisy = device.put(random_numbers(grad.shape, dtype))
    assert_repeatable(
        lambda: device.download(pyops.index_sample_grad(noisy, *inputs[1:], mode="fill"))
    )


@pytest.mark.parametrize("dtype", ["f2", "f4"])
def test_one_class_for_each_pixel(dtype, device):
    x_shape, shape = (3, 21, 17, 19), (3, 1, 17, 19)
    grad, index = random_summands(shape, dtype), random_indices(shape, 21)
    dx = pyops.index_sample_grad(device.put(grad), device.put(index), x_shape, 1)
    assert_same_values(device.download(dx), grad_reference(grad, index, x_shape, 1))


def test_few_slots_for_a_whole_warp(device):
    shape, x_shape = (4099, 3075), (4099, 37)
    grad, index = random_summands(shape, "f4"), random_indices(shape, 37)
    dx = pyops.index_sample_grad(device.put(grad), device.put(index), x_shape)
    assert_same_values(device.download(dx), grad_reference(grad, index, x_shape))


@pytest.mark.parametrize("width", [3, 500, 20_001])
@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_equal_picks_of_a_half_type_do_not_stall(dtype, width, device):
    grad, index = device.put(np.ones(4096, dtype)), device.put(np.full(4096, 2))
    dx = device.download(pyops.index_sample_grad(grad, index, (width,)))
    assert dx.tolist() == [0, 0, 4096] + [0] * (width - 3)


def test_a_nan_stays_in_its_slot(device):
    grad = np.ones(100)
    grad.view("i8")[0] = -1  # the NaN with every bit set
    dx = pyops.index_sample_grad(device.put(grad), device.put(np.arange(100) % 2), (99,))
    np.testing.assert_equal(device.download(dx), [np.nan, 50] + [0] * 97)


def test_the_call_after_a_bad_index_works(device):
    x = device.put([5, 6, 7])
    with pytest.raises(IndexError, match=r"index 4 at position \(0,\)"):
        pyops.index_sample(x, device.put([4]))
    assert device.download(pyops.index_sample(x, device.put([1]))).tolist() == [6]


@pytest.mark.parametrize("dtype", ["u1", "f4", "c16", "S3", "S6"])
@pytest.mark.parametrize("picks", [1, 3, 5000])
def test_every_pick_from_empty_rows_is_the_fill_value(dtype, picks, device):
    x, fill = device.put(np.empty((7, 0), dtype)), random_bits((), dtype)
    index = device.put(random_indices((7, picks), 3))
    picked = pyops.index_sample(x, index, mode="fill", fill_value=fill)
    assert_same_bits(device.download(picked), np.broadcast_to(fill, (7, picks)))
    with pytest.raises(IndexError, match="with size 0"):
        pyops.index_sample(x, index)


def test_big_endian_indices(device):
    picked = pyops.index_sample(device.put([5, 6, 7]), device.put(np.array([2, -3], ">i2")))
    assert device.download(picked).tolist() == [7, 5]


def test_extreme_indices(device):
    x = device.put([5, 6, 7])
    for index in np.int64([-(2**63), 2**63 - 1]), np.uint64([2**64 - 1, 2**63]):
        given = device.put(index)
        results = {
            mode: device.download(pyops.index_sample(x, given, mode=mode)).tolist()
            for mode in ("fill", "clip", "wrap")
        }
        assert results == {
            "fill": [0, 0],
            "clip": [5 if k < 0 else 7 for k in index.tolist()],
            "wrap": [5 + k % 3 for k in index.tolist()],
        }
        with pytest.raises(IndexError, match=f"index {index[0]} at"):
            pyops.index_sample(x, given)


def test_the_gradient_matches_finite_differences():
    x, index, grad = (
        random_numbers((1, 5, 2), "f8"),
        random_indices((3, 8, 2), 7),
        random_numbers((3, 8, 2), "f8"),
    )
    expected = numeric_gradient(lambda v: pyops.index_sample(v, index, 1, mode="clip"), x, grad)
    np.testing.assert_allclose(
        pyops.index_sample_grad(grad, index, x.shape, 1, mode="clip"), expected, atol=1e-7
    )
