"""``pyops_layout`` records, and the plans that are made from them."""

import ctypes
import functools
import struct
from ctypes import c_char_p, c_int32
from typing import NamedTuple

from pyops._native.plan import CACHE_SIZE, Plan

_NUMBERS = (
    "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 "
    "float16 bfloat16 float32 float64 complex64 complex128"
)
DTYPE_CODES = {name: code for code, name in enumerate(_NUMBERS.split(), 1)}
SWAPPED = 256
SCALAR_RANK = -1


class Record(ctypes.Structure):
    _fields_ = (
        ("dtype", c_int32),
        ("rank", c_int32),
        ("shape", c_char_p),  # packed int64 values, which are quicker to make than ctypes arrays
        ("strides", c_char_p),
    )


class NativeLayout(NamedTuple):
    dtype: int  # a code, or minus the size of an opaque element
    shape: tuple[int, ...] | None = None  # None for a scalar that is passed by value
    strides: tuple[int, ...] = ()

    def record(self) -> Record:
        dtype, shape, strides = self
        if shape is None:
            return Record(dtype, SCALAR_RANK)
        sizes = f"{len(shape)}q"
        return Record(dtype, len(shape), struct.pack(sizes, *shape), struct.pack(sizes, *strides))


@functools.lru_cache(CACHE_SIZE)
def layout_plan(function: str, *arguments: NativeLayout | bytes | None) -> Plan:
    """Call a C function that takes layouts, and names or packed options, and makes a plan."""
    passed = [ctypes.byref(a.record()) if isinstance(a, NativeLayout) else a for a in arguments]
    return Plan(function, *passed)
