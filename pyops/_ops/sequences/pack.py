"""`pack` and `unpack`. Their Primitives are in pack_primitives.py."""

import math
from typing import Literal, SupportsIndex, overload

import numpy as np

from pyops._arguments import as_count, holds
from pyops._arrays.kind import HostArray
from pyops._core.invoke import invoke
from pyops._core.libraries import Array, Namespace
from pyops._core.operands import Operand, Static
from pyops._core.options import plain
from pyops._core.parser import Parsed, Parser
from pyops._core.signatures import ArrayT, like_values
from pyops._core.spec import Spec, differ
from pyops._ops.constants import as_constant, constant_input
from pyops._ops.modes import IndexMode, as_modes
from pyops._ops.sequences.by_mask import FillByMask, PackByMask, UnpackByMask
from pyops._ops.sequences.lengths import (
    PaddedSide,
    as_extent,
    as_padded_side,
    extent_from,
)
from pyops._ops.sequences.pack_primitives import Pack, Unpack
from pyops._ops.sequences.places import Offsets
from pyops._ops.targets import as_targets


@overload
def pack(
    x: ArrayT,
    lengths: object = None,
    total: SupportsIndex | None = None,
    *,
    mask: object = None,
    side: PaddedSide = "after",
    return_offsets: Literal[False] = False,
    check: bool = True,
    out: object = None,
    stream: object = None,
) -> ArrayT: ...
@overload
def pack(
    x: object,
    lengths: object = None,
    total: SupportsIndex | None = None,
    *,
    mask: object = None,
    side: PaddedSide = "after",
    return_offsets: Literal[False] = False,
    check: bool = True,
    out: object = None,
    stream: object = None,
) -> HostArray: ...
@overload
def pack(
    x: ArrayT,
    lengths: object = None,
    total: SupportsIndex | None = None,
    *,
    mask: object = None,
    side: PaddedSide = "after",
    return_offsets: Literal[True],
    check: bool = True,
    out: object = None,
    stream: object = None,
) -> tuple[ArrayT, ArrayT]: ...
@overload
def pack(
    x: object,
    lengths: object = None,
    total: SupportsIndex | None = None,
    *,
    mask: object = None,
    side: PaddedSide = "after",
    return_offsets: Literal[True],
    check: bool = True,
    out: object = None,
    stream: object = None,
) -> tuple[HostArray, HostArray]: ...
def pack(
    x: object,
    lengths: object = None,
    total: SupportsIndex | None = None,
    *,
    mask: object = None,
    side: PaddedSide = "after",
    return_offsets: bool = False,
    check: bool = True,
    out: object = None,
    stream: object = None,
) -> object:
    """Join the real cells of a padded batch, sample after sample.

    Parameters
    ----------
    x : array_like
        Of shape (B, L, ...) and any fixed-size dtype.
    lengths : array_like, optional
        B integers from 0 to L, on the host or on the device of `x`.
    total : int, optional
        The length of the result. By default it is the sum of `lengths`, for which a GPU has to be
        waited for. Cells past that sum are zeros.
    mask : array_like, optional
        Instead of `lengths`, (B, L) booleans or integers, with holes anywhere. The result is then
        ``x[mask != 0]``.
    side : {"after", "before"}, optional
        Where the padding of `x` is, if it has `lengths`.
    return_offsets : bool, optional
        Also return the B + 1 places where the samples start and end, as int32, which attention
        kernels take. A total past that dtype is a `ValueError`.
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
    >>> ids = np.array([[0, 1, 2], [3, 0, 4]])
    >>> pyops.pack(ids, mask=ids, return_offsets=True)
    (array([1, 2, 3, 4]), array([0, 2, 4], dtype=int32))
    """
    if (lengths is None) == (mask is None):
        raise TypeError("pack takes either lengths or a mask")
    found = None
    if total is None:
        given = (lengths, "lengths") if mask is None else (mask, "mask")
        found = extent_from(*given, "total", stream, lambda xp, n: xp.sum(n, [0]))
    if not return_offsets:
        return invoke(_pack, (x, lengths, mask), (total, side, check, found), out, stream)
    out, offsets = out if isinstance(out, tuple) and len(out) == 2 else (out, None)
    packed = invoke(_pack, (x, lengths, mask), (total, side, check, found), out, stream)
    return packed, invoke(
        _offsets, (packed, lengths if mask is None else mask), (check,), offsets, stream
    )


@Parser
def _offsets(packed: Operand, lengths: Operand, check: object) -> Parsed:
    def define(given: Spec, cells: Spec) -> Offsets:
        # The lengths have been checked, so only a total that int32 cannot hold is left to find.
        return Offsets(bool(check) and holds(cells.shape[0] >= 2**31))

    return define, (lengths.as_integers(), packed)


