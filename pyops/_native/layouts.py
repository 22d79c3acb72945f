"""``pyops_layout`` records, and the plans that are made from them."""

import ctypes
import functools
from ctypes import POINTER, c_int32, c_int64
from typing import Any, NamedTuple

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
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
    )


class NativeLayout(NamedTuple):
    dtype: int  # a code, or minus the size of an opaque element
    shape: tuple[int, ...] | None = None  # None for a scalar that is passed by value
    strides: tuple[int, ...] = ()

    def record(self) -> Any:
        if self.shape is None:
            return ctypes.pointer(Record(self.dtype, SCALAR_RANK))
        sizes = c_int64 * len(self.shape)
        return ctypes.pointer(
            Record(self.dtype, len(self.shape), sizes(*self.shape), sizes(*self.strides))
        )


@functools.lru_cache(CACHE_SIZE)
def layout_plan(function: str, *arguments: NativeLayout | bytes | None) -> Plan:
    """Call a C function that takes layouts, and names or packed options, and makes a plan."""
    return Plan(function, *[a.record() if isinstance(a, NativeLayout) else a for a in arguments])
