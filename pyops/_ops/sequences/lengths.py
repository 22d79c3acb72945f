"""What the operators on sequences share."""

import struct
from collections.abc import Callable
from typing import Literal, TypeAlias, cast, get_args

import numpy as np

from pyops._arguments import as_count, holds
from pyops._core.call import find_bridge, readable
from pyops._core.libraries import Array, Namespace
from pyops._core.spec import Spec, differ, require_number
from pyops._native.dtypes import INT64
from pyops._native.layout import Shape
from pyops._native.records import MODE_CODES
from pyops._ops.host_values import on_host
from pyops._ops.standard import clamped, saturated
from pyops._ops.targets import as_side

PaddedSide: TypeAlias = Literal["after", "before"]

# No array has so long an axis, and the sum of many such still fits.
_LONGEST = 2**40

#: ``pyops_sequence_options``.
_OPTIONS = struct.Struct("I5i")


def packed_options(
    side: str, check: bool, mode: str = "constant", has_offsets: bool = False, trims: bool = False
) -> bytes:
    fields = MODE_CODES[mode], side == "before", has_offsets, trims, not check
    return _OPTIONS.pack(_OPTIONS.size, *fields)


def as_padded_side(side: object) -> str:
    return as_side(side, get_args(PaddedSide))


def as_extent(value: object, name: str) -> int:
    extent = as_count(value, name)
    if holds(extent < 0):
        raise ValueError(f"{name} is negative: {extent}")
    return extent


def require_lengths(lengths: Spec, expected: Shape, name: str = "lengths") -> None:
    require_number(name, lengths.dtype, "int")
    if differ(lengths.shape, expected):
        raise ValueError(f"{name} has shape {lengths.shape}; expected {expected}")


def sample_count(values: Spec, lengths: Spec, has_offsets: bool) -> int:
    """Check packed values and their lengths or offsets."""
    name = "offsets" if has_offsets else "lengths"
    if not values.shape:
        raise ValueError("values has shape (); expected (total, ...)")
    require_number(name, lengths.dtype, "int")
    if len(lengths.shape) != 1 or (has_offsets and holds(lengths.shape[0] == 0)):
        raise ValueError(
            f"{name} has shape {lengths.shape}; expected {'(B + 1,)' if has_offsets else '(B,)'}"
        )
    return lengths.shape[0] - int(has_offsets)


def sample_bounds(
    xp: Namespace, lengths: Array, has_offsets: bool, longest: int, total: int
) -> tuple[Array, Array]:
    """In standard operators, where each sample starts and ends among the packed cells."""
    if has_offsets:
        offsets = clamped(xp, lengths, total)
        return offsets[..., :-1], offsets[..., 1:]
    lengths = clamped(xp, lengths, longest)
    ends = xp.cumulative_sum(lengths, lengths.ndim - 1)
    return xp.clip(ends - lengths, None, total), xp.clip(ends, None, total)


def samples_of(xp: Namespace, starts: Array, cells: Array) -> Array:
    """Along the last axis, the last start that is not past each cell, by a binary search."""
    count, samples = starts.shape[-1], cells * 0
    for power in reversed(range(count.bit_length() if type(count) is int else 31)):
        later = xp.clip(samples + 2**power, None, count - 1)
        samples = xp.where(
            xp.take_along_axis(starts, later, starts.ndim - 1) <= cells, later, samples
        )
    return samples


def extent_from(
    given: object,
    name: str,
    extent: str,
    stream: object,
    measure: Callable[[Namespace, Array], Array],
) -> int:
    """Return an extent of the result that follows from the lengths or the offsets.

    A "mask" counts as ones and zeros.
    `measure` gets them flat, as int64, after a 0. Values that are no integers count as none, and
    bad ones are clamped so that their sum fits. The operator then reports both.
    """

    def measured(xp: Namespace, values: Array) -> Array:
        cells = xp.clip(
            saturated(xp, values != 0 if name == "mask" else values).reshape((-1,)), 0, _LONGEST
        )
        return measure(xp, xp.concat([xp.full((1,), 0, INT64), cells], 0))

    value = readable(given, name)
    bridge = find_bridge([value])
    if bridge is not None and (symbol := bridge.symbol(value, measured)) is not None:
        return symbol
    try:
        cells = on_host(value, name, extent, stream)
    except (TypeError, RuntimeError) as error:
        if bridge is None:
            raise
        message = f"{extent} follows from {name}, which cannot be read now; make it static"
        raise TypeError(f"{message} by passing {extent}") from error
    if name == "mask":
        return int(np.count_nonzero(cells))
    if cells.dtype.kind not in "iu":
        return 0
    wide = np.zeros(cells.size + 1, np.int64)
    wide[1:] = cells.ravel()
    clamped = np.minimum(np.maximum(wide, 0), 2**62 // wide.size)
    return int(cast(int, measure(cast(Namespace, _OnHost), cast(Array, clamped))))


class _OnHost:
    """As much of a Namespace as a measure needs."""

    max = staticmethod(np.ndarray.max)
    concat = staticmethod(np.concatenate)
    sum = staticmethod(lambda x, axes: x.sum())
