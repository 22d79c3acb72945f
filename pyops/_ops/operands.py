"""Sorts an operator's arguments into arrays and scalars, and finds their common shape and dtype."""

import functools
from typing import Any, NamedTuple

import numpy as np

from pyops._arrays.kind import Operand
from pyops._arrays.kinds import describe
from pyops._arrays.layout import ElementType, Layout, element_type
from pyops._native.layouts import DTYPE_CODES, SWAPPED, NativeLayout
from pyops._native.plan import CPU
from pyops.cuda._streams import StreamRef

_WEAK_TYPES = (bool, int, float, complex)


class Argument(NamedTuple):
    name: str
    value: Any
    operand: Operand | None  # None for a Python number, which takes the dtype of its company

    @classmethod
    def of(cls, name: str, value: Any, stream: StreamRef | None) -> "Argument":
        return cls(
            name, value, None if type(value) in _WEAK_TYPES else describe(value, name, stream)
        )

    @property
    def shape(self) -> tuple[int, ...]:
        return () if self.operand is None else self.operand.layout.shape

    @property
    def dtype(self) -> ElementType:
        if self.operand is None:
            return element_type(np.dtype(type(self.value)))
        return self.operand.layout.dtype

    @property
    def is_scalar(self) -> bool:
        return self.operand is None or (self.operand.device == CPU and self.shape == ())

    @property
    def has_device(self) -> bool:
        """Scalars and lists have none, and serve on any."""
        return not self.is_scalar and not isinstance(self.value, list | tuple | range)


def broadcast_shape(*arguments: Argument) -> tuple[int, ...]:
    distinct = {argument.shape for argument in arguments} - {()}
    if len(distinct) <= 1:
        return max(distinct, default=())
    shape = [1] * max(map(len, distinct))
    for argument in arguments:
        for axis, extent in enumerate(argument.shape, len(shape) - len(argument.shape)):
            if shape[axis] == 1:
                shape[axis] = extent
            elif extent not in (1, shape[axis]):
                shapes = ", ".join(f"{each.name} {each.shape}" for each in arguments)
                raise ValueError(f"shapes do not broadcast: {shapes}")
    return tuple(shape)


def native_order(dtype: ElementType) -> ElementType:
    if dtype.numpy is None or dtype.numpy.isnative:
        return dtype
    return element_type(dtype.numpy.newbyteorder("="))


def number_code(dtype: ElementType) -> int | None:
    """Return the library's code for a dtype that it can compute with."""
    native = native_order(dtype)
    code = DTYPE_CODES.get(native.name)
    return code if code is None or native is dtype else code | SWAPPED


@functools.cache
def _names_with(words: str) -> frozenset[str]:
    return frozenset(name for name in DTYPE_CODES for word in words.split() or [""] if word in name)


def require_number(argument: Argument, kinds: str = "") -> ElementType:
    """Return the dtype in native byte order. Its name must hold one of the words in `kinds`."""
    dtype = native_order(argument.dtype)
    if dtype.name not in _names_with(kinds):
        expected = " or ".join(kinds.split()) or "numeric"
        raise TypeError(
            f"{argument.name} has dtype {argument.dtype}; expected a supported {expected} dtype"
        )
    return dtype


def native_dtype(dtype: ElementType) -> int:
    return number_code(dtype) or -dtype.size


def native_layout(layout: Layout) -> NativeLayout:
    return NativeLayout(native_dtype(layout.dtype), layout.shape, layout.strides)
