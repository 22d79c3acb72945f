"""The pad in the index modes and its gradient, each of which is the other's."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import cast

from pyops._arguments import holds
from pyops._core.libraries import Array, Blocks, Namespace, Saved, Term, along_axis
from pyops._core.spec import Spec, is_zero, largest, require_number
from pyops._native.dtypes import BOOL, ElementType
from pyops._native.layout import Layout
from pyops._native.records import Value, pack
from pyops._ops.constants import require_fit
from pyops._ops.elementwise.where import selected_sum
from pyops._ops.modes import source_cells
from pyops._ops.pad.chunks import ChunkedPad
from pyops._ops.pad.sides import side_table
from pyops._ops.pad.widths import Widths
from pyops._ops.standard import moved_back, over_features


class Pad(Widths):
    #: Instead of the constant, two values for each axis.
    side_values: tuple[complex, ...] | None = None

    name = "pad"
    inputs = ("x", "constant")
    optional = scalars = portable = broadcasts = ("constant",)
    linear_in = ("x", "constant")
    only_moves = takes_wide_values = True

    def infer(self, x: Spec, constant: Spec | None) -> Spec:
        shape = self.padded(x.shape)
        require_fit(constant, shape)
        return Spec(shape, x.dtype, x.order)

    def read_as(self, x: Spec, constant: Spec | None) -> Sequence[ElementType | None]:
        return None, x.dtype

    def record(self, out: Layout, x: Layout, constant: Layout | Value | None) -> bytes:
        if not (self.side_values or isinstance(constant, Layout)):
            return pack("remap", self.dims(x, out), x.dtype.size)
        values = side_table(self.side_values, len(x.shape), x.dtype)
        return pack("pad", self.dims(x, out), x.dtype.code, constant, None, values, None, None)

    def linear_part(self) -> "Pad":
        return replace(self, side_values=None)

    def vjp(
        self, xp: Namespace, grad: Array, x: Saved, constant: Saved | None
    ) -> Sequence[Array | None]:
        dx = xp.bind(PadGrad(self.before, self.after, self.modes), grad) if x.needed else None
        if constant is None or not constant.needed:
            return dx, None
        is_constant = xp.bind(self.linear_part(), xp.full(x.shape, False, BOOL), True)
        return dx, selected_sum(xp, grad, is_constant, constant.shape)

    def decompose(self, xp: Namespace, x: Array, constant: Term | None) -> Array:
        dtype = xp.dtype(x)
        if hasattr(constant, "ndim"):
            is_constant = self.decompose(xp, xp.full(x.shape, False, BOOL), True)
            cells = xp.astype(cast(Array, constant), dtype)
            return xp.where(is_constant, cells, self.decompose(xp, x, None))
        values = self.side_values or [0 if constant is None else constant] * 2 * len(self.modes)
        for k, (axis, before, after, mode) in enumerate(self.each_axis(x.ndim)):
            if type(before) is not int or type(after) is not int:
                x = _picked(xp, x, axis, before, after, mode, values[2 * k : 2 * k + 2])
                continue
            length = x.shape[axis] + before + after
            start, end = largest(-before, 0), largest(-after, 0)
            if not (is_zero(start) and is_zero(end)):
                x = along_axis(x, axis, start, largest(x.shape[axis] - end, 0))
            kept = x.shape[axis]
            before = -largest(-largest(before, 0), -length)
            parts = [x]
            for side, (first, count) in enumerate(
                [(-before, before), (kept, length - kept - before)]
            ):
                if is_zero(count):
                    continue
                if mode == "constant":
                    shape = (*x.shape[:axis], count, *x.shape[axis + 1 :])
                    part = xp.full(shape, values[2 * k + side], dtype)
                else:
                    cells = source_cells(xp, xp.arange(first, first + count), kept, mode)
                    part = xp.take(x, cells, axis)
                parts.insert(2 * side, part)
            x = xp.concat(parts, axis) if len(parts) > 1 or axis == x.ndim - 1 else x
        return x

    def chunked(self, blocks: Blocks, x: Array, constant: Term | None) -> Array:
        if hasattr(constant, "chunks"):
            raise NotImplementedError(
                "with Dask, x has to be the Dask array, and constant a scalar"
            )
        for k, (axis, before, after, mode) in enumerate(self.each_axis(0)):
            if before or after:
                values = self.side_values and self.side_values[2 * k : 2 * k + 2] * -axis
                pad = ChunkedPad(blocks, axis, partial(_on_one_axis, axis, values), constant)
                x = pad(x, before, after, mode)
        return x


def _picked(
    xp: Namespace, x: Array, axis: int, before: int, after: int, mode: str, values: Sequence[Term]
) -> Array:
    """For symbolic widths. Of joined parts, a tracer would assume that none has 0 or 1 cells."""
    extent, dtype = x.shape[axis], xp.dtype(x)
    start = largest(-before, 0)
    kept = extent - start - largest(-after, 0)
    positions = xp.arange(0, extent + before + after) - largest(before, 0)
    if holds(extent == 0):
        x = xp.full((*x.shape[:axis], 1, *x.shape[axis + 1 :]), 0, dtype)
    cells = xp.clip(source_cells(xp, positions, kept, mode) + start, 0, x.shape[axis] - 1)
    x, along = xp.take(x, cells, axis), over_features(positions, x.ndim - axis)
    if mode != "constant":
        return x
    low, high = [xp.astype(each, dtype) for each in values]
    return xp.where(along < 0, low, xp.where(along < kept, x, high))


def _on_one_axis(
    axis: int, values: tuple[complex, ...] | None, before: int, after: int, mode: str
) -> Pad:
    zeros = (0,) * (-1 - axis)
    return Pad((before, *zeros), (after, *zeros), (mode,) * -axis, values)


class PadGrad(Widths):
    name = "pad_grad"
    inputs = linear_in = ("grad",)

    def infer(self, grad: Spec) -> Spec:
        require_number("grad", grad.dtype, "float complex")
        return Spec(self.unpadded(grad.shape), grad.dtype, grad.order)

    def record(self, dx: Layout, grad: Layout) -> bytes:
        return pack("pad_grad", self.dims(dx, grad), grad.dtype.code)

    def vjp(self, xp: Namespace, outer: Array, grad: Saved) -> Sequence[Array]:
        return [xp.bind(Pad(self.before, self.after, self.modes), outer, None)]

    def decompose(self, xp: Namespace, grad: Array) -> Array:
        pad = Pad(self.before, self.after, self.modes)
        return moved_back(xp, grad, self.unpadded(grad.shape), lambda x: pad.decompose(xp, x, None))
