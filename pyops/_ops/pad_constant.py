"""The `constant` and the `constant_values` of the pad family."""

import numbers
from collections.abc import Iterator, Sequence
from typing import cast

import numpy as np

from pyops._arguments import as_items
from pyops._core.operands import Literal, Operand
from pyops._core.options import plain
from pyops._core.scalars import converted, encode_scalar, exact_number
from pyops._core.spec import Spec, broadcasts_to
from pyops._native.dtypes import ElementType
from pyops._native.layout import Shape
from pyops._ops.pad_arguments import as_pairs


def as_constant(constant: object, mode: object) -> object:
    """For a public function. A list is converted item by item, and an unused value has to be 0."""
    if not isinstance(constant, (list, tuple)):
        if type(mode) is str and mode == "constant":
            return constant
        if isinstance(mode, Iterator) or "constant" in as_items(plain(mode, "mode")):
            return constant
    return Literal(plain(constant, "constant"))


def constant_input(
    constant: Operand | Literal | None, mode: object, dtype: ElementType
) -> Operand | None:
    """For a stage, from what `as_constant` returned."""
    if constant is None:
        # As in NumPy, the zero of a string is "0".
        is_text = not dtype.kind and dtype.numpy and (dtype.numpy.kind in "SU" or dtype.numpy.names)
        return Operand.fixed("constant", 0) if is_text else None
    is_used = "constant" in as_items(mode)
    if isinstance(constant, Operand) and is_used:
        return constant
    value = constant.value if isinstance(constant, Literal) else []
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


def per_side(value: object, name: str, rank: int, axes: Sequence[int]) -> list[object]:
    """Return two entries for each axis from the first of `axes`. Others get any valid ones."""
    pairs = dict(zip(axes, as_pairs(value, len(axes), name), strict=True))
    last_axes = range(min(axes, default=rank), rank)
    return [entry for axis in last_axes for entry in pairs.get(axis, pairs[axes[0]])]


def for_all_axes(cells: Sequence[bytes], rank: int) -> bytes:
    """Pack what `per_side` gave, as the library takes it."""
    return cells[0] * (2 * rank - len(cells)) + b"".join(cells)


def constant_inputs(
    constant: Operand | Literal | None,
    constant_values: object,
    mode: object,
    x: Operand,
    axes: Sequence[int],
) -> tuple[Operand | None, tuple[complex, ...] | None]:
    """Return a Primitive's input `constant`, and its field `side_values`."""
    name, dtype = "constant_values", x.dtype
    if constant_values is ...:
        return constant_input(constant, mode, dtype), None
    if "constant" not in as_items(mode):
        raise ValueError(f"unsupported keyword arguments for mode {mode!r}: {name}")
    if constant is not None:
        raise TypeError("constant and constant_values cannot both be given")
    values = per_side(constant_values, name, len(x.shape), axes)
    if len({encode_scalar(value, dtype, name) for value in values}) < 2:
        return Operand.fixed(name, values[0]) if values else None, None
    if dtype.kind:
        return None, tuple([exact_number(value, dtype, name) for value in values])
    return None, cast(tuple[complex, ...], tuple(values))  # no tracer has such a dtype


def side_table(values: Sequence[object] | None, rank: int, dtype: ElementType) -> bytes | None:
    if not values:
        return None
    return for_all_axes([encode_scalar(each, dtype, "constant_values") for each in values], rank)
