"""The definitions of `index_sample` and its gradient, each of which is the other's."""

import struct
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, TypeAlias, cast, get_args

from pyops._arguments import holds
from pyops._core.libraries import Array, Blocks, Namespace, Saved, Term
from pyops._core.primitive import Primitive, SharedAxis, aligned, other_axes
from pyops._core.spec import Spec, require_number
from pyops._native.dtypes import BOOL, INT64, ElementType
from pyops._native.layout import Layout, Shape
from pyops._native.records import Value, pack
from pyops._ops.elementwise.where import Where, WhereGrad
from pyops._ops.standard import moved_back

Mode: TypeAlias = Literal["raise", "fill", "clip", "wrap"]

MODES = get_args(Mode)

#: ``pyops_index_options``.
OPTIONS = struct.Struct("I3iq2i")


class Indexed(Primitive):
    axis: int  # counted from the end
    mode: str
    ignore_index: int | None

    @property
    def unchecked_mode(self) -> str:
        """For indices that have been checked once, so that no second call waits for the stream."""
        return "fill" if self.mode == "raise" else self.mode

    def gradient_mode(self, xp: Namespace) -> str:
        return self.mode if xp.drops_unused else self.unchecked_mode

    @property
    def checks_values(self) -> bool:
        return self.mode == "raise"

    def shared_axes(
        self, results: Sequence[Spec | None], *inputs: Spec | None
    ) -> Sequence[SharedAxis]:
        return other_axes([self.axis], [*results, *inputs])

    def options(self, allow_atomics: bool = False) -> bytes:
        ignored = self.ignore_index is not None, self.ignore_index or 0
        fields = self.axis, MODES.index(self.mode), *ignored, allow_atomics, 0
        return OPTIONS.pack(OPTIONS.size, *fields)

    def picked_shape(self, name: str, slots: Shape, index: Shape) -> Shape:
        axis = self.axis + len(slots)
        pairs = list(enumerate(zip(slots, index, strict=False)))
        if len(slots) != len(index) or any(
            k != axis and holds(own != other) and holds(own != 1) and holds(other != 1)
            for k, (other, own) in pairs
        ):
            raise ValueError(f"shapes do not fit along axis {axis}: {name} {slots}, index {index}")
        return tuple(
            [own if k == axis or holds(other == 1) else other for k, (other, own) in pairs]
        )


