"""The definition of `pad_batch`, with and without its mask and lengths."""

import struct
from collections.abc import Sequence
from dataclasses import replace
from typing import cast

from pyops._arguments import holds
from pyops._core.casts import is_safe_cast, require_safe_cast
from pyops._core.libraries import Array, Namespace, Results, Saved, Term
from pyops._core.primitive import Inferred, Primitive, SharedAxis, other_axes
from pyops._core.spec import Ragged, Spec, is_empty, largest
from pyops._native.dtypes import BOOL, INT64, ElementType
from pyops._native.layout import Layout, Shape
from pyops._native.records import MODE_CODES, Table, Value, pack
from pyops._ops.constants import require_fit
from pyops._ops.elementwise.where import selected_sum
from pyops._ops.pad.arguments import on_last_axes
from pyops._ops.pad.primitives import Pad, PadGrad
from pyops._ops.targets import split

# How many halves of an axis's new cells go before it.
_HALVES = {"after": 0, "center": 1, "before": 2}


def _words(numbers: Sequence[int]) -> bytes:
    return struct.pack(f"{len(numbers)}q", *numbers)


class PadBatch(Primitive):
    axes: tuple[int, ...]  # counted from the end; the next four have an entry for each
    lengths: tuple[int, ...]
    sides: tuple[str, ...]
    trims: tuple[str, ...]  # the sides that are cut
    modes: tuple[str, ...]
    dtype: ElementType | None  # None for that of the first array

    name = "pad_batch"
    inputs = ("*arrays", "constant")
    optional = scalars = portable = broadcasts = ("constant",)
    linear_in = ("arrays", "constant")
    only_moves = takes_wide_values = True

    @property
    def wanted(self) -> tuple[bool, bool]:
        """Whether it gives the mask, and the lengths."""
        return False, False

    def more_shapes(self, shape: Shape) -> tuple[Shape | None, Shape | None]:
        """From the batch's shape, those of the mask and the lengths, if they are wanted."""
        count, columns = shape[0], len(self.axes)
        has_mask, has_lengths = self.wanted
        return (
            (count, *[shape[axis] for axis in sorted(self.axes)]) if has_mask else None,
            ((count,) if columns == 1 else (count, columns)) if has_lengths else None,
        )

    def alone(self) -> "PadBatch":
        return PadBatch(self.axes, self.lengths, self.sides, self.trims, self.modes, self.dtype)

    def on_masks(self) -> "PadBatch":
        return replace(self.alone(), dtype=None)

    def pad_of(self, shape: Shape) -> Pad:
        widths = []
        for axis, length, side, trim in zip(
            self.axes, self.lengths, self.sides, self.trims, strict=True
        ):
            added = length - shape[axis]
            before = split(largest(added, 0), side)[0] + split(-largest(-added, 0), trim)[0]
            widths.append(split(added, side) if trim == side else (before, added - before))
        return Pad(*on_last_axes(0, self.axes, widths, self.modes))

    def shared_axes(
        self, results: Sequence[Spec | None], *inputs: Spec | None
    ) -> Sequence[SharedAxis]:
        batch_axis = -1 - len(cast(Spec, inputs[0]).shape)
        shared = other_axes([batch_axis, *self.axes], [results[0], *inputs])
        return [] if any(self.wanted) else shared

    def infer(self, arrays: Ragged, constant: Spec | None) -> Inferred:
        lengths, wanted = list(arrays.largest), self.dtype or arrays.dtypes[0]
        for axis, length in zip(self.axes, self.lengths, strict=True):
            lengths[axis] = length
        for dtype in arrays.dtypes:
            if dtype is not wanted and not is_safe_cast(dtype, wanted):
                k = [each.dtype for each in arrays.items()].index(dtype)
                require_safe_cast(f"arrays[{k}]", dtype, wanted)
        if len(self.axes) < len(lengths):
            kept = [axis for axis in range(len(lengths)) if axis - len(lengths) not in self.axes]
            arrays.require_even("arrays", kept, "padded")
        if {*self.modes} - {"constant"} and (arrays.has_empty or is_empty(self.lengths)):
            for k, (shape, _, _) in enumerate(arrays.items()):
                try:
                    self.pad_of(shape).padded(shape)
                except ValueError as error:
                    raise ValueError(f"arrays[{k}]: {error}") from None
        require_fit(constant, (arrays.length, *lengths))
        return Spec((arrays.length, *lengths), wanted)

    def read_as(self, arrays: Ragged, constant: Spec | None) -> Sequence[ElementType | None]:
        return None, self.dtype or arrays.dtypes[0]

    def packed_axes(self, rank: int) -> bytes:
        settings = zip(self.axes, self.sides, self.modes, self.trims, strict=True)
        return b"".join(
            [_words([rank + k, _HALVES[s], MODE_CODES[m], _HALVES[t]]) for k, s, m, t in settings]
        )

    def record(
        self,
        out: Layout | tuple[Layout | None, ...],
        arrays: Table,
        constant: Layout | Value | None,
    ) -> bytes:
        outs = (out, None, None) if isinstance(out, Layout) else out
        axes = self.packed_axes(len(cast(Layout, outs[0]).shape) - 1)
        return pack("pad_batch", *outs, axes, *arrays, constant, None, None, None, None)

    def linear_part(self) -> "PadBatch":
        return self.alone()

    def vjp(
        self, xp: Namespace, grad: Array, arrays: Sequence[Saved], constant: Saved | None
    ) -> tuple[Sequence[Array | None], Array | None]:
        def unpadded(part: Array, shape: Shape) -> Array:
            pad = self.pad_of(shape)
            widths = pad.before + pad.after
            if set(pad.modes) <= {"constant"} and all(type(n) is int and n >= 0 for n in widths):
                kept = [slice(before, before + shape[k]) for k, before, _, _ in pad.each_axis(0)]
                return part[(..., *kept)] if any(widths) else part
            return xp.bind(PadGrad(pad.before, pad.after, pad.modes), part)

        pairs = zip(xp.unstack(grad), arrays, strict=True)
        found = [unpadded(part, each.shape) if each.needed else None for part, each in pairs]
        if constant is None or not constant.needed:
            return found, None
        falses = [xp.full(each.shape, False, BOOL) for each in arrays]
        return found, selected_sum(
            xp, grad, xp.bind(self.on_masks(), *falses, True), constant.shape
        )

    def batched(self, xp: Namespace, arrays: Sequence[Array], constant: Term | None) -> Results:
        if hasattr(constant, "ndim"):
            cells = cast(Array, constant)
            full = cells[(slice(None),) + (None,) * (arrays[0].ndim + 1 - cells.ndim)]
            constant = xp.moveaxis(full, 0, 1)
        found = xp.bind_all(self, *arrays, constant)
        if not isinstance(found, tuple):
            return xp.moveaxis(found, 1, 0)
        count = arrays[0].shape[0]
        more = [x if x is None else xp.broadcast_to(x, (count, *x.shape)) for x in found[1:]]
        return xp.moveaxis(cast(Array, found[0]), 1, 0), *more

    def decompose(self, xp: Namespace, arrays: Sequence[Array], constant: Term | None) -> Results:
        has_batch_axis = getattr(constant, "ndim", 0) > arrays[0].ndim
        dtype, rows = self.dtype or xp.dtype(arrays[0]), []
        for k, each in enumerate(arrays):
            cells = cast(Array, constant)
            own = cells[0 if holds(cells.shape[0] == 1) else k] if has_batch_axis else constant
            rows.append(self.pad_of(each.shape).decompose(xp, xp.astype(each, dtype), own))
        return xp.stack(rows)


