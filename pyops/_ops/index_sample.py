"""`index_sample` and its gradient."""

import math
import struct
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, SupportsIndex, TypeAlias, cast, get_args

from pyops._arguments import Integers, as_axis, as_choice, as_integer, as_shape
from pyops._core import operands
from pyops._core.invoke import Stage, Staged, bind, invoke
from pyops._core.libraries import Array, Blocks, Namespace, Saved, Term
from pyops._core.operands import Operand
from pyops._core.options import plain
from pyops._core.primitive import Primitive, SharedAxis, aligned, other_axes
from pyops._core.signatures import like_grad, like_x
from pyops._core.spec import Spec, require_number
from pyops._native.dtypes import BOOL, INT64, ElementType
from pyops._native.layout import Layout, Shape
from pyops._native.records import Value, pack
from pyops._ops.moved_back import moved_back
from pyops._ops.reshape import Reshape, flattened
from pyops._ops.where import Where, WhereGrad

Mode: TypeAlias = Literal["raise", "fill", "clip", "wrap"]

_MODES = get_args(Mode)
_OTHERS_MODES = {"drop": "fill", "constant": "fill", "clamp": "clip", "error": "raise"}

#: ``pyops_index_options``.
OPTIONS = struct.Struct("I3iq2i")


@like_x
def index_sample(
    x: object,
    index: object,
    axis: SupportsIndex | None = -1,
    *,
    mode: Mode = "raise",
    fill_value: object = 0,
    ignore_index: SupportsIndex | None = None,
    out: object = None,
    stream: object = None,
) -> object:
    """Pick cells along an axis, as `numpy.take_along_axis` does: ``out[i, j] = x[i, index[i, j]]``.

    Parameters
    ----------
    x : array_like
        Of any fixed-size dtype.
    index : array_like
        Integers, of the rank of `x`. Negative ones count from the end. The other axes broadcast.
    axis : int or None, optional
        With ``None``, `x` is flattened first.
    mode : {"raise", "fill", "clip", "wrap"}, optional
        What an index outside the axis does. The last two are `numpy.take`'s, so ``"clip"`` takes
        every negative index for 0. On CUDA only ``"raise"`` waits for the stream.
    fill_value : scalar, optional
        The result for an ignored index, and for one outside the axis in mode ``"fill"``.
    ignore_index : int, optional
        An index that gives `fill_value` in every mode, such as the label -100.
    out : array, optional
        Receives the result. After an `IndexError` its contents are unspecified.
    stream : stream or int, optional
        The CUDA stream to allocate and run on, instead of the current one.

    Returns
    -------
    array
        Of the dtype of `x`, with the length of `index` along `axis`.

    Examples
    --------
    >>> pyops.index_sample(np.array([[5, 6, 7]]), [[-1, 0, 3]], mode="fill", fill_value=9)
    array([[7, 5, 9]])
    """
    if axis is None:
        x, axis = flattened(x, "x", stream), 0
    options = axis, mode, ignore_index
    # Zero bytes are the default; a string's 0 would otherwise be "0".
    if type(fill_value) is int and fill_value == 0:
        return invoke(_index_sample, (x, index), options, out, stream)
    if isinstance(fill_value, tuple):  # a record's fields
        fill_value = operands.Literal(plain(fill_value, "fill_value"))
    return invoke(_index_sample_filled, (x, index, fill_value), options, out, stream)


def _rule(rank: int, axis: object, mode: object, ignored: object) -> tuple[int, str, int | None]:
    value = None if ignored is None else as_integer(ignored, "ignore_index")
    if value is not None and not -(2**63) <= value < 2**63:
        raise OverflowError(f"ignore_index is {value}, out of range for int64")
    return as_axis(axis, rank) - rank, as_choice(mode, "mode", _MODES, _OTHERS_MODES), value


@Stage
def _index_sample(
    x: Operand, index: Operand, axis: object, mode: object, ignore_index: object
) -> Staged:
    rule = _rule(len(x.shape) or 1, axis, mode, ignore_index)
    return IndexSample(*rule), (x, index.as_integers(), None)


@Stage
def _index_sample_filled(
    x: Operand,
    index: Operand,
    fill_value: Operand | operands.Literal,
    axis: object,
    mode: object,
    ignore_index: object,
) -> Staged:
    rule = _rule(len(x.shape) or 1, axis, mode, ignore_index)
    if not isinstance(fill_value, Operand):
        fill_value = Operand.fixed("fill_value", fill_value.value)
    return IndexSample(*rule), (x, index.as_integers(), fill_value)


