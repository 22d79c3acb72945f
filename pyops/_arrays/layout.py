"""Dtypes, shapes and strides, whichever library they come from."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

MAX_RANK = 64
MAX_BYTES = 2**61 - 1


class ElementType(NamedTuple):
    """A dtype. Two are equal if their bytes mean the same."""

    name: str
    size: int
    numpy: np.dtype[Any] | None  # None for one that only torch has

    def __str__(self) -> str:
        return self.name

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, ElementType) and self[:2] == other[:2])

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(self[:2])


_common_types: dict[type, ElementType] = {}


def element_type(dtype: np.dtype[Any], name: str = "dtype") -> ElementType:
    """Describe a NumPy dtype; `name` is the argument that has it."""
    if dtype.hasobject:
        raise TypeError(f"{name} has dtype {dtype}, whose elements are not plain bytes")
    if not dtype.isbuiltin:
        return ElementType(str(dtype), dtype.itemsize, dtype)
    # str(dtype) takes microseconds.
    if type(dtype) not in _common_types:
        _common_types[type(dtype)] = ElementType(str(dtype), dtype.itemsize, dtype)
    return _common_types[type(dtype)]


def named_element_type(name: str, size: int) -> ElementType:
    """Describe a dtype that NumPy knows only if ml_dtypes is installed, such as bfloat16."""
    try:
        import ml_dtypes
    except ImportError:
        return ElementType(name, size, None)
    scalar = getattr(ml_dtypes, name, None)
    return ElementType(name, size, None if scalar is None else np.dtype(scalar))


class Layout(NamedTuple):
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in bytes
    dtype: ElementType

    @classmethod
    def dense(
        cls, shape: tuple[int, ...], dtype: ElementType, order: Sequence[int] | None = None
    ) -> "Layout":
        """Lay out a new array. `order` lists its axes from the innermost; by default as in C."""
        if len(shape) > MAX_RANK:
            raise ValueError(f"an array of rank {len(shape)} has more than {MAX_RANK} axes")
        strides = [0] * len(shape)
        count = 1
        for axis in reversed(range(len(shape))) if order is None else order:
            strides[axis] = count * dtype.size
            count *= shape[axis] or 1
        if count * (dtype.size or 1) > MAX_BYTES:
            raise ValueError(f"an array of shape {shape} and dtype {dtype} is too large")
        return cls(shape, tuple(strides), dtype)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.size

    @property
    def element_strides(self) -> tuple[int, ...]:
        return tuple([stride // self.dtype.size for stride in self.strides])

    def dense_order(self) -> Sequence[int] | None:
        """Return the axes from the innermost, or None unless the cells fill one block of memory."""
        c_order = range(len(self.shape) - 1, -1, -1)
        if 0 in self.shape or self._is_dense(c_order):
            return c_order
        order = sorted(c_order, key=lambda axis: (self.strides[axis], self.shape[axis]))
        return order if self._is_dense(order) else None

    def _is_dense(self, order: Sequence[int]) -> bool:
        size = self.dtype.size
        for axis in order:
            if self.shape[axis] != 1 and self.strides[axis] != size:
                return False
            size *= self.shape[axis]
        return True
