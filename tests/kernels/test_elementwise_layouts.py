"""The map and fold kernels at sizes that reach vectors, several blocks and several threads."""

import itertools

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pyops
from tests.cases.where import where_grad_reference
from tests.support.data import (
    assert_close,
    assert_same_bits,
    assert_same_values,
    random_bits,
    random_numbers,
    random_summands,
)
from tests.support.memory import ARRANGEMENTS
from tests.support.threads import assert_repeatable


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("arrangement", ["dense", "every other"])
@pytest.mark.filterwarnings("ignore:invalid value")
def test_every_half_bit_pattern(dtype, arrangement, device):
    bits = np.arange(2**16, dtype="u2")
    x = bits.view(dtype)
    out = device.place(x, arrangement)
    pyops.abs(device.put(x, arrangement), out=out.array)
    assert_same_bits(out.read(), (bits & 0x7FFF).view(dtype))

    for grad in x, np.random.default_rng(0).permutation(x):
        pyops.abs_grad(device.put(grad, arrangement), device.put(x, arrangement), out=out.array)
        result = out.read()
        expected = np.where(x == 0, 0, grad.view("u2") ^ (bits & 0x8000)).astype("u2").view(dtype)
        is_nan = np.isnan(x) | np.isnan(expected)
        assert np.isnan(result[is_nan]).all()
        assert_same_bits(result[~is_nan], expected[~is_nan])


@st.composite
def broadcast_shapes(draw, count):
    """A shape with at most one long axis, and `count` that broadcast to it."""
    shape = draw(st.lists(st.integers(1, 5), min_size=1, max_size=4))
    shape[draw(st.integers(0, len(shape) - 1))] = draw(st.integers(0, 700))
    parts = [[draw(st.sampled_from([n, n, 1])) for n in shape] for _ in range(count)]
    return tuple(shape), *(tuple(part[draw(st.integers(0, 1)) :]) for part in parts)


def arrangements(count):
    return st.tuples(*[st.sampled_from(["dense"] * 4 + list(ARRANGEMENTS))] * count)


@given(
    shapes=broadcast_shapes(3),
    dtype=st.sampled_from(["u1", "f2", "f4", "f8", "c16", "S6"]),
    lies=arrangements(4),
)
def test_random_selections(shapes, dtype, lies, device):
    inputs = (
        random_bits(shapes[1], "?"),
        random_bits(shapes[2], dtype),
        random_bits(shapes[3], dtype, 1),
    )
    expected = np.where(*inputs)
    out = device.place(random_bits(expected.shape, dtype, 2), lies[3])
    pyops.where(*map(device.put, inputs, lies), out=out.array)
    assert_same_bits(out.read(), expected)


@given(shapes=broadcast_shapes(3), dtype=st.sampled_from(["f2", "f4", "c16"]), lies=arrangements(2))
def test_random_sums(shapes, dtype, lies, device):
    inputs = random_summands(shapes[0], dtype), random_bits(shapes[1], "?")
    results = pyops.where_grad(*map(device.put, inputs, lies), *shapes[2:])
    for result, expected in zip(results, where_grad_reference(*inputs, *shapes[2:]), strict=True):
        assert_same_values(device.download(result), expected)


@pytest.mark.parametrize(
    "x_shape", [(), (7, 1, 1), (90, 1), (601,), (7, 1, 601), (7, 90, 1)], ids=str
)
def test_long_sums_have_the_same_bits_every_time(x_shape, device):
    grad, mask = random_numbers((7, 90, 601), "f8"), random_bits((7, 1, 601), "?")
    inputs = device.put(grad), device.put(mask)
    dx = assert_repeatable(
        lambda: device.download(pyops.where_grad(*inputs, x_shape, needs=(True, False))[0])
    )
    assert_close(dx, where_grad_reference(grad, mask, x_shape)[0], roundings=1e5)


@pytest.mark.parametrize(
    "shape", [(3, 37, 50, 3), (5, 7, 2100), (2300, 19), (9000, 2, 130)], ids=str
)
@pytest.mark.parametrize("dtype", ["f2", "f8"])
def test_one_side_whole_and_the_other_summed_along_any_axes(shape, dtype, device):
    grad, mask = random_summands(shape, dtype), random_bits(shape[1:], "?")
    for summed in itertools.product(*[(n, 1) for n in shape]):
        for shapes, lie in ((None, summed), "pitched"), ((summed, None), "dense"):
            results = pyops.where_grad(device.put(grad, lie), device.put(mask), *shapes)
            for result, expected in zip(
                results, where_grad_reference(grad, mask, *shapes), strict=True
            ):
                assert_same_values(device.download(result), expected)


