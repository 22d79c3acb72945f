"""Chooses the adapter for an array. No library is imported unless the caller has imported it."""

import sys
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from pyops._arrays.device_arrays import DEVICE_ARRAYS
from pyops._arrays.foreign_arrays import FOREIGN_ARRAYS
from pyops._arrays.kind import Kind, Operand
from pyops._arrays.numpy_arrays import NUMPY_ARRAYS
from pyops.cuda._array import DeviceArray
from pyops.cuda._streams import StreamRef


def _float_signature(value: float | complex) -> Hashable:
    # torch's default dtype decides what a Python float makes of an integer tensor.
    torch = sys.modules.get("torch")
    return repr(value), torch and torch.get_default_dtype()


#: The signature function of each type of Python number, and of array that has been seen.
SIGNATURES: dict[type, Callable[[Any], Hashable]] = {
    bool: repr,
    int: int,
    float: _float_signature,
    complex: _float_signature,
}

_kinds: dict[type, Kind] = {}


def _is_instance(array: Any, module: str, name: str) -> bool:
    cls = getattr(sys.modules.get(module), name, None)
    return cls is not None and isinstance(array, cls)


def _library_kind(array: Any) -> Kind | None:
    if isinstance(array, np.ndarray):
        return NUMPY_ARRAYS
    if isinstance(array, DeviceArray):
        return DEVICE_ARRAYS
    if _is_instance(array, "torch", "Tensor"):
        from pyops._arrays.torch_arrays import TORCH_ARRAYS

        return TORCH_ARRAYS
    if _is_instance(array, "cupy", "ndarray"):
        from pyops._arrays.cupy_arrays import CUPY_ARRAYS

        return CUPY_ARRAYS
    if _is_instance(array, "jax", "Array"):
        from pyops._arrays.jax_arrays import JAX_ARRAYS

        return JAX_ARRAYS
    return None


def kind_of(array: Any) -> Kind:
    kind = _kinds.get(type(array))
    if kind is not None:
        return kind
    kind = _library_kind(array)
    if kind is None:
        foreign = hasattr(array, "__dlpack__") or hasattr(array, "__cuda_array_interface__")
        return FOREIGN_ARRAYS if foreign else NUMPY_ARRAYS
    _kinds[type(array)] = kind
    if kind.signature is not None and not _is_instance(array, "numpy.ma", "MaskedArray"):
        SIGNATURES[type(array)] = kind.signature
    return kind


def describe(array: Any, name: str, stream: StreamRef | None = None) -> Operand:
    return kind_of(array).describe(array, name, stream)
