"""Converts scalars and small host arrays to the bytes of a dtype, exactly."""

import math
from typing import Any

import numpy as np

from pyops._arrays.kinds import kind_of
from pyops._arrays.layout import ElementType
from pyops._arrays.numpy_arrays import NUMPY_ARRAYS
from pyops._native.plan import CPU


def _host_scalar(value: Any, name: str, dtype: ElementType) -> Any:
    """Unwrap a 0-d host array, and refuse any other array."""
    if isinstance(value, tuple) and dtype.numpy is not None and dtype.numpy.names is not None:
        return value
    kind = kind_of(value)
    is_array = isinstance(value, np.ndarray | list | tuple) or hasattr(value, "__dask_graph__")
    if kind is NUMPY_ARRAYS and not is_array:
        return value
    operand = kind.describe(value, name, None)
    if operand.layout.shape != ():
        raise TypeError(f"{name} must be a scalar, but has shape {operand.layout.shape}")
    if operand.device != CPU:
        raise TypeError(f"{name} must be in host memory, but is on {operand.place}")
    if kind is NUMPY_ARRAYS:
        return operand.array[()]
    return value.item() if hasattr(value, "item") else np.from_dlpack(value)[()]


def _checked_integer(value: Any, dtype: np.dtype[Any], name: str) -> Any:
    if isinstance(value, complex | np.complexfloating):
        raise TypeError(f"{name} is {value!r}, and dtype {dtype} has no imaginary part")
    if isinstance(value, str | bytes | np.timedelta64) or not hasattr(value, "__int__"):
        return value
    try:
        whole = int(value)
    except (OverflowError, ValueError):
        raise ValueError(f"{name} is {value!r}, which dtype {dtype} cannot hold") from None
    limits = np.iinfo(dtype)
    if not limits.min <= whole <= limits.max:
        raise OverflowError(f"{name} is {value!r}, out of range for dtype {dtype}")
    return whole


def _rounded_to_odd(value: Any, digits: int, least_exponent: int) -> Any:
    """Cut a real number to a binary float, setting the last digit if anything was lost.

    Rounding that float to a format with at least two digits fewer equals rounding the number once.
    """
    if isinstance(value, np.integer) and not isinstance(value, np.timedelta64):
        value = int(value)
    if not hasattr(value, "as_integer_ratio"):
        return value
    if value == 0 or value != value or value in (math.inf, -math.inf):
        return float(value)
    top, bottom = value.as_integer_ratio()
    exponent = max(abs(top).bit_length() - bottom.bit_length() - digits + 1, least_exponent)
    kept, lost = divmod(abs(top) << max(-exponent, 0), bottom << max(exponent, 0))
    return math.ldexp(kept | bool(lost), exponent) * (-1 if top < 0 else 1)


def _convert(value: Any, dtype: ElementType, name: str) -> bytes:
    target = dtype.numpy
    if target is not None and target.kind in "iu":
        value = _checked_integer(value, target, name)
    elif target is not None and target.char in "efF":
        value = _rounded_to_odd(value, 53, -1074)
    elif target is None or (target.isbuiltin == 2 and "float" in dtype.name):
        # These convert by way of float32.
        value = _rounded_to_odd(value, 24, -149)
    elif target.char == "G" and isinstance(value, int):
        value = np.longdouble(value)
    if target is None:
        from pyops._arrays.torch_arrays import encode

        return encode(value, dtype)
    cell = np.zeros((), target)
    cell[()] = value
    return cell.tobytes()


def encode_scalar(value: Any, dtype: ElementType, name: str) -> bytes:
    """Return a scalar as one element of `dtype`. `name` is the argument that holds it."""
    value = _host_scalar(value, name, dtype)
    try:
        return _convert(value, dtype, name)
    except (OverflowError, TypeError, ValueError) as error:
        if str(error).startswith(name):
            raise
        kind = next(t for t in (OverflowError, TypeError, ValueError) if isinstance(error, t))
        raise kind(f"{name} is {value!r}, which dtype {dtype} cannot hold: {error}") from None


def _as_ndarray(array: Any) -> Any:
    if isinstance(array, np.ndarray):
        return array
    # A tensor's list needs no dtype of NumPy's, and applies any lazy conjugation.
    return np.array(array.tolist(), object) if hasattr(array, "tolist") else np.from_dlpack(array)


def encode_array(values: Any, dtype: ElementType, name: str) -> tuple[tuple[int, ...], bytes]:
    """Return the shape of a host array or of nested lists, and its elements of `dtype`."""
    target = dtype.numpy
    if isinstance(values, list | tuple):
        has_fields = target is not None and target.names is not None
        cells = np.array(values, target if has_fields else object)
    else:
        cells = _as_ndarray(values)
        if cells.dtype == target:
            return cells.shape, cells.tobytes()
    kinds = cells.dtype.kind + (target.kind if target is not None else "")
    if cells.size and len(kinds) == 2 and set(kinds) <= set("biuf"):
        # If the extremes fit, all do.
        for extreme in cells.min(), cells.max():
            encode_scalar(extreme, dtype, name)
        return cells.shape, cells.astype(target).tobytes()
    return cells.shape, b"".join([encode_scalar(cell, dtype, name) for cell in cells.flat])
