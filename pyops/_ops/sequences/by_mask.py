"""The definitions of `pack` and `unpack` by a mask, each of which is the other's gradient."""

from collections.abc import Sequence
from typing import cast

from pyops._core.libraries import Array, Namespace, Saved, Term
from pyops._core.primitive import Primitive, SharedAxis, aligned
from pyops._core.spec import Spec, differ, require_number
from pyops._native.dtypes import BOOL, INT64, ElementType
from pyops._native.layout import Layout
from pyops._native.records import Value, pack
from pyops._ops.constants import require_fit
from pyops._ops.elementwise.where import Where
from pyops._ops.index_sample.primitives import IndexSample
from pyops._ops.sequences.lengths import samples_of
from pyops._ops.standard import over_features


def _require_mask(mask: Spec, x: Spec | None = None) -> None:
    require_number("mask", mask.dtype, "bool int")
    if len(mask.shape) != 2 or (x is not None and differ(mask.shape, x.shape[:2])):
        own = "" if x is None else f", as x has shape {x.shape}"
        raise ValueError(f"mask has shape {mask.shape}; expected (B, L){own}")


def _flat(masks: Array) -> Array:
    return (masks != 0).reshape((masks.shape[0], masks.shape[1] * masks.shape[2]))


def _picked(xp: Namespace, cells: Array, index: Array, fill: Term | None, is_export: bool) -> Array:
    """Pick along axis 1. An index outside it gives the fill."""
    pick = IndexSample(1 - cells.ndim, "fill", None)
    return (pick.decompose if is_export else pick.batched)(
        xp, cells, over_features(index, cells.ndim), fill
    )


class _ByMask(Primitive):
    check: bool

    only_moves = True

    @property
    def checks_values(self) -> bool:
        return self.check


class PackByMask(_ByMask):
    total: int

    name = "pack_by_mask"
    inputs = ("x", "mask")
    portable = ("mask",)
    linear_in = ("x",)

    def infer(self, x: Spec, mask: Spec) -> Spec:
        _require_mask(mask, x)
        return Spec((self.total, *x.shape[2:]), x.dtype)

    def record(self, out: Layout, x: Layout, mask: Layout) -> bytes:
        return pack("pack_by_mask", x, mask, None, out, not self.check)

    def shared_axes(
        self, results: Sequence[Spec | None], x: Spec, mask: Spec
    ) -> Sequence[SharedAxis]:
        return [(k - 1, k, None) for k, extent in enumerate(x.shape) if k > 1 and extent > 1]

    def vjp(self, xp: Namespace, grad: Array, x: Saved, mask: Saved) -> Sequence[Array | None]:
        return xp.bind(UnpackByMask(self.check and xp.drops_unused), grad, mask.value, None), None

    def batched(self, xp: Namespace, x: Array, mask: Array, is_export: bool = False) -> Array:
        is_true = _flat(mask)
        calls, count = is_true.shape
        # The cell that is packed at a place is the last before which no more than so many are true.
        ends = xp.cumulative_sum(xp.astype(is_true, INT64), 1)
        before = xp.concat([xp.full((calls, 1), 0, INT64), ends], 1)
        index = samples_of(
            xp, before, xp.broadcast_to(xp.arange(0, self.total), (calls, self.total))
        )
        return _picked(xp, x.reshape((calls, count, *x.shape[3:])), index, None, is_export)

    def decompose(self, xp: Namespace, x: Array, mask: Array) -> Array:
        return self.batched(xp, x[None], mask[None], True)[0]


class UnpackByMask(_ByMask):
    name = "unpack_by_mask"
    inputs = ("values", "mask", "constant")
    optional = scalars = ("constant",)
    portable = ("mask", "constant")
    linear_in = ("values", "constant")

    def infer(self, values: Spec, mask: Spec, constant: Spec | None) -> Spec:
        _require_mask(mask)
        if not values.shape:
            raise ValueError("values has shape (); expected (total, ...)")
        require_fit(constant, ())
        return Spec((*mask.shape, *values.shape[1:]), values.dtype)

    def read_as(self, values: Spec, *others: Spec | None) -> Sequence[ElementType | None]:
        return None, None, values.dtype

    def record(
        self, out: Layout, values: Layout, mask: Layout, constant: Layout | Value | None
    ) -> bytes:
        return pack("unpack_by_mask", values, mask, constant, out, not self.check)

    def shared_axes(
        self, results: Sequence[Spec | None], values: Spec, *others: Spec | None
    ) -> Sequence[SharedAxis]:
        return [(k + 1, k, None, None) for k, extent in enumerate(values.shape) if k and extent > 1]

    def vjp(
        self, xp: Namespace, grad: Array, values: Saved, mask: Saved, constant: Saved | None
    ) -> Sequence[Array | None]:
        back = PackByMask(self.check and xp.drops_unused, values.shape[0])
        of_values, of_constant = xp.bind(back, grad, mask.value) if values.needed else None, None
        if constant is not None and constant.needed:
            moved = xp.bind(
                UnpackByMask(False), xp.full(values.shape[:1], True, BOOL), mask.value, None
            )
            of_constant = xp.where(over_features(moved, grad.ndim), 0, grad)
        return of_values, None, of_constant

    def batched(
        self,
        xp: Namespace,
        values: Array,
        mask: Array,
        constant: Term | None,
        is_export: bool = False,
    ) -> Array:
        is_true = _flat(mask)
        index = xp.where(
            is_true, xp.cumulative_sum(xp.astype(is_true, INT64), 1) - 1, values.shape[1]
        )
        return _picked(xp, values, index, constant, is_export).reshape(
            (*mask.shape, *values.shape[2:])
        )

    def decompose(self, xp: Namespace, values: Array, mask: Array, constant: Term | None) -> Array:
        return self.batched(xp, values[None], mask[None], constant, True)[0]


class FillByMask(Primitive):
    """Puts a constant that is an array into the holes of a padded batch."""

    name = "fill_by_mask"
    inputs = ("mask", "rows", "constant")
    portable = ("mask", "constant")
    linear_in = ("rows", "constant")
    only_moves = True

    def infer(self, mask: Spec, rows: Spec, constant: Spec) -> Spec:
        require_fit(constant, rows.shape)
        return rows

    def read_as(self, mask: Spec, rows: Spec, constant: Spec) -> Sequence[ElementType | None]:
        return None, None, rows.dtype

    def record(self, out: Layout, mask: Layout, rows: Layout, constant: Layout) -> bytes:
        return Where(out.dtype).record(
            out, mask.with_axes(range(2 - len(out.shape), 0)), rows, constant
        )

    def vjp(
        self, xp: Namespace, grad: Array, mask: Saved, *others: Saved
    ) -> Sequence[Array | None]:
        is_real = over_features(mask.value != 0, grad.ndim)
        return None, xp.where(is_real, grad, 0), xp.where(is_real, 0, grad)

    def batched(self, xp: Namespace, mask: Array, rows: Array, constant: Array) -> Array:
        return self.decompose(xp, mask, *cast(Sequence[Array], aligned([rows, constant])))

    def decompose(self, xp: Namespace, mask: Array, rows: Array, constant: Array) -> Array:
        return xp.where(
            over_features(mask != 0, rows.ndim), rows, xp.astype(constant, xp.dtype(rows))
        )
