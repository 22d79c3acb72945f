"""`flip`."""

import struct
from collections.abc import Sequence, Set
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import SupportsIndex

from pyops._arguments import Integers, as_axes, as_axis
from pyops._core.invoke import invoke
from pyops._core.libraries import Array, Blocks, Namespace, Saved, along_axis
from pyops._core.operands import Operand
from pyops._core.parser import Parsed, Parser
from pyops._core.primitive import Primitive, SharedAxis
from pyops._core.signatures import like_x
from pyops._core.spec import Spec
from pyops._native.layout import Layout
from pyops._native.records import DIM_INFO, pack
from pyops._ops.sequences.lengths import require_lengths
from pyops._ops.standard import clamped, over_features


@like_x
def flip(
    x: object,
    axis: Integers | Set[int] | None = None,
    *,
    lengths: object = None,
    batch_axis: SupportsIndex = 0,
    check: bool = True,
    out: object = None,
    stream: object = None,
) -> object:
    """Reverse an array along some axes, into new memory.

    Parameters
    ----------
    x : array_like
        Of any fixed-size dtype, with any strides.
    axis : int or sequence of int, optional
        The axes to reverse; by default all. An empty sequence gives a copy.
    lengths : array_like, optional
        An integer for each sample, on the host or on the device of `x`. Only so many first cells of
        the one `axis` are reversed, and the rest are copied.
    batch_axis : int, optional
        With `lengths`, the axis of the samples.
    check : bool, optional
        A length that is negative or past the axis is a `ValueError`. With ``False`` it is clamped
        instead, and a GPU is not waited for.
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
    >>> pyops.flip(np.array([[1, 2, 3], [4, 5, 6]]), 1, lengths=[2, 0])
    array([[2, 1, 3],
           [4, 5, 6]])
    """
    if lengths is None:
        return invoke(_flip, (x,), (axis,), out, stream)
    return invoke(_flip_by_lengths, (x, lengths), (axis, batch_axis, check), out, stream)


@Parser
def _flip(x: Operand, axis: object) -> Parsed:
    rank = len(x.shape)
    axes = as_axes(tuple(axis) if type(axis) is set else axis, rank, "axis")
    return Flip(tuple(sorted([each - rank for each in axes]))), (x,)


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


@Parser
def _flip_by_lengths(
    x: Operand, lengths: Operand, axis: object, batch_axis: object, check: object
) -> Parsed:
    rank = len(x.shape)
    axes = as_axes(tuple(axis) if type(axis) is set else axis, rank, "axis")
    if len(axes) != 1:
        raise ValueError(f"lengths needs one axis to reverse, but axis is {axis!r}")
    batch = as_axis(batch_axis, rank, "batch_axis")
    if batch == axes[0]:
        raise ValueError(f"axis and batch_axis are both {batch}")
    if len(lengths.shape) != 1:
        require_lengths(lengths.as_integers().spec, (x.shape[batch],))
    return FlipByLengths(axes[0] - rank, batch - rank, bool(check)), (x, lengths.as_integers())


class FlipByLengths(Primitive):
    """Before the samples' axis, `lengths` may have the first axes of `x`."""

    axis: int  # both are counted from the end
    batch_axis: int
    check: bool

    name = "flip_by_lengths"
    inputs = ("x", "lengths")
    portable = ("lengths",)
    linear_in = ("x",)
    only_moves = True

    @property
    def checks_values(self) -> bool:
        return self.check

    def shared_axes(
        self, results: Sequence[Spec | None], x: Spec, lengths: Spec
    ) -> Sequence[SharedAxis]:
        rank, last = len(x.shape), len(lengths.shape) - 1
        own = {k: k for k in range(last)} | {rank + self.batch_axis: last}
        return [
            (k, k, own.get(k)) for k, n in enumerate(x.shape) if n > 1 and k != rank + self.axis
        ]

    def infer(self, x: Spec, lengths: Spec) -> Spec:
        require_lengths(lengths, (*x.shape[: len(lengths.shape[1:])], x.shape[self.batch_axis]))
        return x

    def record(self, out: Layout, x: Layout, lengths: Layout) -> bytes:
        options = struct.pack("I3i", 16, self.axis, self.batch_axis, not self.check)
        return pack("flip_by_lengths", x, lengths, out, options)

    def vjp(self, xp: Namespace, grad: Array, x: Saved, lengths: Saved) -> Sequence[Array | None]:
        return xp.bind(
            replace(self, check=self.check and xp.drops_unused), grad, lengths.value
        ), None

    def batched(self, xp: Namespace, x: Array, lengths: Array) -> Array:
        return xp.bind(self, x, lengths)

    def decompose(self, xp: Namespace, x: Array, lengths: Array) -> Array:
        extent = x.shape[self.axis]
        ends = over_features(clamped(xp, lengths, extent), x.ndim)
        ends = xp.moveaxis(ends, lengths.ndim - 1, self.batch_axis)
        cells = over_features(xp.arange(0, extent), -self.axis)
        sources = xp.where(cells < ends, ends - 1 - cells, cells)
        return xp.take_along_axis(x, xp.broadcast_to(sources, x.shape), self.axis)
