"""Converts scalars and host arrays to a dtype: exactly, or with an error."""

import cmath
import contextlib
import math
import struct
from collections.abc import Callable
from typing import Any, cast

import numpy as np

from pyops._arrays.kind import HostArray, Number
from pyops._arrays.kinds import kind_of
from pyops._core.options import MARSHAL_VERSION, dumps
from pyops._native.dtypes import ElementType, NumpyDType, element_type

_FORMATS = {"bool": "?", "float16": "e", "float32": "f", "float64": "d"} | {
    f"{sign}int{bits}": code.upper() if sign else code
    for sign in ("", "u")
    for bits, code in zip((8, 16, 32, 64), "bhiq", strict=True)
}


def _checked_integer(value: Any, dtype: NumpyDType) -> object:
    if isinstance(value, (str, bytes, np.timedelta64)) or not hasattr(value, "__int__"):
        return value
    try:
        whole = int(value)
    except (OverflowError, ValueError):
        raise ValueError(f"which dtype {dtype} cannot hold") from None
    limits = np.iinfo(dtype.type)  # type: ignore[type-var]
    if not limits.min <= whole <= limits.max:
        raise OverflowError(f"out of range for dtype {dtype}")
    return whole


def _rounded_to_odd(value: Any, digits: int, least_exponent: int) -> object:
    """Cut a real number to a binary float, setting the last digit if anything was lost.

    Rounding that float to a format with at least two digits fewer equals rounding the number once.
    """
    if isinstance(value, np.integer) and not isinstance(value, np.timedelta64):
        value = int(value)
    if not hasattr(value, "as_integer_ratio"):
        return value
    if value == 0 or value != value or value in (math.inf, -math.inf):
        return float(value)
    top, bottom = map(int, value.as_integer_ratio())  # a tracer's may be symbols
    exponent = max(abs(top).bit_length() - bottom.bit_length() - digits + 1, least_exponent)
    kept, lost = divmod(abs(top) << max(-exponent, 0), bottom << max(exponent, 0))
    return math.ldexp(kept | bool(lost), exponent) * (-1 if top < 0 else 1)


def _require_finite_kept(value: Any, stored: Any, dtype: ElementType) -> None:
    if isinstance(value, (str, bytes)):
        value = complex(value if isinstance(value, str) else value.decode())
    for part in "real", "imag":
        given, kept = getattr(value, part, None), getattr(stored, part, 0)
        if given is not None and abs(given) < math.inf and not abs(kept) < math.inf:
            raise OverflowError(f"out of range for dtype {dtype}")


def _record(value: Any, target: np.dtype[Any], names: tuple[str, ...]) -> HostArray:
    parts = [*cast(Any, value)] if isinstance(value, (tuple, np.void)) else (value,) * len(names)
    if len(parts) != len(names):
        raise ValueError(f"but dtype {target} has {len(names)} fields")
    cell = np.zeros((), target)
    for name, part in zip(names, parts, strict=True):
        field = target[name]
        items = np.array(part, object).flat if field.shape else [part]
        cells = [_cell(item, element_type(field.base)) for item in items]
        cell[name] = np.reshape(cells, np.shape(part) if field.shape else ())
    return cell


def _cell(value: Any, dtype: ElementType) -> HostArray:
    """Return a 0-d array with the value's bytes. An error's message lacks its beginning."""
    target, given = dtype.numpy, value
    is_narrow_float = "float" in dtype.name and (target is None or target.isbuiltin == 2)
    is_real = is_narrow_float or (target is not None and target.kind in "iuf")
    if is_real and isinstance(value, (complex, np.complexfloating)):
        raise TypeError(f"and dtype {dtype} has no imaginary part")
    if is_narrow_float:
        value = _rounded_to_odd(value, 24, -149)  # these convert by way of float32
    if target is None:
        from pyops._arrays.torch_arrays import rounded

        element, stored = rounded(value, dtype)
        _require_finite_kept(given, stored, dtype)
        return np.frombuffer(element, f"V{dtype.size}").reshape(())
    if target.names is not None:
        return _record(value, target, target.names)
    if target.kind in "iu":
        value = _checked_integer(value, target)
    elif target.char in "efF":
        value = _rounded_to_odd(value, 53, -1074)
    elif target.char == "G" and isinstance(value, int):
        value = np.longdouble(value)

    cell = np.zeros((), target)
    with np.errstate(all="ignore"):
        cell[()] = value
    if is_narrow_float or target.kind in "fc":
        _require_finite_kept(given, float(cell) if is_narrow_float else cell[()], dtype)
    elif target.kind in "SU" or (target.kind == "V" and isinstance(value, bytes)):
        whole = value if target.kind == "V" else np.array(value, target.kind)[()]
        if len(whole) > len(bytes(cell) if target.kind == "V" else cell[()]):
            raise ValueError(f"which dtype {dtype} would cut short")
    elif target.kind in "mM" and not np.isnat(cell) and not isinstance(value, (int, np.integer)):
        own = np.array(value, target.kind + "8")
        if np.can_cast(own.dtype, target) and cell.astype(own.dtype) != own:
            raise OverflowError(f"out of range for dtype {dtype}")
    return cell


