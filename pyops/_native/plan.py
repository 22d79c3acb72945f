"""Owns native plans, and packs the record that runs one."""

import ctypes
import functools
import struct
from collections.abc import Callable

from pyops._native.library import function
from pyops._native.status import call, raise_status

CPU = -1

# The most plans that are kept, and the most shortcuts. Each takes a few KiB.
CACHE_SIZE = 1024

# A plan of many arrays is large, and seldom comes again.
_LONGEST_CACHED_RECORD = 8 << 10

# PackedCall in native/bindings, up to its stream.
_HEAD = struct.Struct("P4i")

#: Runs a packed call, and returns its status.
run_call = function("pyops_private_call")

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

    def head(self, device: int, array_count: int, has_values: bool, pointer_offset: int) -> bytes:
        """Return the start of a packed call, which is valid while this plan lives."""
        return _HEAD.pack(self.handle.value, device, array_count, has_values, pointer_offset)

    def kernels(self, device: int) -> str:
        """Name the kernels that it chose. No GPU is needed to ask about one."""
        names = ctypes.create_string_buffer(4096)
        call("pyops_private_plan_kernels", self.handle, device, names, len(names))
        return names.value.decode()


_cached_plan = functools.lru_cache(CACHE_SIZE)(Plan)


def plan_of(record: bytes) -> Plan:
    return _cached_plan(record) if len(record) <= _LONGEST_CACHED_RECORD else Plan(record)


@functools.lru_cache(CACHE_SIZE)
def call_packer(array_count: int, *value_sizes: int) -> Callable[..., bytes]:
    """Return ``pack(head, stream, *pointers, *values)``, which gives the bytes for `run_call`."""
    values = "".join(f"{size}s" for size in value_sizes)
    return struct.Struct(f"{_HEAD.size}sP{array_count}P{values}").pack
