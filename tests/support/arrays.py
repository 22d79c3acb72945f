"""One set of operands, from which a call of any operator can be made."""

import contextlib
from typing import Any, NamedTuple

import numpy as np


class Arrays(NamedTuple):
    x: Any
    y: Any
    mask: Any
    index: Any  # into the last axis
    lengths: Any  # one for each row, from 0 to the row's length
    starts: Any  # one for each row, as a column, from -2 to the row's length

    def map(self, function):
        return Arrays(*map(function, self))

    @property
    def shape(self):
        """That of the first four. A nested tensor or a bare producer does not know it."""
        for array in self[:4]:
            with contextlib.suppress(AttributeError, RuntimeError):
                if all(isinstance(n, int) for n in array.shape):
                    return tuple(array.shape)
        return tuple(self.x.shape)


class Traced:
    """Arrays of tensors, for a tracer. That of torch 2.7 follows no property of a tuple."""

    def __init__(self, *tensors):
        self.x, self.y, self.mask, self.index, self.lengths, self.starts = tensors
        self.shape = tuple(self.x.shape)


def random_arrays(shape, dtype="f4", seed=0, index_dtype="i8"):
    """The floats are small integers, so that their sums are exact in any order."""
    rng = np.random.default_rng(seed)
    *rows, width = shape
    x, y = rng.integers(-9, 10, (2, *shape), np.int8).astype(dtype)
    mask = rng.integers(0, 2, shape, np.bool_)
    index = rng.integers(0, width, shape, index_dtype)
    lengths = rng.integers(0, width + 1, rows, index_dtype)
    return Arrays(x, y, mask, index, lengths, rng.integers(-2, width + 1, (*rows, 1), index_dtype))
