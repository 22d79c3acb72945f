"""`erase`."""

import struct
from collections.abc import Sequence
from dataclasses import replace
from typing import cast

from pyops._arguments import Integers, holds
from pyops._core.invoke import invoke
from pyops._core.libraries import Array, Namespace, Saved, Term
from pyops._core.operands import Operand, Static
from pyops._core.parser import Parsed, Parser
from pyops._core.primitive import Primitive, SharedAxis, other_axes
from pyops._core.signatures import like_x
from pyops._core.spec import Spec, broadcasts_to, require_number
from pyops._native.dtypes import BOOL, ElementType
from pyops._native.layout import Layout
from pyops._native.records import Value, pack
from pyops._ops.constants import as_constant, constant_input
from pyops._ops.elementwise.where import selected_sum
from pyops._ops.standard import merged, over_features, saturated
from pyops._ops.windows.primitive import as_window_axes


@like_x
def erase(
    x: object,
    start: object,
    extent: object,
    value: object = 0,
    *,
    axes: Integers | None = None,
    out: object = None,
    stream: object = None,
) -> object:
    """Replace a box of each sample, or several: cutout, random erasing, SpecAugment and CutMix.

    Parameters
    ----------
    x : array_like
        Of any fixed-size dtype. Axis 0 is the batch.
    start, extent : array_like
        Integers of shape (B, k), or (B, n, k) for n boxes a sample. With a `start` of shape (k,)
        there is one box and no batch axis. An `extent` of shape (k,) serves all boxes. What lies
        outside `x` is ignored, and an extent of 0 or less erases nothing. They are data, on the
        host or on the device of `x`.
    value : scalar or array_like, optional
        It broadcasts to `x`, as noise or another batch does. An array on a GPU has to have the
        dtype of `x`.
    axes : int or sequence of int, optional
        The axis of each column; by default all but the batch.
    out : array, optional
        Receives the result. It may be `x` itself, and then only the boxes are written.
    stream : stream or int, optional
        The CUDA stream to allocate and run on, instead of the current one.

    Returns
    -------
    array
        Of the shape, the dtype and the kind of `x`.

    Examples
    --------
    >>> pyops.erase(np.ones((2, 5), int), [[1], [3]], [[2], [9]])
    array([[1, 0, 0, 1, 1],
           [1, 1, 1, 0, 0]])
    """
    return invoke(_erase, (x, start, extent, as_constant(value, "constant")), (axes,), out, stream)


@Parser
def _erase(
    x: Operand, start: Operand, extent: Operand, value: Operand | Static, axes: object
) -> Parsed:
    if len(start.shape) not in (1, 2, 3):
        raise ValueError(f"start has shape {start.shape}; expected (B, k), (B, n, k) or (k,)")
    has_batch = len(start.shape) > 1
    if len(x.shape) < has_batch:
        raise ValueError(f"start has shape {start.shape}, but x has no batch axis")
    chosen = as_window_axes(len(x.shape), has_batch, axes, None)[0]
    fill = constant_input(value, "constant", x.dtype)
    return Erase(chosen), (x, start.as_integers(), extent.as_integers(), fill)


class Erase(Primitive):
    axes: tuple[int, ...]

    name = "erase"
    inputs = ("x", "start", "extent", "value")
    portable = inputs[1:]
    scalars = broadcasts = ("value",)
    linear_in = ("x", "value")
    only_moves = True

    def infer(self, x: Spec, start: Spec, extent: Spec, value: Spec) -> Spec:
        require_number("start", start.dtype, "int")
        require_number("extent", extent.dtype, "int")
        rows = (*x.shape[:1], *start.shape[1:-1], len(self.axes))[-len(start.shape) :]
        if holds(start.shape[-1] != len(self.axes)) or not broadcasts_to(start.shape, rows):
            raise ValueError(
                f"start has shape {start.shape}; expected {rows}, with a column for each of the "
                f"axes {self.axes}"
            )
        if not broadcasts_to(extent.shape, start.shape) or 1 < len(extent.shape) < len(rows):
            raise ValueError(f"extent has shape {extent.shape}; expected {rows} or {rows[-1:]}")
        if not broadcasts_to(value.shape, x.shape):
            raise ValueError(
                f"value has shape {value.shape}, which does not broadcast to x's {x.shape}"
            )
        return x

    def read_as(self, x: Spec, *others: Spec) -> Sequence[ElementType | None]:
        return None, None, None, x.dtype

    def record(self, out: Layout, x: Layout, *others: Layout | Value) -> bytes:
        return pack("erase", x, *others, out, struct.pack(f"{len(self.axes)}i", *self.axes))

    def shared_axes(
        self, results: Sequence[Spec | None], x: Spec, start: Spec, extent: Spec, value: Spec
    ) -> Sequence[SharedAxis]:
        rows = [
            0 if len(each.shape) > 1 and each.shape[0] > 1 else None for each in (start, extent)
        ]
        along = [axis - len(x.shape) for axis in self.axes]
        return [
            (out, out, *(rows if out == 0 else (None, None)), own)
            for out, own in other_axes(along, [x, value])
        ]

    def vjp(
        self, xp: Namespace, grad: Array, x: Saved, start: Saved, extent: Saved, value: Saved
    ) -> Sequence[Array | None]:
        of_x = xp.bind(self, grad, start.value, extent.value, 0) if x.needed else None
        if not value.needed:
            return of_x, None, None, None
        is_erased = xp.bind(self, xp.full(x.shape, False, BOOL), start.value, extent.value, True)
        return of_x, None, None, selected_sum(xp, grad, is_erased, value.shape)

    def batched(self, xp: Namespace, x: Array, start: Array, extent: Array, value: Term) -> Array:
        count, has_batch = x.shape[0], start.ndim > 2
        rows, rank = (x.shape[1], x.ndim - 1) if has_batch else (1, x.ndim)
        boxes = [merged(xp, each, count, rows, max(start.ndim - 1, 2)) for each in (start, extent)]
        each = replace(self, axes=tuple([axis + (not has_batch) for axis in self.axes]))
        samples = x.reshape((count * rows, *x.shape[1 + has_batch :]))
        return xp.bind(each, samples, *boxes, merged(xp, value, count, rows, rank)).reshape(x.shape)

    def decompose(self, xp: Namespace, x: Array, start: Array, extent: Array, value: Term) -> Array:
        first = xp.clip(saturated(xp, start), None, 2**62)
        size = xp.clip(xp.broadcast_to(saturated(xp, extent), start.shape), 0, None)
        ends = first + xp.where(first < 0, size, xp.clip(size, None, 2**61))
        boxes = (1 if start.ndim == 1 else start.shape[0]), *(start.shape[1:-1] or (1,))
        first, ends = [
            xp.moveaxis(each.reshape((*boxes, start.shape[-1])), 1, 0) for each in (first, ends)
        ]
        is_inside = xp.full((boxes[1], *[1] * x.ndim), True, BOOL)
        for k, axis in enumerate(self.axes):
            cells = over_features(xp.arange(0, x.shape[axis]), x.ndim - axis)
            low, high = [over_features(each[..., k], x.ndim + 1) for each in (first, ends)]
            is_inside = is_inside & (cells >= low) & (cells < high)
        return xp.where(xp.sum(is_inside, [0]) > 0, xp.astype(value, xp.dtype(x)), cast(Term, x))
