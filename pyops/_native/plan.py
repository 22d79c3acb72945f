"""Owns native plans, and packs the record that runs one."""

import ctypes
import functools
import struct
from collections.abc import Callable

from pyops._native.library import function
from pyops._native.status import raise_status

CPU = -1

# The most calls that are cached. Each takes a few KiB.
CACHE_SIZE = 1024

# PackedCall in native/bindings, up to its stream.
_HEAD = struct.Struct("P4i")

_create, _destroy = function("pyops_private_plan"), function("pyops_plan_destroy")


class Plan:
    """A ``pyops_plan``, made from a record of `pyops._native.records`."""

    __slots__ = ("_destroy", "handle")

    def __init__(self, record: bytes) -> None:
        self._destroy = _destroy  # the module's names may be gone when the interpreter exits
        self.handle = ctypes.c_void_p()
        if status := _create(record, len(record), self.handle):
            raise_status(status)

    def __del__(self) -> None:
        self._destroy(self.handle)


def call_head(
    plan: Plan | None, device: int, array_count: int, has_values: bool, pointer_offset: int
) -> bytes:
    """Return the start of a packed call, which is valid while its plan lives."""
    handle = 0 if plan is None else plan.handle.value
    return _HEAD.pack(handle, device, array_count, has_values, pointer_offset)


@functools.lru_cache(CACHE_SIZE)
def call_packer(array_count: int, *value_sizes: int) -> Callable[..., bytes]:
    """Return ``pack(head, stream, *pointers, *values)``, which gives a packed call.

    On the CPU the count of the caller's OpenMP threads stands in the place of the stream.
    """
    values = "".join(f"{size}s" for size in value_sizes)
    return struct.Struct(f"{_HEAD.size}sP{array_count}P{values}").pack
