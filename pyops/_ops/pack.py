"""`pack` and `unpack`, each of which is the other's gradient."""

from collections.abc import Sequence
from typing import SupportsIndex, cast

import numpy as np

from pyops._core.invoke import Stage, Staged, invoke
from pyops._core.libraries import Array, Namespace, Saved, Term
from pyops._core.operands import Literal, Operand
from pyops._core.primitive import Primitive, SharedAxis, other_axes
from pyops._core.signatures import like_values, like_x
from pyops._core.spec import Spec, require_number
from pyops._native.dtypes import BOOL, ElementType
from pyops._native.layout import Layout
from pyops._native.records import Value
from pyops._native.records import pack as pack_record
from pyops._ops.lengths import (
    PaddedSide,
    as_extent,
    as_padded_side,
    clamped,
    on_host,
    over_features,
    packed_options,
    require_lengths,
)
from pyops._ops.moved_back import moved_back
from pyops._ops.pad_arguments import IndexMode, as_lengths, as_modes
from pyops._ops.pad_constant import as_constant, constant_input, require_fit


@like_x
def pack(
    x: object,
    lengths: object,
    total: SupportsIndex | None = None,
    *,
    side: PaddedSide = "after",
    check: bool = True,
    out: object = None,
    stream: object = None,
) -> object:
    """Join the real cells of a padded batch, sample after sample.

    Parameters
    ----------
    x : array_like
        Of shape (B, L, ...) and any fixed-size dtype.
    lengths : array_like
        B integers from 0 to L, on the host or on the device of `x`.
    total : int, optional
        The length of the result. By default it is the sum of `lengths`, for which a GPU has to be
        waited for. Cells past that sum are zeros.
    side : {"after", "before"}, optional
        Where the padding of `x` is.
    check : bool, optional
        A bad length, or a `total` that is too small, is a `ValueError`. With ``False`` lengths are
        clamped instead, and those on a GPU are not waited for.
    out : array, optional
        Receives the result. It must have the result's shape and dtype, and not overlap `x`.
    stream : stream or int, optional
        The CUDA stream to allocate and run on, instead of the current one.

    Returns
    -------
    array
        Of shape (total, ...), and of the same kind as `x`.

    Examples
    --------
    >>> pyops.pack(np.array([[1, 2, 0], [0, 0, 0], [3, 4, 5]]), [2, 0, 3])
    array([1, 2, 3, 4, 5])
    """
    found = None if total is not None else int(on_host(lengths, "lengths", "total", stream).sum())
    return invoke(_pack, (x, lengths), (total, side, check, found), out, stream)


@Stage
def _pack(
    x: Operand, lengths: Operand, total: object, side: object, check: object, found: int
) -> Staged:
    if total is None:
        # A length that is far too large has to be reported, not allocated.
        total = min(found, x.shape[0] * x.shape[1]) if len(x.shape) > 1 else 0
    return Pack(as_extent(total, "total"), as_padded_side(side), bool(check)), (
        x,
        lengths.as_integers(),
    )


@like_values
def unpack(
    values: object,
    lengths: object = None,
    length: SupportsIndex | None = None,
    mode: IndexMode = "constant",
    constant: object = None,
    *,
    offsets: object = None,
    side: PaddedSide = "after",
    multiple_of: SupportsIndex = 1,
    check: bool = True,
    out: object = None,
    stream: object = None,
) -> object:
    """Cut packed values into samples, and pad each to one length.

    Parameters
    ----------
    values : array_like
        Of shape (total, ...) and any fixed-size dtype. Cells that no sample holds are ignored.
    lengths : array_like, optional
        B integers, on the host or on the device of `values`.
    length : int, optional
        The length of each row. By default it is the longest sample's, for which a GPU has to be
        waited for. A longer sample is trimmed, on its padded side.
    mode : str, optional
        An index mode of `pad`.
    constant : scalar or array_like, optional
        As in `pad`. A sample without cells takes it in every mode.
    offsets : array_like, optional
        Instead of `lengths`, the B + 1 places where the samples start and end, as Arrow and
        attention kernels have them. They need not start at 0.
    side : {"after", "before"}, optional
        Where the padding goes.
    multiple_of : int, optional
        `length` is rounded up to a multiple of this.
    check : bool, optional
        A negative length, offsets that fall, or a sample past the end of `values` is a
        `ValueError`. With ``False`` they are clamped instead, and a GPU is not waited for.
    out, stream
        As in `pack`.

    Returns
    -------
    array
        Of shape (B, length, ...), and of the same kind as `values`.

    Examples
    --------
    >>> pyops.unpack(np.array([1, 2, 3, 4, 5]), [2, 0, 3], constant=-1)
    array([[ 1,  2, -1],
           [-1, -1, -1],
           [ 3,  4,  5]])
    >>> pyops.unpack(np.array([1, 2, 3, 4, 5]), offsets=[1, 3, 4], length=3, side="before")
    array([[0, 2, 3],
           [0, 0, 4]])
    """
    if (lengths is None) == (offsets is None):
        raise TypeError("unpack takes either lengths or offsets")
    found = None
    if length is None and offsets is None:
        found = int(on_host(lengths, "lengths", "length", stream).max(initial=0))
    elif length is None:
        found = int(np.diff(on_host(offsets, "offsets", "length", stream)).max(initial=0))
    if constant is not None:
        constant = as_constant(constant, "constant")
    options = length, mode, side, multiple_of, check, found
    return invoke(_unpack, (values, lengths, offsets, constant), options, out, stream)


