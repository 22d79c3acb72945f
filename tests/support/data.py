"""Random arrays, and comparisons of bits."""

import zlib

import ml_dtypes
import numpy as np


def random_bits(shape, dtype, seed=0):
    """An array of random bytes: floats include NaNs with payloads, and subnormals."""
    dtype = np.dtype(dtype)
    shape = (shape,) if isinstance(shape, int) else tuple(shape)
    rng = np.random.default_rng([seed, zlib.crc32(repr((shape, dtype)).encode())])
    size = int(np.prod(shape, dtype=np.int64)) * dtype.itemsize
    raw = rng.integers(0, 2 if dtype.kind == "b" else 256, size, dtype=np.uint8)
    if dtype.kind == "U":
        raw = rng.integers(97, 123, size // 4, dtype=np.uint32)
    return raw.view(dtype).reshape(shape)


def random_numbers(shape, dtype, seed=0):
    """Normal values of a float or complex dtype, with some zeros; random bits for any other."""
    dtype = np.dtype(dtype)
    if dtype.kind not in "fc" and dtype.name != "bfloat16":
        return random_bits(shape, dtype, seed)
    rng = np.random.default_rng([seed, 1, *np.atleast_1d(shape).astype(int)])
    values = rng.standard_normal(shape)
    if dtype.kind == "c":
        values = values + 1j * rng.standard_normal(shape)
    return np.asarray(values * (rng.random(shape) > 0.1)).astype(dtype)


def random_summands(shape, dtype, seed=0):
    """Random multiples of 1/16, whose sums in float32 or wider are exact in any order."""
    return np.asarray(np.round(widened(random_numbers(shape, dtype, seed)) * 16) / 16).astype(dtype)


def assert_same_values(actual, expected):
    """Exactly equal, but for the sign of a zero."""
    assert_close(actual, expected, roundings=0)


def widened(array):
    return np.asarray(array).astype("c16" if np.iscomplexobj(array) else "f8")


def epsilon(dtype):
    return float(ml_dtypes.finfo(dtype).eps)


def assert_close(actual, expected, roundings=4):
    """Equal to within some roundings of the largest value; exactly, for integers."""
    if expected.dtype.kind in "biu":
        assert_same_bits(actual, expected)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    if actual.tobytes() == expected.tobytes():
        return
    found, exact = widened(actual), widened(expected)
    error = roundings * epsilon(expected.dtype) * np.abs(exact).max(initial=0)
    if not (np.isfinite(error) and np.abs(found - exact).max() <= error):  # many times quicker
        np.testing.assert_allclose(found, exact, rtol=0, atol=error)


def as_bytes(array):
    """The array's elements as opaque bytes. Indexing those keeps a record's padding too."""
    return array.view(f"V{array.dtype.itemsize}")


def assert_same_bits(actual, expected):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    if as_bytes(actual).tobytes() != as_bytes(expected).tobytes():
        wrong = np.argwhere(np.atleast_1d(as_bytes(actual) != as_bytes(expected)))
        first = tuple(wrong[0])[: actual.ndim]
        raise AssertionError(
            f"{len(wrong)} of {actual.size} cells differ; at {first}, "
            f"{actual[first]!r} should be {expected[first]!r}"
        )
