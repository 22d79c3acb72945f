"""Lets large results in host memory reuse that of freed ones, which spares their page faults."""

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

# The place of PyDataMem_SetHandler in the table of NumPy's C interface.
_SET_HANDLER = 304

#: Each empties the cache of one kind of array.
EMPTIERS: list[Callable[[], object]] = [function("pyops_private_empty_cache")]


@functools.cache
def most_bytes() -> int:
    """The size of each cache."""
    text = os.environ.get("PYOPS_CACHE_MB", "").strip()
    if not text:
        return fetch(ctypes.c_int64, "pyops_private_memory_limit") // _DEFAULT_SHARE
    if not text.isdecimal():
        raise ValueError(f"PYOPS_CACHE_MB is {text!r}; expected a whole number of MiB")
    return min(int(text) << 20, 2**62)


def is_kept(nbytes: int) -> bool:
    return nbytes >= LEAST_BYTES and nbytes <= most_bytes()


@functools.cache
def _handler() -> tuple[Callable[[object], object], object]:
    """Return the function that swaps NumPy's allocator in this context, and ours."""
    pointer, anything, python = ctypes.c_void_p, ctypes.py_object, ctypes.pythonapi
    unwrap = ctypes.PYFUNCTYPE(pointer, anything, pointer)(("PyCapsule_GetPointer", python))
    wrap = ctypes.PYFUNCTYPE(anything, pointer, pointer, pointer)(("PyCapsule_New", python))
    table = ctypes.cast(unwrap(_ARRAY_API, None), ctypes.POINTER(pointer))
    allocator = function("pyops_private_numpy_allocator")(LEAST_BYTES, most_bytes())
    capsule = wrap(allocator, function("pyops_private_numpy_allocator_name")(), None)
    return ctypes.PYFUNCTYPE(anything, anything)(table[_SET_HANDLER]), capsule


def with_our_allocator(allocate: Callable[[], object]) -> object:
    """Make an ndarray that owns its memory, and gives it to our cache when it is freed."""
    swap, ours = _handler()
    theirs = swap(ours)
    try:
        return allocate()
    finally:
        swap(theirs)
