"""Flattens an array, and brings a flat one into shape, for operators that take ``axis=None``."""

import math
from collections.abc import Sequence
from typing import cast

import numpy as np

from pyops._arguments import holds
from pyops._core.call import find_bridge, readable
from pyops._core.invoke import bind
from pyops._core.libraries import Array, Namespace, Saved
from pyops._core.operands import describe
from pyops._core.primitive import Primitive
from pyops._core.spec import Spec
from pyops._native.layout import Layout
from pyops._native.records import DIM_INFO, pack


def flattened(x: object, name: str, stream: object) -> object:
    """Return the cells in C's order, on one axis. It is a view where the array has one."""
    array = readable(x, name)
    if isinstance(array, np.matrix):
        array = np.asarray(array)
    if find_bridge([array]) is None:
        memory = describe(array, name, None)
        if memory is None:
            return array
        if not (memory.layout.is_dense(None) and hasattr(array, "reshape")):
            return bind(Reshape((math.prod(memory.layout.shape),)), array, stream=stream)
    return cast(Array, array).reshape((-1,))


class Reshape(Primitive):
    """A copy. Either `x` or the result has one axis."""

    shape: tuple[int, ...]

    name = "reshape"
    inputs = linear_in = ("x",)
    only_moves = True

    def infer(self, x: Spec) -> Spec:
        if holds(math.prod(x.shape) != math.prod(self.shape)) or 1 not in (
            len(x.shape),
            len(self.shape),
        ):
            raise ValueError(f"x has shape {x.shape}, which is no form of {self.shape}")
        return Spec(self.shape, x.dtype)

    def record(self, out: Layout, x: Layout) -> bytes:
        shape = x.shape if len(out.shape) == 1 else out.shape

        def strides(layout: Layout) -> Sequence[int]:
            if layout.shape == shape:
                return layout.strides
            return [layout.strides[0] * math.prod(shape[k + 1 :]) for k in range(len(shape))]

        axes = zip(shape, strides(x), strides(out), strict=True)
        return pack("remap", b"".join([DIM_INFO.pack(*a, 0, 0, 0, 0) for a in axes]), x.dtype.size)

    def vjp(self, xp: Namespace, grad: Array, x: Saved) -> Sequence[Array]:
        return [grad.reshape(x.shape)]

    def batched(self, xp: Namespace, x: Array) -> Array:
        return x.reshape((x.shape[0], *self.shape))

    def decompose(self, xp: Namespace, x: Array) -> Array:
        return x.reshape(self.shape)
