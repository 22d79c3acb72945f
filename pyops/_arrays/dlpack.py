"""Reads and makes DLPack capsules."""

import ctypes
import functools
from collections.abc import Callable
from ctypes import POINTER, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p
from typing import Any, NamedTuple, Protocol

import numpy as np

from pyops._native.dtypes import ElementType, element_type, named_element_type
from pyops._native.layout import Layout
from pyops._native.library import function
from pyops._native.status import call

HOST, CUDA, CUDA_HOST, CUDA_MANAGED = 1, 2, 3, 13

_READ_ONLY, _IS_COPY = 1, 2

# (type code, bits) for each dtype. NumPy itself has the first group.
_NUMPY_TYPES = {
    **{(0, bits): f"int{bits}" for bits in (8, 16, 32, 64)},
    **{(1, bits): f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{(2, bits): f"float{bits}" for bits in (16, 32, 64)},
    **{(5, bits): f"complex{bits}" for bits in (64, 128)},
    (6, 8): "bool",
}
_FLOAT8 = "e3m4 e4m3 e4m3b11fnuz e4m3fn e4m3fnuz e5m2 e5m2fnuz e8m0fnu"
_OTHER_TYPES = {
    (4, 16): "bfloat16",
    **{(code, 8): f"float8_{name}" for code, name in enumerate(_FLOAT8.split(), 7)},
}
_CODES = {name: code for code, name in (_NUMPY_TYPES | _OTHER_TYPES).items()}


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device", c_int32),
        ("rank", c_int32),
        ("type_code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class _Versioned(ctypes.Structure):
    _fields_ = (
        ("major", c_uint32),
        ("minor", c_uint32),
        ("context", c_void_p),
        ("deleter", c_void_p),
        ("flags", c_uint64),
        ("tensor", _Tensor),
    )


def _python_function(name: str, result: type, *arguments: type) -> Callable[..., Any]:
    # A prototype of our own: other packages set argtypes on the shared ctypes.pythonapi.
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


_is_named = _python_function("PyCapsule_IsValid", c_int32, ctypes.py_object, ctypes.c_char_p)
_pointer_of = _python_function("PyCapsule_GetPointer", c_void_p, ctypes.py_object, ctypes.c_char_p)
_new_capsule = _python_function("PyCapsule_New", ctypes.py_object, c_void_p, c_void_p, c_void_p)


class Producer(Protocol):
    __dlpack__: Callable[..., object]

    def __dlpack_device__(self) -> tuple[int, int]: ...


class Borrowed(NamedTuple):
    capsule: object  # left unconsumed, so that dropping it calls the producer's deleter
    pointer: int
    layout: Layout
    writable: bool


def _element_type(tensor: _Tensor, name: str) -> ElementType:
    code = tensor.type_code, tensor.bits
    if tensor.lanes == 1 and code in _NUMPY_TYPES:
        return element_type(np.dtype(_NUMPY_TYPES[code]))
    if tensor.lanes == 1 and code in _OTHER_TYPES:
        return named_element_type(_OTHER_TYPES[code], tensor.bits // 8)
    raise TypeError(
        f"{name} has an unsupported DLPack dtype: code {tensor.type_code}, "
        f"{tensor.bits} bits, {tensor.lanes} lanes"
    )


def borrow(array: Producer, name: str, stream: int | None) -> Borrowed:
    """View a producer's memory, made ready for use on `stream` (None on the host)."""
    arguments = {} if stream is None else {"stream": stream}
    try:
        capsule = array.__dlpack__(max_version=(1, 0), **arguments)
    except TypeError:
        capsule = array.__dlpack__(**arguments)

    if _is_named(capsule, b"dltensor_versioned"):
        managed = _Versioned.from_address(_pointer_of(capsule, b"dltensor_versioned"))
        if managed.major != 1:
            raise TypeError(f"{name} speaks DLPack {managed.major}; expected version 1")
        tensor, flags = managed.tensor, managed.flags
    elif _is_named(capsule, b"dltensor"):
        tensor, flags = _Tensor.from_address(_pointer_of(capsule, b"dltensor")), 0
    else:
        raise TypeError(f"{name}.__dlpack__() gave {capsule!r}, not an unused DLPack capsule")

    dtype = _element_type(tensor, name)
    shape = tuple(tensor.shape[: tensor.rank])
    if tensor.strides:
        strides = tuple([stride * dtype.size for stride in tensor.strides[: tensor.rank]])
        layout = Layout(shape, strides, dtype)
    else:
        layout = Layout.dense(shape, dtype)
    pointer = (tensor.data or 0) + tensor.byte_offset
    return Borrowed(capsule, pointer, layout, not flags & (_READ_ONLY | _IS_COPY))


@functools.cache
def _capsule_destructor() -> Callable[..., int]:
    function("pyops_private_dlpack_setup")(_is_named, _pointer_of)
    return function("pyops_private_dlpack_capsule_destructor")


def export(
    buffer: int | None, pointer: int, layout: Layout, device: int, versioned: bool
) -> object:
    """Return a capsule that owns a share of a native device buffer."""
    if layout.dtype.name not in _CODES:
        raise BufferError(f"DLPack cannot describe dtype {layout.dtype}")
    rank = len(layout.shape)
    shape, strides = (c_int64 * rank)(*layout.shape), (c_int64 * rank)(*layout.element_strides)
    tensor = _Tensor(pointer, CUDA, device, rank, *_CODES[layout.dtype.name], 1, shape, strides, 0)
    managed, name = c_void_p(), c_void_p()
    results = ctypes.byref(managed), ctypes.byref(name)
    call("pyops_private_dlpack_export", buffer, ctypes.byref(tensor), versioned, *results)
    return _new_capsule(managed, name, _capsule_destructor())
