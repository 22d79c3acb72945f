"""Scalars reach a dtype exactly, or not at all."""

from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

import pyops
from tests.support.data import assert_same_bits


def converted(value, dtype):
    return pyops.pad(np.zeros(0, dtype), (0, 1), constant=value)


@pytest.mark.parametrize(
    ("value", "dtype", "expected"),
    [
        (2**62 + 1, "i8", 4611686018427387905),
        (2**64 - 1, "u8", 2**64 - 1),
        (np.uint64(2**63 - 1), "i8", 2**63 - 1),
        (np.array(-128), "i1", -128),
        (-2.9, "i2", -2),
        (255.9, "u1", 255),
        (-0.9, "u1", 0),
        (True, "f4", 1),
        (2, "?", True),
        (258, ">i2", 258),
        (-0.0, "f4", -0.0),
        (-0.0, "bfloat16", -0.0),
        (float("-inf"), "f2", -np.inf),
        (1 - 2j, "c8", 1 - 2j),
        (np.datetime64("2020-01-02"), "M8[s]", np.datetime64("2020-01-02T00:00:00")),
        ("abc", "U3", "abc"),
        # Each lies just past a tie, and would fall on it if it went through a wider float first.
        (2**60 + 2**36 + 1, "f4", 2.0**60 + 2.0**37),
        (np.int64(2**60 + 2**36 + 1), "c8", 2.0**60 + 2.0**37),
        (1 + 2.0**-8 + 2.0**-40, "bfloat16", 1 + 2.0**-7),
        (1 + Fraction(1, 2**11) + Fraction(1, 2**70), "f2", 1 + 2.0**-10),
    ],
)
def test_conversions(value, dtype, expected):
    dtype = ml_dtypes.bfloat16 if dtype == "bfloat16" else dtype
    assert_same_bits(converted(value, dtype), np.array([expected], dtype))


def test_floats_round_as_numpys_do():
    rng = np.random.default_rng(0)
    for value in rng.standard_normal(200) * 2.0 ** rng.integers(-160, 120, 200):
        assert_same_bits(converted(float(value), "f4"), np.float32([value]))


@pytest.mark.parametrize(
    ("value", "dtype", "error"),
    [
        (300, "u1", OverflowError),
        (-1, "u8", OverflowError),
        (np.int64(-1), "u1", OverflowError),
        (np.array(128), "i1", OverflowError),
        (2.0**63, "i8", OverflowError),
        (10**400, "f4", OverflowError),
        (float("inf"), "i4", ValueError),
        (np.float32("nan"), "i4", ValueError),
        (1j, "f4", TypeError),
        (np.complex64(300), "u1", TypeError),
        (object(), "f4", TypeError),
    ],
    ids=lambda value: type(value).__name__,
)
def test_refusals_name_the_argument(value, dtype, error):
    with pytest.raises(error, match=r"^constant is "):
        converted(value, dtype)


def test_a_wide_integer_reaches_each_back_end(device):
    result = pyops.pad(device.put(np.int64([1])), (1, 0), constant=2**62 + 1)
    assert device.download(result).tolist() == [4611686018427387905, 1]
