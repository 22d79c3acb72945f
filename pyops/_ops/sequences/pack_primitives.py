"""The definitions of `pack` and `unpack`, each of which is the other's gradient."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

from pyops._core.libraries import Array, Namespace, Saved, Term
from pyops._core.primitive import Primitive, SharedAxis, other_axes
from pyops._core.spec import Spec, is_empty
from pyops._native.dtypes import BOOL, ElementType
from pyops._native.layout import Layout
from pyops._native.records import Value
from pyops._native.records import pack as pack_record
from pyops._ops.constants import require_fit
from pyops._ops.modes import source_cells
from pyops._ops.sequences.lengths import (
    packed_options,
    require_lengths,
    sample_bounds,
    sample_count,
    samples_of,
)
from pyops._ops.sequences.roll import Roll
from pyops._ops.standard import clamped, merged, moved_back, over_features, saturated


class _Packing(Primitive):
    extent: int  # of the result's padded or packed axis
    side: str
    check: bool
    mode: str = "constant"  # in any other, Pack sums the cells that Unpack repeats
    has_offsets: bool = False
    trims: bool = False  # a sample may be longer than its row

    only_moves = True

    @property
    def options(self) -> bytes:
        return packed_options(self.side, self.check, self.mode, self.has_offsets, self.trims)

    @property
    def checks_values(self) -> bool:
        return self.check

    def shared_axes(
        self, results: Sequence[Spec | None], *inputs: Spec | None
    ) -> Sequence[SharedAxis]:
        specs = [results[0], inputs[0], None, *inputs[2:]]
        ranks = [len(each.shape) for each in specs[:2] if each]
        return other_axes(range(-max(ranks), 1 - min(ranks)), specs)

    @property
    def lengths_name(self) -> str:
        return "offsets" if self.has_offsets else "lengths"

    def transposed(self, other: type["_Packing"], extent: int, check: bool = False) -> Primitive:
        return other(extent, self.side, check, self.mode, self.has_offsets, self.trims)

    def bounds(self, xp: Namespace, lengths: Array, padded: int, total: int) -> tuple[Array, Array]:
        """Where each sample starts and ends among the packed cells."""
        return sample_bounds(xp, lengths, self.has_offsets, total if self.trims else padded, total)

    def in_one_batch(
        self, xp: Namespace, lengths: Array, padded: int, total: int
    ) -> tuple["_Packing", Array, Array, Array | None]:
        """Under vmap, the samples of all mapped calls are packed together, and then cut apart.

        Return the Primitive for those samples, all their lengths, the sum of each call's, and where
        each call's first sample starts. Lengths that are checked stay as bad as they were.
        """
        starts, ends = self.bounds(xp, lengths, padded, total)
        first = saturated(xp, lengths[:, :1]) if self.has_offsets else None
        if not self.check:
            lengths = xp.clip(ends - starts, 0, None)
            first = None if first is None else xp.clip(first, 0, total)
        elif first is not None:
            offsets = saturated(xp, lengths)
            is_inside = (first >= 0) & (offsets[:, -1:] <= total)
            lengths = xp.where(is_inside, offsets[:, 1:] - offsets[:, :-1], -1)
        sums = xp.sum(clamped(xp, lengths, total + 1), [1])
        flat = lengths.reshape((lengths.shape[0] * lengths.shape[1],))
        return replace(self, has_offsets=False), flat, sums, first


class Pack(_Packing):
    name = "pack"
    inputs = ("x", "lengths")
    portable = ("lengths",)
    linear_in = ("x",)

    def infer(self, x: Spec, lengths: Spec) -> Spec:
        if len(x.shape) < 2:
            raise ValueError(f"x has shape {x.shape}; expected (B, L, ...)")
        require_lengths(lengths, (x.shape[0] + int(self.has_offsets),), self.lengths_name)
        return Spec((self.extent, *x.shape[2:]), x.dtype)

    def record(self, out: Layout, x: Layout, lengths: Layout) -> bytes:
        return pack_record("pack", x, lengths, out, self.options)

    def vjp(self, xp: Namespace, grad: Array, x: Saved, lengths: Saved) -> Sequence[Array | None]:
        return xp.bind(
            self.transposed(Unpack, x.shape[1], self.check and xp.drops_unused),
            grad,
            lengths.value,
            None,
        ), None

    def batched(self, xp: Namespace, x: Array, lengths: Array) -> Array:
        count, rows, padded, *features = x.shape
        each, flat, sums, first = self.in_one_batch(xp, lengths, padded, self.extent)
        samples = x.reshape((count * rows, padded, *features))
        packed = xp.bind(replace(each, extent=count * self.extent), samples, flat)
        found = xp.bind(Unpack(self.extent, "after", self.check), packed, sums, None)
        return found if first is None else xp.bind(Roll((1 - found.ndim,), False), found, first)

    def decompose(self, xp: Namespace, x: Array, lengths: Array) -> Array:
        count, padded, *features = x.shape
        if self.mode != "constant":
            move = self.transposed(Unpack, padded).decompose
            shape = self.extent, *features
            return moved_back(xp, x, shape, lambda v: cast(Array, move(xp, v, lengths, None)))
        if is_empty((count, padded)):
            return xp.full((self.extent, *features), 0, xp.dtype(x))
        starts, ends = self.bounds(xp, lengths, padded, self.extent)
        cells = xp.arange(0, self.extent)
        samples = samples_of(xp, starts, cells)
        start, end = xp.take(starts, samples, 0), xp.take(ends, samples, 0)
        times = cells - start if self.side == "after" else cells - end + padded
        inside = (cells >= start) & (cells < end) & (times >= 0) & (times < padded)
        rows = x.reshape((count * padded, *features))
        picked = xp.take(rows, xp.where(inside, samples * padded + times, 0), 0)
        return xp.where(over_features(inside, picked.ndim), picked, xp.full((), 0, xp.dtype(x)))


class Unpack(_Packing):
    name = "unpack"
    inputs = ("values", "lengths", "constant")
    optional = scalars = ("constant",)
    portable = ("lengths", "offsets", "constant")
    broadcasts = ("constant",)
    linear_in = ("values", "constant")

    def infer(self, values: Spec, lengths: Spec, constant: Spec | None) -> Spec:
        shape = sample_count(values, lengths, self.has_offsets), self.extent, *values.shape[1:]
        require_fit(constant, shape)
        return Spec(shape, values.dtype)

    def read_as(self, values: Spec, *others: Spec | None) -> Sequence[ElementType | None]:
        return None, None, values.dtype

    def record(
        self, out: Layout, values: Layout, lengths: Layout, constant: Layout | Value | None
    ) -> bytes:
        return pack_record("unpack", values, lengths, constant, out, self.options)

    def vjp(
        self, xp: Namespace, grad: Array, values: Saved, lengths: Saved, constant: Saved | None
    ) -> Sequence[Array | None]:
        of_values = of_constant = None
        if values.needed:
            of_values = xp.bind(
                self.transposed(Pack, values.shape[0], self.check and xp.drops_unused),
                grad,
                lengths.value,
            )
        if constant is not None and constant.needed:
            everywhere = xp.full(values.shape[:1], True, BOOL)
            moved = xp.bind(self.transposed(Unpack, self.extent), everywhere, lengths.value, None)
            of_constant = xp.where(over_features(moved, grad.ndim), 0, grad)
        return of_values, None, of_constant

    def batched(self, xp: Namespace, values: Array, lengths: Array, constant: Term | None) -> Array:
        count, total, *features = values.shape
        each, flat, sums, first = self.in_one_batch(xp, lengths, self.extent, total)
        if first is not None:
            values = xp.bind(Roll((1 - values.ndim,), False, backwards=True), values, first)
        packed = xp.bind(Pack(count * total, "after", self.check), values, sums)
        rows = lengths.shape[1] - int(self.has_offsets)
        found = xp.bind(each, packed, flat, merged(xp, constant, count, rows, values.ndim))
        return found.reshape((count, rows, self.extent, *features))

    def decompose(
        self, xp: Namespace, values: Array, lengths: Array, constant: Term | None
    ) -> Array:
        total, *features = values.shape
        fill = xp.astype(0 if constant is None else constant, xp.dtype(values))
        starts, ends = self.bounds(xp, lengths, self.extent, total)
        if type(total) is not int or total == 0:  # there has to be a cell to pick
            values = xp.concat([values, xp.full((1, *features), 0, xp.dtype(values))], 0)
        # Every mode treats both ends alike, so a row that is padded before is read from its end.
        times, n = xp.arange(0, self.extent), (ends - starts)[:, None]
        times = (times if self.side == "after" else self.extent - 1 - times)[None]
        inside = times < n if self.mode == "constant" else n > 0
        times = source_cells(xp, times, cast(int, n), self.mode)
        cells = starts[:, None] + times if self.side == "after" else ends[:, None] - 1 - times
        picked = xp.take(values, xp.clip(cells, 0, values.shape[0] - 1).reshape((-1,)), 0)
        rows = picked.reshape((*cells.shape, *features))
        return xp.where(over_features(inside, rows.ndim), rows, fill)
