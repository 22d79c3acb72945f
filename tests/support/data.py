"""Random arrays, and comparisons of bits."""

import zlib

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
