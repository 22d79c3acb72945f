"""The keywords of `numpy.pad` that belong to some of its modes."""

import numbers
import struct
from collections.abc import Callable
from typing import Any

from pyops._arrays.layout import ElementType
from pyops._native import dim_info
from pyops._native.dim_info import PadOptions
from pyops._ops.operands import native_order
from pyops._ops.pad_arguments import AxisPad, as_pairs, mode_names
from pyops._ops.pad_constant import single_value
from pyops._ops.scalars import encode_scalar

_MODES_OF = {
    "constant_values": {"constant"},
    "end_values": {"linear_ramp"},
    "stat_length": {"maximum", "minimum", "mean", "median"},
    "reflect_type": {"reflect", "symmetric"},
}
_ODD = {dim_info.REFLECT: dim_info.REFLECT_ODD, dim_info.SYMMETRIC: dim_info.SYMMETRIC_ODD}
_WHOLE_AXIS = 2**63 - 1


def given_keywords(mode: Any, values: tuple[Any, ...]) -> dict[str, Any]:
    """Name those of the four that were given, having checked that they suit the mode."""
    given = {name: v for name, v in zip(_MODES_OF, values, strict=False) if v is not ...}
    if unfit := [name for name in given if _MODES_OF[name].isdisjoint(mode_names(mode))]:
        raise ValueError(f"unsupported keyword arguments for mode {mode!r}: {', '.join(unfit)}")
    return given


def with_reflect_type(pads: list[AxisPad], reflect_type: Any) -> list[AxisPad]:
    if not isinstance(reflect_type, str) or reflect_type not in ("even", "odd"):
        raise ValueError(f"reflect_type is {reflect_type!r}; expected 'even' or 'odd'")
    modes = _ODD if reflect_type == "odd" else {}
    return [pad._replace(mode=modes.get(pad.mode, pad.mode)) for pad in pads]


def keyword_options(
    given: dict[str, Any], rank: int, axes: tuple[int, ...], dtype: ElementType
) -> PadOptions:
    def table(name: str, encode: Callable[[Any], bytes]) -> list[bytes]:
        pairs = dict(zip(axes, as_pairs(given[name], len(axes), name), strict=True))
        # An axis that is not padded needs entries too.
        spare = next(iter(pairs.values()), ())
        return [encode(value) for axis in range(rank) for value in pairs.get(axis, spare)]

    if not axes:
        return PadOptions()
    if "constant_values" in given:
        cells = table("constant_values", lambda v: encode_scalar(v, dtype, "constant_values"))
        if len(set(cells)) == 1:
            return single_value(cells[0], dtype)
        return PadOptions(constant_values=b"".join(cells))
    if "end_values" in given:
        return PadOptions(end_values=b"".join(table("end_values", lambda v: _end_value(v, dtype))))
    if "stat_length" in given:
        return PadOptions(stat_length=b"".join(table("stat_length", _stat_length)))
    return PadOptions()


def _end_value(value: Any, dtype: ElementType) -> bytes:
    """A ramp of integers may end at a fraction, so `dtype` only checks the value."""
    encode_scalar(value, native_order(dtype), "end_values")
    number = complex(value)
    if "complex" in native_order(dtype).name:
        return struct.pack("2d", number.real, number.imag)
    return struct.pack("d", number.real)


def _stat_length(value: Any) -> bytes:
    if value is None:
        return struct.pack("q", _WHOLE_AXIS)
    if hasattr(value, "item"):
        value = value.item()
    if not isinstance(value, numbers.Real):
        raise TypeError(f"stat_length must hold numbers or None, not {value!r}")
    if not float(value) >= 0:
        raise ValueError(f"stat_length holds {value}: an index can't contain negative values")
    return struct.pack("q", _WHOLE_AXIS if float(value) >= _WHOLE_AXIS else round(value))
