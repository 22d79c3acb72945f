"""The argument `constant`."""

import numbers
from collections.abc import Iterator

import numpy as np

from pyops._arguments import as_items
from pyops._core.operands import Operand, Static
from pyops._core.options import plain
from pyops._core.scalars import converted, encode_scalar, exact_number
from pyops._core.spec import Spec, broadcasts_to
from pyops._native.dtypes import ElementType
from pyops._native.layout import Shape


def as_constant(constant: object, mode: object) -> object:
    """For a public function. A list is converted item by item, and an unused value has to be 0."""
    if not isinstance(constant, (list, tuple)):
        if type(mode) is str and mode == "constant":
            return constant
        if isinstance(mode, Iterator) or "constant" in as_items(plain(mode, "mode")):
            return constant
    return Static(plain(constant, "constant"))


def constant_input(
    constant: Operand | Static | None, mode: object, dtype: ElementType
) -> Operand | None:
    """For a parser, from what `as_constant` returned."""
    if constant is None:
        # As in NumPy, the zero of a string is "0".
        is_text = not dtype.kind and dtype.numpy and (dtype.numpy.kind in "SU" or dtype.numpy.names)
        return Operand.fixed("constant", 0) if is_text else None
    is_used = "constant" in as_items(mode)
    if isinstance(constant, Operand) and is_used:
        return constant
    value = constant.value if isinstance(constant, Static) else []
    is_record = isinstance(value, tuple) and dtype.numpy is not None and dtype.numpy.names
    is_table = isinstance(value, (list, tuple)) and not is_record
    if is_used:
        return Operand.fixed("constant", _table(value, dtype) if is_table else value)
    if is_table:
        raise ValueError(f"constant is an array, but mode {mode!r} does not use it")
    # A zero may have bytes that are not: -0.0, or "0".
    is_zero = isinstance(value, numbers.Number) and value == 0  # type: ignore[comparison-overlap]
    if any(encode_scalar(value, dtype, "constant")) and not is_zero:
        raise ValueError(f"constant is {value!r}, but mode {mode!r} does not use it")
    return None


def _table(values: object, dtype: ElementType) -> object:
    if dtype.numpy is not None and dtype.numpy.names:
        return np.array(values, dtype.numpy)
    items = np.array(values, object)
    if dtype.numpy is not None and dtype.numpy.isbuiltin != 2:
        return converted(items, dtype, "constant")
    return np.reshape([exact_number(item, dtype, "constant") for item in items.flat], items.shape)


def require_fit(constant: Spec | None, shape: Shape) -> None:
    if constant is not None and not broadcasts_to(constant.shape, shape):
        raise ValueError(
            f"constant has shape {constant.shape}, which does not broadcast to the result's "
            f"shape {shape}"
        )
