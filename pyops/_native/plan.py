"""Owns native plans, and packs the record that runs one."""

import ctypes
import struct
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

from pyops._native.library import function
from pyops._native.status import fetch

CPU = -1

# The most plans that an operator keeps, and the most shortcuts. Each takes a few KiB.
CACHE_SIZE = 1024

# PackedCall in native/ops/plan.cpp, up to its stream.
_HEAD = struct.Struct("PiBBH")

run_record: Callable[[bytes], int] = function("pyops_private_run")


class Plan:
    """A ``pyops_plan``, made by the C function `name`."""

    _handle = 0

    def __init__(self, name: str, *arguments: Any) -> None:
        self._destroy = function("pyops_plan_destroy")
        self._handle = fetch(ctypes.c_void_p, name, *arguments)

    def __del__(self) -> None:
        self._destroy(self._handle)

    def packer(
        self, device: int, array_count: int, values: bytes, pointer_offset: int = 0
    ) -> Callable[..., bytes]:
        """Return ``pack(stream, *pointers, values)``, which gives the record for `run_record`.

        The record is valid while this plan lives.
        """
        head = _HEAD.pack(self._handle, device, array_count, bool(values), pointer_offset)
        return partial(_record_packer(array_count, len(values)), head)


@lru_cache(CACHE_SIZE)
def _record_packer(array_count: int, value_bytes: int) -> Callable[..., bytes]:
    return struct.Struct(f"{_HEAD.size}sP{array_count}P{value_bytes}s").pack
