"""What the operators on sequences share."""

import struct
from typing import Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray

from pyops._arguments import as_count
from pyops._arrays.kind import HostArray, Memory
from pyops._core.call import find_bridge
from pyops._core.invoke import readable
from pyops._core.libraries import Array, Namespace
from pyops._core.operands import describe
from pyops._core.options import plain
from pyops._core.spec import Spec, require_number
from pyops._native.dtypes import INT64
from pyops._native.layout import Shape
from pyops._native.plan import CPU
from pyops._native.records import MODE_CODES
from pyops._native.status import call
from pyops._native.streams import as_stream, is_capturing
from pyops._ops.pad_arguments import as_side

PaddedSide: TypeAlias = Literal["after", "before"]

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
    if extent < 0:
        raise ValueError(f"{name} is negative: {extent}")
    return extent


def require_lengths(lengths: Spec, expected: Shape, name: str = "lengths") -> None:
    require_number(name, lengths.dtype, "int")
    if lengths.shape != expected:
        raise ValueError(f"{name} has shape {lengths.shape}; expected {expected}")


def on_host(given: object, name: str, extent: str, stream: object) -> NDArray[np.int64]:
    """Read the lengths or offsets from which an extent of the result follows.

    Values that are no integers read as none, and bad ones are clamped so that their sum fits. The
    operator then reports both.
    """
    value = readable(given, name)
    if find_bridge([value]) is not None:
        try:
            cells = np.asarray(plain(value, name))
        except (TypeError, RuntimeError) as error:
            message = f"{extent} follows from {name}, which cannot be read now; make it static"
            raise TypeError(f"{message} by passing {extent}") from error
    elif (memory := describe(value, name, None if stream is None else as_stream(stream))) is None:
        cells = np.asarray(value)
    elif memory.device == CPU:
        cells = memory.kind.on_host(value)
    else:
        cells = _downloaded(memory, extent)
    if cells.dtype.kind not in "iu":
        return np.zeros(0, np.int64)
    return np.minimum(np.maximum(cells.ravel().astype(np.int64), 0), 2**62 // (cells.size + 1))


def _downloaded(memory: Memory, extent: str) -> HostArray:
    shape, strides, dtype = memory.layout
    stream = memory.stream or 0
    if 0 in shape or dtype.kind != "int":
        return np.zeros(0)
    if is_capturing(memory.device, stream):
        raise ValueError(f"{extent} must be given in a graph capture, which cannot wait to find it")
    reaches = [(n - 1) * stride for n, stride in zip(shape, strides, strict=True)]
    low = sum(reach for reach in reaches if reach < 0)
    span = np.empty(sum(map(abs, reaches)) + dtype.size, np.uint8)
    copy = memory.device, stream, span.ctypes.data, memory.pointer + low, span.size
    call("pyops_private_cuda_copy", *copy)
    return np.ndarray(shape, dtype.numpy, span.data, -low, strides)


def saturated(xp: Namespace, values: Array) -> Array:
    """As int64, where unsigned ones that are too large for it stay large."""
    wide = xp.astype(values, INT64)
    return xp.where(wide < 0, 2**62, wide) if xp.dtype(values).name == "uint64" else wide


def modulo(xp: Namespace, values: Array, period: int) -> Array:
    wide = xp.astype(values, INT64)
    if xp.dtype(values).name != "uint64":
        return wide % period
    # Those that have wrapped are short of 2**64.
    return (wide % period + xp.where(wide < 0, 2**62, 0) % period * 4) % period


def clamped(xp: Namespace, values: Array, limit: int) -> Array:
    return xp.clip(saturated(xp, values), 0, limit)


def over_features(values: Array, rank: int) -> Array:
    """Add last axes of length 1."""
    return values[(..., *[None] * (rank - values.ndim))]