def encode_scalar(value: object, dtype: ElementType, name: str) -> bytes:
    """Return a scalar, or a 0-d host array, as one element. `name` is the argument."""
    if (kind := kind_of(value)) is not None:
        value = kind.item(value)
    if isinstance(value, np.generic) and value.dtype == dtype.numpy and dtype.kind:
        return value.tobytes()
    try:
        return _cell(value, dtype).tobytes()
    except (OverflowError, TypeError, ValueError) as error:
        cls = next(t for t in (OverflowError, TypeError, ValueError) if isinstance(error, t))
        is_ours = f"dtype {dtype}" in str(error)
        reason = error if is_ours else f"which dtype {dtype} cannot hold: {error}"
        raise cls(f"{name} is {value!r}, {reason}") from None


def exact_number(value: object, dtype: ElementType, name: str) -> Number:
    """Return the Python number that a scalar becomes in a numeric dtype."""
    element = encode_scalar(value, dtype, name)
    if dtype.numpy is not None:
        number: Number = np.frombuffer(element, dtype.numpy)[0].item()
        return number
    from pyops._arrays.torch_arrays import rounded

    return rounded(_rounded_to_odd(value, 24, -149), dtype)[1]


def _bfloat16(value: float) -> bytes:
    (bits,) = struct.unpack("I", struct.pack("f", value))
    if bits & 0xFFFF == 0x8000 or (bits & 0x7FFFFFFF > 0x7F7F0000 and cmath.isfinite(value)):
        raise OverflowError("a tie, or near the end of the range")
    return struct.pack("H", bits + 0x8000 >> 16 if value == value else 0x7FC0)


def encoder(sample: object, dtype: ElementType, name: str) -> Callable[[Any], bytes]:
    """Return a quick equal of `encode_scalar`, for scalars of the type and dtype of `sample`."""
    kind = kind_of(sample)
    item = None if kind is None else kind.item
    value = sample if item is None else item(sample)
    code = _FORMATS.get(dtype.name)
    pack = _bfloat16 if dtype.name == "bfloat16" else code and struct.Struct(f"={code}").pack
    if pack and isinstance(value, (int, float, np.integer, np.float16, np.float32)):
        # An integer reaches a float by way of a double, which rounds a large one twice.
        may_round = dtype.kind == "float" and isinstance(value, (int, np.integer))

        def quick(scalar: Any) -> bytes:
            number: Any = scalar if item is None else item(scalar)
            try:
                if not may_round or -(2**24) < number < 2**24:
                    return pack(number)
            except (OverflowError, TypeError, struct.error):
                pass
            return encode_scalar(scalar, dtype, name)

        return quick

    latest = b"", b""

    def remembering(scalar: object) -> bytes:
        nonlocal latest
        key, element = latest
        with contextlib.suppress(ValueError):
            written = dumps(scalar if item is None else item(scalar), MARSHAL_VERSION)
            if written != key:
                latest = _, element = written, encode_scalar(scalar, dtype, name)
            return element
        return encode_scalar(scalar, dtype, name)

    return remembering


def converted(cells: HostArray, dtype: ElementType, name: str) -> HostArray:
    """Return a C-ordered array with the bytes of some cells in `dtype`."""
    target = dtype.numpy
    if target is not None and cells.dtype.kind + target.kind not in ("MM", "mm", "US", "SU"):
        if np.can_cast(cells.dtype, target) or cells.size == 0:
            return cells.astype(target, "C", copy=False)
        if cells.dtype.kind in "biuf" and dtype.kind and dtype.name != "bfloat16":
            # If the extremes fit, all do.
            finite = cells if dtype.kind == "int" else cells[np.isfinite(cells)]
            for extreme in (finite.min(), finite.max()) if finite.size else ():
                encode_scalar(extreme.item(), dtype, name)
            return cells.astype(target, "C")
    if cells.dtype == target:
        return np.asarray(cells, order="C")
    elements = bytearray().join([encode_scalar(cell, dtype, name) for cell in cells.flat])
    return np.frombuffer(elements, f"V{dtype.size}" if target is None else target).reshape(
        cells.shape
    )
