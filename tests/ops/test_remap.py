"""Pad's and flip's argument forms, and faults that other libraries have had in them."""

import numpy as np
import pytest

import pyops
from tests.cases.pad import MODES, reference
from tests.support.data import assert_same_bits, random_bits


@pytest.mark.parametrize(
    ("values", "widths", "mode", "expected"),
    [
        ([1, 2, 3], (3, 0), "constant", [0, 0, 0, 1, 2, 3]),
        ([1, 2, 3], (1, -1), "constant", [0, 1, 2]),
        ([1, 2, 3, 4], (-1, 0), "constant", [2, 3, 4]),
        ([1, 2, 3], (-5, 4), "constant", [0, 0]),
        ([1, 2, 3], (7, 1), "wrap", [3, 1, 2, 3, 1, 2, 3, 1, 2, 3, 1]),
        ([1, 2, 3, 4], (1, 9), "reflect", [2, 1, 2, 3, 4, 3, 2, 1, 2, 3, 4, 3, 2, 1]),
        ([1, 2, 3, 4], (-2, 3), "reflect", [3, 4, 3, 4, 3]),
        ([5], (2, 1), "reflect", [5, 5, 5, 5]),
        ([1, 2], (1, 2), "replicate", [1, 1, 2, 2, 2]),
        ([1, 2], (1, 2), "circular", [2, 1, 2, 1, 2]),
    ],
)
def test_pad_values(values, widths, mode, expected, device):
    result = pyops.pad(device.put(np.float32(values)), widths, mode)
    assert device.download(result).tolist() == expected


@pytest.mark.parametrize(
    "pad_width",
    [
        2,
        np.int8(2),
        (2,),
        (1, 3),
        [[2]],
        [(1, 3)],
        [[1], [3]],
        [(1, 2), (0, 3)],
        np.array([[1, 2], [0, 3]]),
        [np.array([1, 2]), (np.int64(0), 3)],
    ],
    ids=repr,
)
def test_pad_width_forms_are_numpys(pad_width):
    x = random_bits((3, 4), "i2")
    assert_same_bits(pyops.pad(x, pad_width), np.pad(x, pad_width))


def test_pad_width_as_a_dict():
    x = random_bits((3, 4, 2), "i2")
    expected = np.pad(x, [(2, 2), (0, 0), (1, 3)], "wrap")
    assert_same_bits(pyops.pad(x, {-1: (1, 3), 0: 2}, "wrap"), expected)


@pytest.mark.parametrize("dtype", ["U3", "S3", [("name", "S2"), ("size", "i4")]])
def test_default_constant_of_text_is_numpys(dtype):
    x = np.ones(2, dtype)
    assert_same_bits(pyops.pad(x, 1), np.pad(x, 1))
    assert_same_bits(pyops.pad(x, 1, "edge"), np.pad(x, 1, "edge"))


def test_a_zero_constant_suits_any_mode():
    assert pyops.pad(np.float32([1, 2]), 1, "edge", -0.0).tolist() == [1, 1, 2, 2]


def test_wider_unit_keeps_the_pad_counts(device):
    x = random_bits((1, 8, 8, 64), "f4")
    result = pyops.pad(device.put(x), 1, axes=(1, 2))
    assert_same_bits(device.download(result), np.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)]))


def test_an_empty_axis_does_not_stop_the_others(device):
    assert pyops.pad(device.put(np.zeros((0, 2))), 1, "reflect", axes=1).shape == (0, 4)


def test_more_rows_than_one_grid_dimension_holds(device):
    x = random_bits((70_000, 3), "f4")
    assert_same_bits(device.download(pyops.pad(device.put(x), 1, "edge")), np.pad(x, 1, "edge"))
    assert_same_bits(device.download(pyops.flip(device.put(x), 0)), x[::-1])


def test_rank_64(device):
    shape = (2, 1, 1, 1, 1) * 12 + (1, 1, 3, 1)
    x = random_bits(shape, "i2")
    axes = tuple(range(0, 64, 10))
    assert_same_bits(device.download(pyops.flip(device.put(x), axes)), np.flip(x, axes))
    result = pyops.pad(device.put(x), (1, 0), "wrap", axes=(1, 62))
    assert_same_bits(device.download(result), reference(x, (1, 0), "wrap", axes=(1, 62)))


def test_a_value_wider_than_a_kernels_arguments(device):
    x = random_bits((2, 2), "S9001")
    value = bytes(random_bits(9001, "u1") | 1)
    result = pyops.pad(device.put(x), 1, constant=value)
    assert_same_bits(device.download(result), reference(x, 1, constant=value))


@pytest.mark.parametrize("mode", MODES)
def test_broadcast_and_read_only_input(mode, device):
    row = random_bits(700, "f2")
    x = np.broadcast_to(row[:, None], (3, 700, 5))
    given = x
    if device.on_cuda:
        given = device.put(row)
        interface = given.__cuda_array_interface__
        interface.update(shape=x.shape, strides=x.strides, data=(interface["data"][0], True))
    assert_same_bits(device.download(pyops.pad(given, 2, mode)), np.pad(x, 2, mode))


def test_out_that_overlaps_the_input_is_refused(device):
    values = random_bits(10, "f4")
    both = device.place(values)
    with pytest.raises(ValueError, match="out may overlap the input"):
        pyops.flip(both.array, out=both.array)
    assert_same_bits(both.read(), values)


def test_a_result_is_new_memory():
    x = np.asfortranarray(random_bits((3, 4), "f4"))
    for result in pyops.flip(x, ()), pyops.pad(x, 0), pyops.pad(x.T, -1):
        assert result.flags.owndata
        assert result.flags.writeable


def test_a_result_too_large_for_memory(device):
    x = device.put(np.float32([1, 2]))
    with pytest.raises(MemoryError):
        pyops.pad(x, 2**50)
    assert device.download(pyops.flip(x)).tolist() == [2, 1]
