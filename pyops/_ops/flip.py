"""`flip`."""

from collections.abc import Sequence, Set
from dataclasses import dataclass
from itertools import accumulate, pairwise

from pyops._arguments import Integers, as_axes
from pyops._core.invoke import Stage, Staged, invoke
from pyops._core.libraries import Array, Blocks, Namespace, Saved, along_axis
from pyops._core.operands import Operand
from pyops._core.primitive import Primitive
from pyops._core.signatures import like_x
from pyops._core.spec import Spec
from pyops._native.layout import Layout
from pyops._native.records import DIM_INFO, pack


@like_x
def flip(
    x: object, axis: Integers | Set[int] | None = None, *, out: object = None, stream: object = None
) -> object:
    """Reverse an array along some axes, into new memory.

    Parameters
    ----------
    x : array_like
        Of any fixed-size dtype, with any strides.
    axis : int or sequence of int, optional
        The axes to reverse; by default all. An empty sequence gives a copy.
    out : array, optional
        Receives the result. It must have the result's shape and dtype, and not overlap `x`.
    stream : stream or int, optional
        The CUDA stream to allocate and run on, instead of the current one.

    Returns
    -------
    array
        Of the same kind as `x`, on the same device.

    Examples
    --------
    >>> pyops.flip(np.array([[1, 2, 3], [4, 5, 6]]), -1)
    array([[3, 2, 1],
           [6, 5, 4]])
    """
    return invoke(_flip, (x,), (axis,), out, stream)


@Stage
def _flip(x: Operand, axis: object) -> Staged:
    rank = len(x.shape)
    axes = as_axes(tuple(axis) if type(axis) is set else axis, rank, "axis")
    return Flip(tuple(sorted([each - rank for each in axes]))), (x,)


@dataclass(frozen=True)
class Flip(Primitive):
    axes: tuple[int, ...]  # counted from the end

    name = "flip"
    inputs = linear_in = ("x",)
    only_moves = True

    @property
    def along(self) -> tuple[int, ...]:
        return self.axes

    def infer(self, x: Spec) -> Spec:
        return x

    def record(self, out: Layout, x: Layout) -> bytes:
        axes = enumerate(zip(x.shape, x.strides, out.strides, strict=True), -len(x.shape))
        dims = [DIM_INFO.pack(*steps, 0, 0, 0, axis in self.axes) for axis, steps in axes]
        return pack("remap", b"".join(dims), x.dtype.size)

    def vjp(self, xp: Namespace, grad: Array, x: Saved) -> Sequence[Array]:
        return [xp.bind(self, grad)]

    def decompose(self, xp: Namespace, x: Array) -> Array:
        return xp.flip(x, [axis % x.ndim for axis in self.axes])

    def chunked(self, blocks: Blocks, x: Array) -> Array:
        for axis in self.axes:
            ends = pairwise(accumulate(blocks.chunks(x)[axis], initial=0))
            x = blocks.concat([along_axis(x, axis, *pair) for pair in ends][::-1], axis)
        return blocks.map(self, x)[0]