@Parser
def _pack(
    x: Operand,
    lengths: Operand | None,
    mask: Operand | None,
    total: object,
    side: object,
    check: object,
    found: int,
) -> Parsed:
    extent = found if total is None else as_extent(total, "total")
    padded_side = as_padded_side(side)

    if mask is not None:  # a total that was counted needs no check
        return PackByMask(bool(check) and total is not None, extent), (x, mask.as_integers())

    def define(padded: Spec, given: Spec) -> Pack:
        cells = math.prod(padded.shape[:2])
        return Pack(_within(extent, cells) if total is None else extent, padded_side, bool(check))

    return define, (x, lengths and lengths.as_integers())


def _within(found: int, most: int) -> int:
    """A length that is far too large has to be reported, not allocated."""
    return min(found, most) if type(found) is type(most) is int else found


@like_values
def unpack(
    values: object,
    lengths: object = None,
    length: SupportsIndex | None = None,
    mode: IndexMode = "constant",
    constant: object = None,
    *,
    offsets: object = None,
    mask: object = None,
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
    mask : array_like, optional
        Instead of either, the (B, L) mask that `pack` took. It says where every cell goes, so it
        takes only the constant mode, and no other `length`.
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
    if (lengths is None) + (offsets is None) + (mask is None) != 2:
        raise TypeError("unpack takes either lengths or offsets, or else a mask")
    if mask is not None:
        options = length, mode, multiple_of, check
        if constant is None or np.isscalar(constant) or getattr(constant, "ndim", None) == 0:
            fill = as_constant(constant, "constant")
            return invoke(_unpack_by_mask, (values, mask, fill), options, out, stream)
        rows = invoke(_unpack_by_mask, (values, mask, None), options, None, stream)
        return invoke(
            _fill_by_mask, (rows, mask, as_constant(constant, "constant")), (), out, stream
        )
    found = None
    if length is None:
        step = max(as_count(plain(multiple_of, "multiple_of"), "multiple_of"), 1)

        def longest(xp: Namespace, cells: Array) -> Array:
            if offsets is not None:  # the first offset is no length
                cells = xp.concat([cells[:1], cells[2:] - cells[1:-1]], 0)
            return (xp.max(cells) + (step - 1)) // step * step

        name = "lengths" if offsets is None else "offsets"
        found = extent_from(
            lengths if offsets is None else offsets, name, "length", stream, longest
        )
    if constant is not None:
        constant = as_constant(constant, "constant")
    others = length, mode, side, multiple_of, check, found
    return invoke(_unpack, (values, lengths, offsets, constant), others, out, stream)


@Parser
def _unpack_by_mask(
    values: Operand,
    mask: Operand,
    constant: Operand | Static | None,
    length: object,
    mode: object,
    multiple_of: object,
    check: object,
) -> Parsed:
    if as_modes(mode, 1) != ["constant"] or multiple_of != 1:
        raise ValueError("with a mask, unpack takes only the constant mode, and no multiple_of")

    def define(packed: Spec, rows: Spec, fill: Spec | None) -> UnpackByMask:
        if length is not None and differ(rows.shape[1:], (as_extent(length, "length"),)):
            raise ValueError(f"length is {length}, but mask has shape {rows.shape}")
        return UnpackByMask(bool(check))

    return define, (values, mask.as_integers(), constant_input(constant, "constant", values.dtype))


@Parser
def _fill_by_mask(rows: Operand, mask: Operand, constant: Operand | Static) -> Parsed:
    return FillByMask(), (
        mask.as_integers(),
        rows,
        constant_input(constant, "constant", rows.dtype),
    )


@Parser
def _unpack(
    values: Operand,
    lengths: Operand | None,
    offsets: Operand | None,
    constant: Operand | Static | None,
    length: object,
    mode: object,
    side: object,
    multiple_of: object,
    check: object,
    found: int,
) -> Parsed:
    rounded = as_targets(1, None, multiple_of)
    extent = found if length is None else rounded([as_extent(length, "length")])[0]
    fields = as_padded_side(side), bool(check), as_modes(mode, 1)[0], lengths is None, True

    def define(packed: Spec, *others: Spec | None) -> Unpack:
        if length is not None or type(found) is not int:
            return Unpack(extent, *fields)
        return Unpack(_within(extent, *rounded(packed.shape[:1] or [0])), *fields)

    given = lengths or offsets
    fill = constant_input(constant, "constant", values.dtype)
    return define, (values, given and given.as_integers(), fill)
