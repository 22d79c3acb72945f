"""What a record says about an operator."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import ml_dtypes
import numpy as np

from tests.support.data import assert_same_bits

RECORD = np.dtype([("a", "u1"), ("b", "<f4"), ("c", "S7")])

# For operators that only move data: every width that a kernel treats in its own way.
MOVED_DTYPES = [
    *map(np.dtype, ["?", "u1", "i2", "f2", "f4", ">f4", "i8", "f8", "c8", "c16", "M8[ms]"]),
    *map(np.dtype, ["S3", "S6", "U5", "S100", ml_dtypes.bfloat16, RECORD]),
]

INTEGER_DTYPES = [np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)]
FLOAT_DTYPES = [*map(np.dtype, ["f2", ml_dtypes.bfloat16, "f4", ">f4", "f8"])]
COMPLEX_DTYPES = [*map(np.dtype, ["c8", ">c8", "c16"])]


class Operand(NamedTuple):
    """Marks an ndarray in a keyword, or in a list, as one that goes to the device under test."""

    values: np.ndarray
    has_gradient: bool = False


@dataclass(frozen=True)
class _Slot:
    number: int


def _filled(value, arrays):
    if isinstance(value, list):
        return [_filled(each, arrays) for each in value]
    return arrays[value.number] if isinstance(value, _Slot) else value


class Sample:
    """A call's arguments. Its operands are the positional ndarrays, and each `Operand`."""

    needs_values = False

    def __init__(self, *args, **kwargs):
        self.args, self.kwargs, self.operands = args, kwargs, []
        self._args = [
            self._take(Operand(a, a.dtype.kind in "fc") if isinstance(a, np.ndarray) else a)
            for a in args
        ]
        self._kwargs = {name: self._take(value) for name, value in kwargs.items()}

    def _take(self, value):
        if isinstance(value, list):
            return [self._take(each) for each in value]
        if not isinstance(value, Operand):
            return value
        self.operands.append(value)
        return _Slot(len(self.operands) - 1)

    def from_values(self):
        """Say that the result's shape, or the error, depends on what the operands hold."""
        self.needs_values = True
        return self

    def on(self, function, arrays, **more):
        """Make the call with other arrays as its operands."""
        kwargs = {name: _filled(value, arrays) for name, value in self._kwargs.items()}
        return function(*_filled(self._args, arrays), **kwargs, **more)

    def __call__(self, function, put=lambda array: array, **more):
        return self.on(function, [put(operand.values) for operand in self.operands], **more)

    def __repr__(self):
        shown = [f"{operand.values.dtype}{operand.values.shape}" for operand in self.operands]
        return self.on(lambda *args, **kwargs: f"Sample({args}, {kwargs})", shown)


@dataclass
class Case:
    function: Callable  # gives one array, and takes out= and stream=
    reference: Callable | None = None  # takes the same arguments, with ndarrays
    dtypes: Sequence = ()
    samples: Callable | None = None  # from a dtype to Samples; see `first_sample`
    errors: Sequence = ()  # (Sample, exception, pattern of the message)
    compare: Callable = assert_same_bits
    keeps_order: bool = True  # whether a permuted input gives a permuted result
    differentiable: bool = True  # twice, in each operand that has a gradient
    lazy: bool = False  # whether it takes Dask arrays

    #: For tests of streams, threads, tracers and sizes. Each takes `Arrays` of any library and
    #: perhaps out= and stream=, works along the last axis, and never waits for a CUDA stream.
    calls: dict = field(default_factory=dict)
    #: With "rows", each row of a call's result comes from that row of the inputs alone, and has
    #: the dtype of x. With "cells", a long row that repeats also gives a result that repeats.
    repeats_in: tuple = ("rows", "cells")

    #: For each "op" of a benchmark's row, a function from the row and a Machine to a Workload.
    workloads: dict = field(default_factory=dict)
    rows: Sequence = ()  # beyond those in the JSON files of benchmarks/

    @property
    def name(self):
        return self.function.__name__

    def dtype_like(self, name):
        """That dtype if the operator takes it, or else its first."""
        return np.dtype(name if np.dtype(name) in self.dtypes else self.dtypes[0])

    def first_sample(self, dtype="f4"):
        """It has a result of several cells, and of rank 3 or more if the operator keeps orders."""
        return next(iter(self.samples(self.dtype_like(dtype))))


def one_result(function, place, name, **fixed):
    """The generic tests take one result, so they see each of a function's two in turn."""

    def chosen(*args, out=None, **kwargs):
        outs = None if out is None else (out, None) if place == 0 else (None, out)
        return function(*args, out=outs, **fixed, **kwargs)[place]

    chosen.__name__ = name
    return chosen
