"""The `dtype` argument, and the casts that it may ask for."""

import numpy as np

from pyops._native.dtypes import ElementType, element_type, named_element_type

_KINDS = "bool", "int", "float", "complex"


_names: dict[object, str] = {}


def dtype_name(value: object) -> object:
    """Turn a dtype of any library into a name, which can be one of a call's options."""
    if value is None or type(value) is str:
        return value
    try:
        return _names[value]
    except (KeyError, TypeError):
        pass
    if type(value).__module__ == "torch" and type(value).__name__ == "dtype":
        _names[value] = str(value).removeprefix("torch.")
    elif isinstance(value, (type, np.dtype)):
        dtype = np.dtype(value)
        _names[value] = dtype.name if dtype.isbuiltin == 2 or dtype.names else dtype.str
    else:
        return value
    return _names[value]


def as_dtype(value: object, own: ElementType) -> ElementType:
    """Accept what `dtype_name` returned. None gives `own`."""
    if isinstance(value, ElementType):
        return value
    if value is None or value == own.name:
        return own
    if value == "bfloat16":
        return named_element_type("bfloat16", 2)
    if isinstance(value, str):
        try:
            return element_type(np.dtype(value))
        except (TypeError, ValueError, SyntaxError):
            pass
    raise TypeError(f"dtype is {value!r}; expected a numeric dtype of NumPy, torch or JAX")


def _loss(own: ElementType, dtype: ElementType) -> str | None:
    if own == dtype:
        return None
    if not (own.kind and dtype.kind):
        return "only booleans, integers, floats of 16 to 64 bits and complex numbers are cast"
    if _KINDS.index(own.kind) > _KINDS.index(dtype.kind):
        lost = {"int": "magnitudes", "float": "fractions", "complex": "imaginary parts"}
        return f"that would drop {lost[own.kind]}"
    return "its values could wrap" if could_wrap(own, dtype) else None


def could_wrap(own: ElementType, dtype: ElementType) -> bool:
    return own.kind == dtype.kind == "int" and not np.can_cast(own.native.name, dtype.native.name)


def is_safe_cast(own: ElementType, dtype: ElementType) -> bool:
    """A cast may round, but must not wrap, or drop a fraction or an imaginary part."""
    return _loss(own, dtype) is None


def require_safe_cast(name: str, own: ElementType, dtype: ElementType) -> None:
    if reason := _loss(own, dtype):
        raise TypeError(f"cannot cast {name} of dtype {own} to dtype {dtype}: {reason}")
