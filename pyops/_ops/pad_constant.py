"""Turns a `constant`, a scalar or an array, into what a plan takes."""

from typing import Any

import numpy as np

from pyops._arrays.kind import Operand
from pyops._arrays.kinds import describe
from pyops._arrays.layout import ElementType, Layout
from pyops._native.dim_info import PadOptions
from pyops._native.plan import CPU
from pyops._ops.call import Call
from pyops._ops.operands import native_layout
from pyops._ops.pad_arguments import mode_names
from pyops._ops.scalars import encode_array, encode_scalar

#: Constants of these types are options of a call. Any other counts among its arrays.
PLAIN_TYPES = frozenset([type(None), bool, int, float, complex, str, bytes, tuple, list])

# A host array up to this size becomes part of the plan, and reaches a device with no wait.
_KEPT_BYTES = 16 << 10

_NUMBERS = int, float, complex, np.number


def constant_options(call: Call, constant: Any, mode: Any, dtype: ElementType) -> PadOptions:
    """An array that the plan is to read becomes the call's next input."""
    is_used = "constant" in mode_names(mode)
    operand = _as_array(call, constant)
    if operand is None and not _is_table(constant, dtype):
        fill = _fill_bytes(constant, dtype)
        # A zero may have bytes that are not: -0.0, or "0".
        is_zero = constant is None or (isinstance(constant, _NUMBERS) and constant == 0)
        if any(fill) and not (is_zero or is_used):
            raise ValueError(f"constant is {constant!r}, but mode {mode!r} does not use it")
        return single_value(fill, dtype)
    if not is_used:
        raise ValueError(f"constant is an array, but mode {mode!r} does not use it")
    if operand is None or (
        operand.device == CPU and (operand.layout.dtype != dtype or call.lead.device != CPU)
    ):
        call.repeatable &= operand is None
        shape, cells = encode_array(constant, dtype, "constant")
        layout = Layout.dense(shape, dtype)
        if 0 < len(cells) <= _KEPT_BYTES:
            return PadOptions(native_layout(layout), cells)
        operand = call.from_host("constant", cells, layout)
    elif operand.layout.dtype != dtype:
        raise TypeError(f"constant has dtype {operand.layout.dtype}; convert it to {dtype}")
    call.add_input(operand)
    return PadOptions(native_layout(operand.layout))


def single_value(fill: bytes, dtype: ElementType) -> PadOptions:
    return PadOptions(native_layout(Layout((), (), dtype)), fill) if any(fill) else PadOptions()


def _as_array(call: Call, constant: Any) -> Operand | None:
    """Describe any array but a single value on the host."""
    is_array = hasattr(constant, "__dlpack__") or hasattr(constant, "__cuda_array_interface__")
    operand = describe(constant, "constant", call.stream) if is_array else None
    if operand is not None and (operand.device != CPU or operand.layout.shape):
        return operand
    call.repeatable &= type(constant) in PLAIN_TYPES
    return None


def _is_table(constant: Any, dtype: ElementType) -> bool:
    has_fields = dtype.numpy is not None and dtype.numpy.names is not None
    return isinstance(constant, list) or (isinstance(constant, tuple) and not has_fields)


def _fill_bytes(constant: Any, dtype: ElementType) -> bytes:
    # As in NumPy, the zero of a string is "0".
    holds_text = dtype.numpy is not None and (dtype.numpy.kind in "SU" or dtype.numpy.names)
    if constant is None and not holds_text:
        return b""
    return encode_scalar(0 if constant is None else constant, dtype, "constant")
