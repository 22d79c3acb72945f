"""Turns the library's statuses into exceptions."""

import ctypes
from typing import NoReturn

from pyops._native.library import function, text


class CudaError(RuntimeError):
    """CUDA is unavailable, or one of its calls failed."""

    __module__ = "pyops"


_EXCEPTIONS = {
    1: ValueError,
    2: TypeError,
    3: IndexError,
    4: MemoryError,
    5: CudaError,
    6: NotImplementedError,
}


def raise_status(status: int) -> NoReturn:
    raise _EXCEPTIONS[status](text("pyops_last_error"))


def call(name: str, *arguments: object) -> None:
    """Call a C function that returns a status."""
    if status := function(name)(*arguments):
        raise_status(status)


def fetch(
    ctype: type[ctypes.c_int32 | ctypes.c_int64 | ctypes.c_void_p], name: str, *arguments: object
) -> int:
    """Call a C function that stores an integer or a pointer through its last argument."""
    result = ctype()
    call(name, *arguments, ctypes.byref(result))
    return result.value or 0
