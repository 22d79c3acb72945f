"""Lets a large ndarray reuse the memory of one that was just freed, which spares page faults."""

import ctypes
import functools
import os
from collections.abc import Callable

from numpy._core.multiarray import _ARRAY_API

from pyops._native.library import function
from pyops._native.status import fetch

#: Below this size malloc reuses memory by itself.
LEAST_BYTES = 32 << 20

_DEFAULT_SHARE = 32

# The places of PyDataMem_SetHandler and PyDataMem_DefaultHandler in NumPy's C interface.
_SET_HANDLER, _DEFAULT_HANDLER = 304, 306


@functools.cache
def most_bytes() -> int:
    """The size of the cache."""
    text = os.environ.get("PYOPS_CACHE_MB", "").strip()
    if not text:
        return fetch(ctypes.c_int64, "pyops_private_memory_limit") // _DEFAULT_SHARE
    if not text.isdecimal():
        raise ValueError(f"PYOPS_CACHE_MB is {text!r}; expected a whole number of MiB")
    return min(int(text) << 20, 2**62)


def is_kept(nbytes: int) -> bool:
    return nbytes >= LEAST_BYTES and nbytes <= most_bytes()


@functools.cache
def _handlers() -> tuple[Callable[[object], object], object, object]:
    """Return the function that swaps NumPy's allocator in this context, its default, and ours."""
    pointer, anything, python = ctypes.c_void_p, ctypes.py_object, ctypes.pythonapi
    unwrap = ctypes.PYFUNCTYPE(pointer, anything, pointer)(("PyCapsule_GetPointer", python))
    wrap = ctypes.PYFUNCTYPE(anything, pointer, pointer, pointer)(("PyCapsule_New", python))
    table = ctypes.cast(unwrap(_ARRAY_API, None), ctypes.POINTER(pointer))
    default = anything.from_address(table[_DEFAULT_HANDLER]).value
    name = function("pyops_private_numpy_allocator_name")()
    ours = function("pyops_private_numpy_allocator")(
        unwrap(default, name), LEAST_BYTES, most_bytes()
    )
    swap = ctypes.PYFUNCTYPE(anything, anything)(table[_SET_HANDLER])
    return swap, default, wrap(ours, name, None)


def with_our_allocator(allocate: Callable[[], object]) -> object:
    """Make an ndarray whose memory our cache gets, unless the program has its own allocator."""
    swap, default, ours = _handlers()
    theirs = swap(ours)
    try:
        if theirs is not default:
            swap(theirs)
        return allocate()
    finally:
        swap(theirs)