class IndexSample(Indexed):
    """As in torch, a 0-d `x` or `index` counts as one of one cell."""

    name = "index_sample"
    inputs = broadcasts = ("x", "index", "fill_value")
    optional = scalars = portable = ("fill_value",)
    linear_in = ("x", "fill_value")
    only_moves = True

    @property
    def along(self) -> tuple[int, ...]:
        return (self.axis,)

    def infer(self, x: Spec, index: Spec, fill_value: Spec | None) -> Spec:
        shape = self.picked_shape("x", x.shape or (1,), index.shape or (1,))
        require_number("index", index.dtype, "int")
        if fill_value is not None and fill_value.shape != ():
            raise TypeError(f"fill_value must be a scalar, but has shape {fill_value.shape}")
        return Spec.like(shape if index.shape else (), x.dtype, x, index)

    def read_as(self, x: Spec, index: Spec, fill: Spec | None) -> Sequence[ElementType | None]:
        return None, None, x.dtype

    def record(self, out: Layout, x: Layout, index: Layout, fill: Layout | Value | None) -> bytes:
        x, index, out = [each if each.shape else each.with_axes([-1]) for each in (x, index, out)]
        return pack("index_sample", x, index, fill, out, self.options())

    def _is_picked(self, xp: Namespace, x_shape: Shape, index: Array) -> Array:
        unchecked = replace(self, mode=self.unchecked_mode)
        return xp.bind(unchecked, xp.full(x_shape, True, BOOL), index, None)

    def vjp(
        self, xp: Namespace, grad: Array, x: Saved, index: Saved, fill: Saved | None
    ) -> Sequence[Array | None]:
        dx = dfill = None
        if x.needed:
            rule = self.axis, self.gradient_mode(xp), self.ignore_index
            picked = [each if each.ndim else each.reshape((1,)) for each in (grad, index.value)]
            dx = xp.bind(IndexSampleGrad.to(rule, x.shape or (1,), picked[0].shape), *picked)
        if fill is not None and fill.needed:
            is_picked = self._is_picked(xp, x.shape, index.value)
            found = xp.bind_all(WhereGrad.to(grad.shape, None, ()), grad, is_picked)
            dfill = cast(tuple[None, Array], found)[1]
        return dx, None, dfill

    def batched(self, xp: Namespace, x: Array, index: Array, fill: Term | None) -> Array:
        if index.ndim == 1:
            return self.batched(xp, x, index[:, None], fill)[:, 0]
        x = x[:, None] if x.ndim == 1 else x
        if not hasattr(fill, "ndim"):
            return xp.bind(self, x, index, fill)
        sides = self._is_picked(xp, x.shape, index), xp.bind(self, x, index, None), fill
        return xp.bind(Where(xp.dtype(x)), *aligned(sides))

    def decompose(self, xp: Namespace, x: Array, index: Array, fill: Term | None) -> Array:
        if index.ndim == 0:
            return self.decompose(xp, x, index[None], fill)[0]
        x, picks = x if x.ndim else x[None], xp.astype(index, INT64)
        axis, shape = self.axis + x.ndim, self.picked_shape("x", x.shape, index.shape)
        n, dtype = x.shape[axis], xp.dtype(x)
        filler = xp.astype(0 if fill is None else fill, dtype)
        if holds(n == 0):
            return xp.broadcast_to(filler, shape)
        is_filled = (picks < -n) | (picks >= n) if self.mode == "fill" else None
        if self.ignore_index is not None:
            is_ignored = picks == self.ignore_index
            is_filled = is_ignored if is_filled is None else is_filled | is_ignored
        if self.mode == "clip":
            slots = xp.clip(picks, 0, n - 1)
        elif self.mode == "raise":  # the standard operator is left to refuse a bad index
            slots = xp.where(picks < 0, xp.where(picks < -n, n, picks + n), picks)
        else:
            slots = xp.remainder(picks, n)
        slots = slots if is_filled is None else xp.where(is_filled, 0, slots)
        rows = xp.broadcast_to(x, (*shape[:axis], n, *shape[axis + 1 :]))
        picked = xp.take_along_axis(rows, xp.broadcast_to(slots, shape), axis)
        return picked if is_filled is None else xp.where(is_filled, filler, picked)

    def chunked(self, blocks: Blocks, x: Array, index: Term, fill: Term | None) -> Array:
        if x.ndim:
            x = blocks.rechunk(x, self.axis, (x.shape[self.axis],))
        return blocks.map(self, x, index, fill)[0]


class IndexSampleGrad(Indexed):
    extent: int  # of x, on the axis
    sums: tuple[int, ...]  # the axes along which x was broadcast, counted from the end
    deterministic: bool

    name = "index_sample_grad"
    inputs = ("grad", "index")
    broadcasts = ("index",)
    linear_in = ("grad",)

    @classmethod
    def to(
        cls, rule: tuple[int, str, int | None], x: Shape, picked: Shape, deterministic: bool = True
    ) -> "IndexSampleGrad":
        sums = [
            k
            for k in range(-len(x), 0)
            if k != rule[0] and holds(x[k] == 1) and not holds(picked[k] == 1)
        ]
        return cls(*rule, x[rule[0]], tuple(sums), deterministic)

    @property
    def along(self) -> tuple[int, ...]:
        return tuple(sorted([self.axis, *self.sums]))

    def infer(self, grad: Spec, index: Spec) -> Spec:
        dtype = require_number("grad", grad.dtype, "float complex")
        require_number("index", index.dtype, "int")
        shape = [1 if k in self.sums else n for k, n in enumerate(grad.shape, -len(grad.shape))]
        shape[self.axis] = self.extent
        return Spec.like(tuple(shape), dtype, grad, index)

    def record(self, dx: Layout, grad: Layout, index: Layout) -> bytes:
        return pack("index_sample_grad", grad, index, dx, self.options(not self.deterministic))

    def vjp(self, xp: Namespace, outer: Array, grad: Saved, index: Saved) -> Sequence[Array | None]:
        pick = IndexSample(self.axis, self.gradient_mode(xp), self.ignore_index)
        return xp.bind(pick, outer, index.value, None), None

    def decompose(self, xp: Namespace, grad: Array, index: Array) -> Array:
        pick = IndexSample(self.axis, self.mode, self.ignore_index)
        shape = self.infer(Spec(grad.shape, xp.dtype(grad)), Spec(index.shape, INT64)).shape
        picks = xp.broadcast_to(index, grad.shape)
        return moved_back(xp, grad, shape, lambda x: pick.decompose(xp, x, picks, None))