@Stage
def _unpack(
    values: Operand,
    lengths: Operand | None,
    offsets: Operand | None,
    constant: Operand | Literal | None,
    length: object,
    mode: object,
    side: object,
    multiple_of: object,
    check: object,
    found: int,
) -> Staged:
    extent = min((found, *values.shape[:1])) if length is None else as_extent(length, "length")
    [extent], [name] = as_lengths([extent], None, multiple_of), as_modes(mode, 1)
    given = lengths or offsets
    primitive = Unpack(extent, as_padded_side(side), bool(check), name, lengths is None, trims=True)
    fill = constant_input(constant, "constant", values.dtype)
    return primitive, (values, given and given.as_integers(), fill)


class _Ragged(Primitive):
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

    def transposed(self, other: type["_Ragged"], extent: int) -> Primitive:
        """The lengths have been checked by the time that a gradient is asked for."""
        return other(extent, self.side, False, self.mode, self.has_offsets, self.trims)

    def bounds(self, xp: Namespace, lengths: Array, padded: int, total: int) -> tuple[Array, Array]:
        """Where each sample starts and ends among the packed cells."""
        if self.has_offsets:
            offsets = clamped(xp, lengths, total)
            return offsets[:-1], offsets[1:]
        lengths = clamped(xp, lengths, total if self.trims else padded)
        ends = xp.cumulative_sum(lengths, 0)
        return xp.clip(ends - lengths, None, total), xp.clip(ends, None, total)


class Pack(_Ragged):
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
        return xp.bind(self.transposed(Unpack, x.shape[1]), grad, lengths.value, None), None

    def decompose(self, xp: Namespace, x: Array, lengths: Array) -> Array:
        count, padded, *features = x.shape
        if self.mode != "constant":
            move = self.transposed(Unpack, padded).decompose
            shape = self.extent, *features
            return moved_back(xp, x, shape, lambda v: cast(Array, move(xp, v, lengths, None)))
        if count == 0 or padded == 0:
            return xp.full((self.extent, *features), 0, xp.dtype(x))
        starts, ends = self.bounds(xp, lengths, padded, self.extent)
        cells = xp.arange(0, self.extent)
        # A binary search for each cell's sample. A symbolic batch is below 2**31.
        samples = cells * 0
        for power in reversed(range(count.bit_length() if type(count) is int else 31)):
            later = xp.clip(samples + 2**power, None, count - 1)
            samples = xp.where(xp.take(starts, later, 0) <= cells, later, samples)
        start, end = xp.take(starts, samples, 0), xp.take(ends, samples, 0)
        times = cells - start if self.side == "after" else cells - end + padded
        inside = (cells >= start) & (cells < end) & (times >= 0) & (times < padded)
        rows = x.reshape((count * padded, *features))
        picked = xp.take(rows, xp.where(inside, samples * padded + times, 0), 0)
        return xp.where(over_features(inside, picked.ndim), picked, xp.full((), 0, xp.dtype(x)))


class Unpack(_Ragged):
    name = "unpack"
    inputs = ("values", "lengths", "constant")
    optional = scalars = ("constant",)
    portable = ("lengths", "offsets", "constant")
    linear_in = ("values", "constant")

    def infer(self, values: Spec, lengths: Spec, constant: Spec | None) -> Spec:
        if not values.shape:
            raise ValueError("values has shape (); expected (total, ...)")
        require_number(self.lengths_name, lengths.dtype, "int")
        if len(lengths.shape) != 1 or (self.has_offsets and lengths.shape[0] == 0):
            expected = "(B + 1,)" if self.has_offsets else "(B,)"
            raise ValueError(f"{self.lengths_name} has shape {lengths.shape}; expected {expected}")
        shape = lengths.shape[0] - int(self.has_offsets), self.extent, *values.shape[1:]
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
            of_values = xp.bind(self.transposed(Pack, values.shape[0]), grad, lengths.value)
        if constant is not None and constant.needed:
            everywhere = xp.full(values.shape[:1], True, BOOL)
            moved = xp.bind(self.transposed(Unpack, self.extent), everywhere, lengths.value, None)
            of_constant = xp.where(over_features(moved, grad.ndim), 0, grad)
        return of_values, None, of_constant

    def decompose(
        self, xp: Namespace, values: Array, lengths: Array, constant: Term | None
    ) -> Array:
        total, *features = values.shape
        fill = xp.astype(0 if constant is None else constant, xp.dtype(values))
        starts, ends = self.bounds(xp, lengths, self.extent, total)
        if total == 0:
            return xp.broadcast_to(fill, (starts.shape[0], self.extent, *features))
        # Every mode treats both ends alike, so a row that is padded before is read from its end.
        times, n = xp.arange(0, self.extent), (ends - starts)[:, None]
        times = (times if self.side == "after" else self.extent - 1 - times)[None]
        inside = times < n if self.mode == "constant" else n > 0
        if self.mode in ("constant", "edge"):
            times = xp.where(times < n, times, n - 1)
        else:
            period = n if self.mode == "wrap" else 2 * n - 2 * (self.mode == "reflect")
            times = times % xp.clip(period, 1, None)
            times = xp.where(times < n, times, period - int(self.mode == "symmetric") - times)
        cells = starts[:, None] + times if self.side == "after" else ends[:, None] - 1 - times
        picked = xp.take(values, xp.clip(cells, 0, total - 1).reshape((-1,)), 0)
        rows = picked.reshape((*cells.shape, *features))
        return xp.where(over_features(inside, rows.ndim), rows, fill)