class PadBatchWithMask(PadBatch):
    return_mask: bool
    return_lengths: bool

    name = "pad_batch_with_mask"
    results = ("out", "mask", "kept_lengths")

    @property
    def wanted(self) -> tuple[bool, bool]:
        return self.return_mask, self.return_lengths

    def infer(self, arrays: Ragged, constant: Spec | None) -> Inferred:
        out = cast(Spec, super().infer(arrays, constant))
        mask, lengths = self.more_shapes(out.shape)
        return out, Spec(mask, BOOL) if mask else None, Spec(lengths, INT64) if lengths else None

    def decompose(self, xp: Namespace, arrays: Sequence[Array], constant: Term | None) -> Results:
        shapes = [each.shape for each in arrays]
        mask = lengths = None
        if self.return_mask:
            axes = sorted(self.axes)
            places = tuple([axes.index(axis) - len(axes) for axis in self.axes])
            pad = PadBatch(
                places, self.lengths, self.sides, self.trims, ("constant",) * len(axes), None
            )
            trues = [xp.full(tuple([shape[k] for k in axes]), True, BOOL) for shape in shapes]
            mask = cast(Array, pad.decompose(xp, trues, None))
        if self.return_lengths:
            pairs = [*zip(self.axes, self.lengths, strict=True)]
            kept = [
                xp.full((), -largest(-shape[k], -n), INT64) for shape in shapes for k, n in pairs
            ]
            table = xp.stack(kept) if kept else xp.full((0,), 0, INT64)
            lengths = table if len(pairs) == 1 else table.reshape((len(shapes), len(pairs)))
        return cast(Array, super().decompose(xp, arrays, constant)), mask, lengths
