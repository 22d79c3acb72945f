"""Chooses the adapter for an array. No library is imported unless the caller has imported it."""

import sys
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from pyops._arrays.device_array import DeviceArray
from pyops._arrays.device_arrays import DEVICE_ARRAYS
from pyops._arrays.foreign_arrays import FOREIGN_ARRAYS
from pyops._arrays.kind import AnyKind
from pyops._arrays.lists import READERS
from pyops._arrays.numpy_arrays import NUMPY_ARRAYS

#: The signature function of each type of array or scalar that has been seen and has one.
SIGNATURES: dict[type, Callable[[Any], Hashable]] = {}

_kinds: dict[type, AnyKind] = {}


def is_instance(value: object, module: str, name: str) -> bool:
    """``isinstance`` for a class of a library that may not have been imported."""
    cls = getattr(sys.modules.get(module), name, None)
    return cls is not None and isinstance(value, cls)


def has_own_meaning(value: object) -> bool:
    """Whether a type changes what NumPy's functions do, as one with units or a mask does."""
    plain = np.ndarray.__array_function__
    return getattr(type(value), "__array_function__", plain) is not plain


def _library_kind(value: object) -> AnyKind | None:
    if isinstance(value, np.ndarray):
        is_plain = not (has_own_meaning(value) or is_instance(value, "numpy.ma", "MaskedArray"))
        return NUMPY_ARRAYS if is_plain else None
    if isinstance(value, DeviceArray):
        return DEVICE_ARRAYS
    if is_instance(value, "torch", "Tensor"):
        from pyops._arrays.torch_arrays import TORCH_ARRAYS
        from pyops._arrays.torch_lists import read

        READERS[sys.modules["torch"].Tensor] = read
        return TORCH_ARRAYS
    if is_instance(value, "cupy", "ndarray"):
        from pyops._arrays.cupy_arrays import CUPY_ARRAYS, read_list

        READERS[type(value)] = read_list
        return CUPY_ARRAYS
    if is_instance(value, "jax", "Array"):
        from pyops._arrays.jax_arrays import JAX_ARRAYS

        return JAX_ARRAYS
    return None


def _is_producer(value: object) -> bool:
    if isinstance(value, np.ndarray) or is_instance(value, "torch.fx", "Proxy"):
        return False
    # A wrapper with units may pass on any attribute of its array, so only its own type counts.
    holder = type(value) if has_own_meaning(value) else value
    return hasattr(holder, "__dlpack__") or hasattr(holder, "__cuda_array_interface__")


def kind_of(value: object) -> AnyKind | None:
    """Return None unless `value` is an array that can be read as it is."""
    kind = _kinds.get(type(value))
    if kind is not None:
        return kind
    kind = _library_kind(value)
    if kind is None:
        return FOREIGN_ARRAYS if _is_producer(value) else None
    _kinds[type(value)] = kind
    if kind.signature is not None:
        SIGNATURES[type(value)] = kind.signature
    return kind
