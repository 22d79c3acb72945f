"""``pyops_dim_info`` records, and the plans that are made from them."""

import functools
import struct
from collections.abc import Iterable
from typing import NamedTuple

from pyops._native.plan import CACHE_SIZE, Plan

CONSTANT, EDGE, REFLECT, SYMMETRIC, WRAP = range(5)

RECORD = struct.Struct("5q2i16x")


class DimInfo(NamedTuple):
    extent: int
    in_stride: int
    out_stride: int
    before: int = 0
    after: int = 0
    mode: int = CONSTANT
    reversed: bool = False


def remap_plan(dims: Iterable[DimInfo], element_size: int) -> Plan:
    return _remap_plan(b"".join([RECORD.pack(*dim) for dim in dims]), element_size)


@functools.lru_cache(CACHE_SIZE)
def _remap_plan(records: bytes, element_size: int) -> Plan:
    return Plan("pyops_remap_plan", records, len(records) // RECORD.size, element_size)
