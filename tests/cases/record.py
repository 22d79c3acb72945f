from collections.abc import Callable
from dataclasses import dataclass

import ml_dtypes
import numpy as np

from tests.support.data import assert_same_bits

RECORD = np.dtype([("a", "u1"), ("b", "<f4"), ("c", "S7")])

# For operators that only move data: every width that a kernel treats in its own way.
MOVED_DTYPES = [
    *map(np.dtype, ["?", "u1", "i2", "f2", "f4", ">f4", "i8", "f8", "c8", "c16", "M8[ms]"]),
    *map(np.dtype, ["S3", "S6", "U5", "S100", ml_dtypes.bfloat16, RECORD]),
]

FLOAT_DTYPES = [*map(np.dtype, ["f2", ml_dtypes.bfloat16, "f4", ">f4", "f8"])]
COMPLEX_DTYPES = [*map(np.dtype, ["c8", ">c8", "c16"])]


class Sample:
    """A call's arguments. The ndarrays among the positional ones go to the device under test."""

    def __init__(self, *args, **kwargs):
        self.args, self.kwargs = args, kwargs

    def __call__(self, function, put=lambda array: array, **more):
        args = [put(arg) if isinstance(arg, np.ndarray) else arg for arg in self.args]
        return function(*args, **self.kwargs, **more)

    def __repr__(self):
        args = [f"{a.dtype}{a.shape}" if isinstance(a, np.ndarray) else a for a in self.args]
        return f"Sample({args}, {self.kwargs})"


@dataclass
class Case:
    function: Callable
    reference: Callable  # takes the same arguments, with ndarrays
    dtypes: list
    samples: Callable  # from a dtype to Samples; the first has a result of rank 3 or more
    errors: list  # (Sample, exception, pattern of the message)
    compare: Callable = assert_same_bits
    keeps_order: bool = True  # whether a permuted input gives a permuted result

    @property
    def name(self):
        return self.function.__name__
