"""The definition of `pad_batch`, with and without its mask and lengths."""

import struct
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import cast

from pyops._core.casts import require_safe_cast
from pyops._core.libraries import Array, Namespace, Results, Saved, Term
from pyops._core.primitive import Inferred, Primitive, SharedAxis, other_axes
from pyops._core.spec import Spec, largest
from pyops._native.dtypes import BOOL, INT64, ElementType
from pyops._native.layout import Layout, Shape
from pyops._native.records import MODE_CODES, Value, pack
from pyops._ops.pad_arguments import on_last_axes, split
from pyops._ops.pad_constant import require_fit
from pyops._ops.pad_primitives import Pad, PadGrad
from pyops._ops.where import selected_sum

# How many halves of an axis's new cells go before it.
_HALVES = {"after": 0, "center": 1, "before": 2}


def _words(numbers: Sequence[int]) -> bytes:
    return struct.pack(f"{len(numbers)}q", *numbers)


class PadBatch(Primitive):
    axes: tuple[int, ...]  # counted from the end; the next three have an entry for each
    lengths: tuple[int, ...]
    sides: tuple[str, ...]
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
        return PadBatch(self.axes, self.lengths, self.sides, self.modes, self.dtype)

    def on_masks(self) -> "PadBatch":
        return replace(self.alone(), dtype=None)

    def pad_of(self, shape: Shape) -> Pad:
        settings = zip(self.axes, self.lengths, self.sides, strict=True)
        widths = [split(length - shape[axis], side) for axis, length, side in settings]
        return Pad(*on_last_axes(0, self.axes, widths, self.modes))

    def shared_axes(
        self, results: Sequence[Spec | None], *inputs: Spec | None
    ) -> Sequence[SharedAxis]:
        batch_axis = -1 - len(cast(Spec, inputs[0]).shape)
        shared = other_axes([batch_axis, *self.axes], [results[0], *inputs])
        return [] if any(self.wanted) else shared

    def infer(self, *inputs: Spec | None) -> Inferred:
        arrays = cast(Sequence[Spec], inputs[:-1])
        lengths, wanted = list(arrays[0].shape), self.dtype or arrays[0].dtype
        for axis, length in zip(self.axes, self.lengths, strict=True):
            lengths[axis] = length
        kept = [axis for axis in range(len(lengths)) if axis - len(lengths) not in self.axes]
        copies_cells = any(mode != "constant" for mode in self.modes)
        for k, (shape, dtype, _) in enumerate(arrays):
            if len(shape) != len(lengths):
                raise ValueError(
                    f"arrays[{k}] has rank {len(shape)}, but arrays[0] has {len(lengths)}"
                )
            if dtype is not wanted:
                require_safe_cast(f"arrays[{k}]", dtype, wanted)
            for axis in kept:
                if shape[axis] != lengths[axis]:
                    raise ValueError(
                        f"arrays[{k}] has length {shape[axis]} on axis {axis}, which is not "
                        f"padded, but arrays[0] has {lengths[axis]}"
                    )
            if copies_cells and (0 in shape or 0 in lengths):
                try:
                    self.pad_of(shape).padded(shape)
                except ValueError as error:
                    raise ValueError(f"arrays[{k}]: {error}") from None
        require_fit(inputs[-1], (len(arrays), *lengths))
        return Spec((len(arrays), *lengths), wanted)

    def read_as(self, *inputs: Spec | None) -> Sequence[ElementType | None]:
        return [None] * (len(inputs) - 1) + [self.dtype or cast(Spec, inputs[0]).dtype]

    def packed_axes(self, rank: int) -> bytes:
        settings = zip(self.axes, self.sides, self.modes, strict=True)
        return b"".join([_words([rank + k, _HALVES[s], MODE_CODES[m]]) for k, s, m in settings])

    def record(
        self, out: Layout | tuple[Layout | None, ...], *inputs: Layout | Value | None
    ) -> bytes:
        shapes, strides, dtypes = zip(*cast(Sequence[Layout], inputs[:-1]), strict=True)
        return pack(
            "pad_batch",
            *((out, None, None) if isinstance(out, Layout) else out),
            self.packed_axes(len(shapes[0])),
            _words([dtype.code for dtype in dtypes]),
            _words([*chain.from_iterable(shapes)]),
            _words([*chain.from_iterable(strides)]),
            *(inputs[-1], None, None, None, None),
        )

    def linear_part(self) -> "PadBatch":
        return self.alone()

    def vjp(self, xp: Namespace, grad: Array, *inputs: Saved | None) -> Sequence[Array | None]:
        arrays, constant = cast(Sequence[Saved], inputs[:-1]), inputs[-1]

        def unpadded(part: Array, shape: Shape) -> Array:
            pad = self.pad_of(shape)
            widths = pad.before + pad.after
            if set(pad.modes) <= {"constant"} and all(type(n) is int and n >= 0 for n in widths):
                kept = [slice(before, before + shape[k]) for k, before, _, _ in pad.each_axis(0)]
                return part[(..., *kept)]
            return xp.bind(PadGrad(pad.before, pad.after, pad.modes), part)

        pairs = zip(xp.unstack(grad), arrays, strict=True)
        found = [unpadded(part, each.shape) if each.needed else None for part, each in pairs]
        if constant is None or not constant.needed:
            return *found, None
        falses = [xp.full(each.shape, False, BOOL) for each in arrays]
        return *found, selected_sum(
            xp, grad, xp.bind(self.on_masks(), *falses, True), constant.shape
        )

    def batched(self, xp: Namespace, *inputs: Term | None) -> Results:
        arrays, constant = cast(Sequence[Array], inputs[:-1]), inputs[-1]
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

    def decompose(self, xp: Namespace, *inputs: Term | None) -> Results:
        arrays, constant = cast(Sequence[Array], inputs[:-1]), inputs[-1]
        has_batch_axis = getattr(constant, "ndim", 0) > arrays[0].ndim
        dtype, rows = self.dtype or xp.dtype(arrays[0]), []
        for k, each in enumerate(arrays):
            cells = cast(Array, constant)
            own = cells[k % cells.shape[0]] if has_batch_axis else constant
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

    def infer(self, *inputs: Spec | None) -> Inferred:
        out = cast(Spec, super().infer(*inputs))
        mask, lengths = self.more_shapes(out.shape)
        return out, Spec(mask, BOOL) if mask else None, Spec(lengths, INT64) if lengths else None

    def decompose(self, xp: Namespace, *inputs: Term | None) -> Results:
        shapes = [each.shape for each in cast(Sequence[Array], inputs[:-1])]
        mask = lengths = None
        if self.return_mask:
            axes = sorted(self.axes)
            places = tuple([axes.index(axis) - len(axes) for axis in self.axes])
            pad = PadBatch(places, self.lengths, self.sides, ("constant",) * len(axes), None)
            trues = [xp.full(tuple([shape[k] for k in axes]), True, BOOL) for shape in shapes]
            mask = cast(Array, pad.decompose(xp, *trues, None))
        if self.return_lengths:
            pairs = [*zip(self.axes, self.lengths, strict=True)]
            kept = [
                xp.full((), -largest(-shape[k], -n), INT64) for shape in shapes for k, n in pairs
            ]
            table = xp.stack(kept) if kept else xp.full((0,), 0, INT64)
            lengths = table if len(pairs) == 1 else table.reshape((len(shapes), len(pairs)))
        return cast(Array, super().decompose(xp, *inputs)), mask, lengths
