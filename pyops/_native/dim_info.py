"""``pyops_dim_info`` and ``pyops_pad_options`` records, and the plans that are made from them."""

import ctypes
import functools
import struct
from collections.abc import Iterable
from ctypes import POINTER, c_char_p, c_int32, c_uint32
from typing import Any, NamedTuple

from pyops._native import layouts
from pyops._native.plan import CACHE_SIZE, Plan

CONSTANT, EDGE, REFLECT, SYMMETRIC, WRAP = range(5)
LINEAR_RAMP, MAXIMUM, MINIMUM, MEAN, MEDIAN, REFLECT_ODD, SYMMETRIC_ODD = range(5, 12)

RECORD = struct.Struct("5q2i16x")


class DimInfo(NamedTuple):
    extent: int
    in_stride: int
    out_stride: int
    before: int = 0
    after: int = 0
    mode: int = CONSTANT
    reversed: bool = False


class OptionsRecord(ctypes.Structure):
    _fields_ = (
        ("size", c_uint32),
        ("reserved", c_int32),
        ("constant_layout", POINTER(layouts.Record)),
        ("host_constant", c_char_p),
        ("constant_values", c_char_p),
        ("end_values", c_char_p),
        ("stat_length", c_char_p),
    )


class PadOptions(NamedTuple):
    constant_layout: layouts.NativeLayout | None = None
    host_constant: bytes | None = None
    constant_values: bytes | None = None
    end_values: bytes | None = None
    stat_length: bytes | None = None

    def record(self) -> Any:
        layout = self.constant_layout and ctypes.pointer(self.constant_layout.record())
        return ctypes.pointer(OptionsRecord(ctypes.sizeof(OptionsRecord), 0, layout, *self[1:]))


def dims_plan(function: str, dims: Iterable[DimInfo], *arguments: int | PadOptions) -> Plan:
    """Call a C function that takes the records, their count and some more, and makes a plan."""
    return _dims_plan(function, b"".join([RECORD.pack(*dim) for dim in dims]), *arguments)


@functools.lru_cache(CACHE_SIZE)
def _dims_plan(function: str, records: bytes, *arguments: int | PadOptions) -> Plan:
    more = [a.record() if isinstance(a, PadOptions) else a for a in arguments]
    return Plan(function, records, len(records) // RECORD.size, *more)
