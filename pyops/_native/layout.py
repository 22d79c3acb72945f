"""Where the cells of an array lie."""

import math
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from pyops._native.dtypes import ElementType

MAX_RANK = 64
MAX_BYTES = 2**61 - 1

Shape: TypeAlias = tuple[int, ...]

#: The axes from the outermost in memory to the innermost. None stands for C's order.
Order: TypeAlias = tuple[int, ...] | None


class Layout(NamedTuple):
    shape: Shape
    strides: tuple[int, ...]  # in bytes
    dtype: ElementType

    @classmethod
    def dense(cls, shape: Shape, dtype: ElementType, order: Order = None) -> "Layout":
        """Lay out a new array."""
        rank = len(shape)
        if rank > MAX_RANK:
            raise ValueError(f"an array of rank {rank} has more than {MAX_RANK} axes")
        strides = [0] * rank
        count, size = 1, dtype.size
        for axis in range(rank - 1, -1, -1) if order is None else order[::-1]:
            strides[axis] = count * size
            count *= shape[axis] or 1
        if count * (size or 1) > MAX_BYTES:
            raise ValueError(f"an array of shape {shape} and dtype {dtype} is too large")
        return cls(shape, tuple(strides), dtype)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.size

    @property
    def element_strides(self) -> tuple[int, ...]:
        size = self.dtype.size
        return tuple([stride // size for stride in self.strides])

    def with_axes(self, axes: Sequence[int]) -> "Layout":
        """Add axes of one cell. They are counted from the end of the new shape, and rise."""
        shape, strides = list(self.shape), list(self.strides)
        for axis in reversed(axes):
            strides.insert(len(shape) + 1 + axis, 0)
            shape.insert(len(shape) + 1 + axis, 1)
        return Layout(tuple(shape), tuple(strides), self.dtype)

    def broadcast(self, shape: Shape) -> "Layout":
        own = self.with_axes(range(-len(shape), -len(self.shape)))
        strides = [
            0 if n == 1 else stride for n, stride in zip(own.shape, own.strides, strict=True)
        ]
        return Layout(shape, tuple(strides), self.dtype)

    def order(self) -> Order:
        """Rank the axes by their strides. A broadcast axis keeps its place."""
        shape, strides, _ = self
        if len(shape) < 2:
            return None
        outer = None
        for axis, stride in enumerate(strides):
            if stride and shape[axis] != 1:
                if outer is not None and abs(stride) > outer:
                    break
                outer = abs(stride)
        else:
            return None
        if 0 in shape:
            return None
        moving = [axis for axis, stride in enumerate(strides) if stride]
        ranked = iter(sorted(moving, key=lambda axis: (-abs(strides[axis]), shape[axis] == 1)))
        return tuple([next(ranked) if stride else axis for axis, stride in enumerate(strides)])

    def is_dense(self, order: Order) -> bool:
        """Whether the cells fill one block of memory, in this order."""
        dense = Layout.dense(self.shape, self.dtype, order).strides
        return 0 in self.shape or all(
            n == 1 or own == packed
            for n, own, packed in zip(self.shape, self.strides, dense, strict=True)
        )