@pytest.mark.parametrize(
    "block", [(2, 1), (3, 1), (2, 2), (7, 3), (2, 64), (127, 1), (128, 1), (129, 1)], ids=str
)
@pytest.mark.parametrize("dtype", ["f2", "f4", "c16"])
def test_sums_along_an_outer_axis_and_a_short_inner_one(block, dtype, device):
    for batch, channels in (2, 2), (3, 401), (300, 5):
        shape, summed = (2, batch, channels, *block), (2, 1, channels, 1, block[1])
        grad, mask = random_summands(shape, dtype), random_bits(shape[1:], "?")
        for shapes, lie in ((None, summed), "dense"), ((summed, summed[2:]), "pitched"):
            results = pyops.where_grad(device.put(grad, lie), device.put(mask), *shapes)
            for result, expected in zip(
                results, where_grad_reference(grad, mask, *shapes), strict=True
            ):
                assert_same_values(device.download(result), expected)


def test_long_sums_of_short_runs_have_the_same_bits_every_time(device):
    grad, mask = random_numbers((200, 601, 3), "f8"), random_bits((200, 1, 3), "?")
    inputs = device.put(grad), device.put(mask)
    dx = assert_repeatable(
        lambda: device.download(pyops.where_grad(*inputs, (601, 1), needs=(True, False))[0])
    )
    assert_close(dx, where_grad_reference(grad, mask, (601, 1))[0], roundings=1e5)


@pytest.mark.parametrize("row", [(4096,), (4097,), (50_001,), (1365, 3), (44_001, 3)], ids=str)
def test_sums_of_wide_rows_have_the_same_bits_every_time(row, device):
    shape, summed = (2_200_000 // np.prod(row), *row), (row[0], 1)[: len(row)]
    grad, mask = random_numbers(shape, "f8"), random_bits(shape, "?")
    inputs = device.put(grad), device.put(mask)
    dy = assert_repeatable(lambda: device.download(pyops.where_grad(*inputs, None, summed)[1]))
    assert_close(dy, where_grad_reference(grad, mask, None, summed)[1], roundings=1e5)


@pytest.mark.parametrize("width", [1, 2, 3, 4, 5, 63, 64, 511, 513, 4097])
@pytest.mark.parametrize("dtype", ["f2", "f4", "c16"])
def test_a_whole_side_replaces_the_gradient_while_the_other_is_summed(width, dtype, device):
    for rows in 2, 3, 7, 600:
        values, mask = random_summands((3, rows, width), dtype), random_bits((rows, width), "?")
        grad = device.place(values, "dense")
        _, dy = pyops.where_grad(
            grad.array, device.put(mask), None, (3, 1, width), out=(grad.array, None)
        )
        expected = where_grad_reference(values, mask, None, (3, 1, width))
        assert_same_values(grad.read(), expected[0])
        assert_same_values(device.download(dy), expected[1])


@pytest.mark.parametrize("dtype", ["u1", "f2"])
@pytest.mark.parametrize(
    "shape", [(5, 99, 3), (400, 15), (7, 3, 6, 5), (9, 5, 9), (4, 3, 5, 17), (7, 2, 61)], ids=str
)
def test_narrow_cells_in_short_rows(shape, dtype, device):
    x = random_bits(shape, dtype)
    for part in itertools.product(*[(n, 1) for n in shape]):
        inputs = random_bits(part, "?"), x, random_bits(shape[-1], dtype, 1)
        for lie in "dense", "offset by an element", "pitched", "reversed":
            out = device.place(x, "offset by an element")
            pyops.where(*[device.put(a, lie) for a in inputs], out=out.array)
            assert_same_bits(out.read(), np.where(*inputs))


@pytest.mark.parametrize("period", [1, 3, 255, 256, 257, 1024])
@pytest.mark.parametrize("dtype", ["u1", "f2", "f8"])
def test_a_broadcast_pattern_that_changes_between_long_stretches(period, dtype, device):
    shape = 3, 9000 // period + 1, period
    x, pattern = random_bits(shape, dtype), random_bits((3, 1, period), dtype, 1)
    mask = random_bits(pattern.shape, "?", 2)
    for inputs in (mask, x, pattern), (random_bits(shape, "?"), pattern, x):
        result = pyops.where(*map(device.put, inputs))
        assert_same_bits(device.download(result), np.where(*inputs))
    if dtype == "u1":
        return
    grad = random_summands(shape, dtype)
    for summed in itertools.product(*[(n, 1) for n in shape]):
        results = pyops.where_grad(device.put(grad), device.put(mask), summed)
        for result, expected in zip(results, where_grad_reference(grad, mask, summed), strict=True):
            assert_same_values(device.download(result), expected)


def test_threads_do_not_change_a_complex_gradient():
    grad, x = random_numbers(300_001, "f4"), random_numbers(300_001, "c8", seed=1)
    assert_close(assert_repeatable(lambda: pyops.abs_grad(grad, x)), grad * np.sign(x))