class _Indexed(Primitive):
    axis: int  # counted from the end
    mode: str
    ignore_index: int | None

    @property
    def unchecked_mode(self) -> str:
        """For indices that have been checked once, so that no second call waits for the stream."""
        return "fill" if self.mode == "raise" else self.mode

    @property
    def checks_values(self) -> bool:
        return self.mode == "raise"

    def shared_axes(
        self, results: Sequence[Spec | None], *inputs: Spec | None
    ) -> Sequence[SharedAxis]:
        return other_axes([self.axis], [*results, *inputs])

    def options(self, allow_atomics: bool = False) -> bytes:
        ignored = self.ignore_index is not None, self.ignore_index or 0
        fields = self.axis, _MODES.index(self.mode), *ignored, allow_atomics, 0
        return OPTIONS.pack(OPTIONS.size, *fields)

    def picked_shape(self, name: str, slots: Shape, index: Shape) -> Shape:
        axis = self.axis + len(slots)
        pairs = list(enumerate(zip(slots, index, strict=False)))
        if len(slots) != len(index) or any(
            k != axis and own != 1 and other != 1 and own != other for k, (other, own) in pairs
        ):
            raise ValueError(f"shapes do not fit along axis {axis}: {name} {slots}, index {index}")
        return tuple([own if k == axis or other == 1 else other for k, (other, own) in pairs])


class IndexSample(_Indexed):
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
            rule = self.axis, self.unchecked_mode, self.ignore_index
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
        if n == 0:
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
            slots = picks % n
        slots = slots if is_filled is None else xp.where(is_filled, 0, slots)
        rows = xp.broadcast_to(x, (*shape[:axis], n, *shape[axis + 1 :]))
        picked = xp.take_along_axis(rows, xp.broadcast_to(slots, shape), axis)
        return picked if is_filled is None else xp.where(is_filled, filler, picked)

    def chunked(self, blocks: Blocks, x: Array, index: Term, fill: Term | None) -> Array:
        if x.ndim:
            x = blocks.rechunk(x, self.axis, (x.shape[self.axis],))
        return blocks.map(self, x, index, fill)[0]


@like_grad
def index_sample_grad(
    grad: object,
    index: object,
    x_shape: Integers,
    axis: SupportsIndex | None = -1,
    *,
    mode: Mode = "raise",
    ignore_index: SupportsIndex | None = None,
    deterministic: bool = True,
    out: object = None,
    stream: object = None,
) -> object:
    """Return the gradient of `index_sample`: each cell of `grad` is added where it was picked.

    Parameters
    ----------
    grad : array_like
        Of a float or complex dtype, and of the shape of the result of `index_sample`.
    index, axis, mode, ignore_index
        As they were given to `index_sample`. A cell that took `fill_value` adds nothing.
    x_shape : sequence of int
        The shape of `x`.
    deterministic : bool, optional
        By default the sums have the same bits on every run and for any number of threads.
        ``False`` permits atomics, which on CUDA spare long rows a sort and its scratch memory.
    out : array, optional
        Receives the result. After an `IndexError` its contents are unspecified.
    stream : stream or int, optional
        The CUDA stream to allocate and run on, instead of the current one.

    Returns
    -------
    array
        Of shape `x_shape` and the dtype of `grad`. Sums are made in float32 or wider.

    Examples
    --------
    >>> pyops.index_sample_grad(np.array([[1.0, 2.0], [3.0, 4.0]]), [[2, 2], [0, 1]], (2, 3))
    array([[0., 0., 3.],
           [3., 4., 0.]])
    """
    if axis is not None:
        options = x_shape, axis, mode, ignore_index, deterministic
        return invoke(_index_sample_grad, (grad, index), options, out, stream)
    shape = as_shape(plain(x_shape, "x_shape"), "x_shape")
    options = math.prod(shape), 0, mode, ignore_index, deterministic
    flat = invoke(_index_sample_grad, (grad, index), options, None, stream)
    return bind(Reshape(shape), flat, out=out, stream=stream)


@Stage
def _index_sample_grad(
    grad: Operand,
    index: Operand,
    x_shape: object,
    axis: object,
    mode: object,
    ignore_index: object,
    deterministic: object,
) -> Staged:
    slots = as_shape(x_shape, "x_shape")
    rule = _rule(len(slots), axis, mode, ignore_index)
    shape = _Indexed(*rule).picked_shape("x_shape", slots, index.shape)
    if grad.shape != shape:
        raise ValueError(f"grad has shape {grad.shape}, but index_sample's result has {shape}")
    return IndexSampleGrad.to(rule, slots, shape, bool(deterministic)), (grad, index.as_integers())


class IndexSampleGrad(_Indexed):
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
        sums = [k for k in range(-len(x), 0) if k != rule[0] and x[k] == 1 and picked[k] != 1]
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
        pick = IndexSample(self.axis, self.unchecked_mode, self.ignore_index)
        return xp.bind(pick, outer, index.value, None), None

    def decompose(self, xp: Namespace, grad: Array, index: Array) -> Array:
        pick = IndexSample(self.axis, self.mode, self.ignore_index)
        shape = self.infer(Spec(grad.shape, xp.dtype(grad)), Spec(index.shape, INT64)).shape
        picks = xp.broadcast_to(index, grad.shape)
        return moved_back(xp, grad, shape, lambda x: pick.decompose(xp, x, picks, None))
