"""The values that a pad takes for each axis and side, such as `constant_values`."""

from collections.abc import Sequence
from typing import cast

from pyops._arguments import as_items
from pyops._core.operands import Operand, Static
from pyops._core.scalars import encode_scalar, exact_number
from pyops._native.dtypes import ElementType
from pyops._ops.constants import constant_input
from pyops._ops.pad.arguments import as_pairs


def per_side(value: object, name: str, rank: int, axes: Sequence[int]) -> list[object]:
    """Return two entries for each axis from the first of `axes`. Others get any valid ones."""
    pairs = dict(zip(axes, as_pairs(value, len(axes), name), strict=True))
    last_axes = range(min(axes, default=rank), rank)
    return [entry for axis in last_axes for entry in pairs.get(axis, pairs[axes[0]])]


def for_all_axes(cells: Sequence[bytes], rank: int) -> bytes:
    """Pack what `per_side` gave, as the library takes it."""
    return cells[0] * (2 * rank - len(cells)) + b"".join(cells)


def constant_inputs(
    constant: Operand | Static | None,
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
