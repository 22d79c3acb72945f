"""The forms that pad widths, modes and target shapes may take.

Some messages hold the phrases of NumPy's own, for programs that match those.
"""

from typing import Any, NamedTuple

import numpy as np

from pyops._native import dim_info
from pyops._ops.arguments import as_axes, as_integer, as_sequence

_INDEX_MODES = {
    "constant": dim_info.CONSTANT,
    "edge": dim_info.EDGE,
    "replicate": dim_info.EDGE,
    "reflect": dim_info.REFLECT,
    "symmetric": dim_info.SYMMETRIC,
    "wrap": dim_info.WRAP,
    "circular": dim_info.WRAP,
}
_ALL_MODES = _INDEX_MODES | {
    "linear_ramp": dim_info.LINEAR_RAMP,
    "maximum": dim_info.MAXIMUM,
    "minimum": dim_info.MINIMUM,
    "mean": dim_info.MEAN,
    "median": dim_info.MEDIAN,
    "empty": dim_info.CONSTANT,  # zeros cost no more, and show nobody's old data
}

# How many halves of an axis's new cells go before it.
_SIDES = {"after": 0, "center": 1, "before": 2}


class AxisPad(NamedTuple):
    before: int = 0
    after: int = 0
    mode: int = dim_info.CONSTANT


def parse_pads(
    rank: int, pad_width: Any, mode: Any, axes: Any, computed: bool = False
) -> list[AxisPad]:
    """Return what to do on each axis of an array. `computed` allows NumPy's other modes."""
    chosen = as_axes(axes, rank, "axes")
    widths = _widths(pad_width, rank, chosen)
    pads = [AxisPad()] * rank
    for axis, width, code in zip(
        chosen, widths, parse_modes(mode, len(chosen), computed), strict=True
    ):
        pads[axis] = AxisPad(*width, code)
    return pads


def parse_modes(mode: Any, count: int, computed: bool = False) -> list[int]:
    names = as_sequence(mode)
    if names is None:
        return [_mode(mode, _ALL_MODES if computed else _INDEX_MODES)] * count
    if len(names) != count:
        raise ValueError(f"mode {mode!r} has {len(names)} names for {count} axes")
    return [_mode(name, _INDEX_MODES) for name in names]


def mode_names(mode: Any) -> list[Any]:
    return as_sequence(mode) or [mode]


def padded_shape(shape: tuple[int, ...], pads: list[AxisPad], sign: int = 1) -> tuple[int, ...]:
    """With `sign` -1, the shape from which the pads lead to this one."""
    lengths = [n + sign * (pad.before + pad.after) for n, pad in zip(shape, pads, strict=True)]
    for axis, length in enumerate(lengths):
        if length < 0:
            verb = "gives" if sign > 0 else "leaves"
            raise ValueError(
                f"pad_width {pads[axis][:2]} {verb} axis {axis} of length {shape[axis]} "
                "a negative length"
            )
    return tuple(lengths)


def as_pairs(value: Any, count: int, name: str) -> list[tuple[Any, Any]]:
    """Accept one value, one ``(before, after)`` pair, or a value or a pair for each axis."""
    rows = as_sequence(value)
    if rows is None or (rows and all(as_sequence(row) is None for row in rows)):
        return [_pair(value, value, name)] * count
    if any(as_sequence(row) is None for row in rows):
        raise ValueError(f"{name} {value!r} mixes single values with pairs")
    pairs = [_pair(row, value, name) for row in rows]
    if len(pairs) not in (1, count):
        raise _misshapen(name, value, f"has {len(pairs)} pairs for {count} axes")
    return pairs if len(pairs) == count else pairs * count


def per_axis(value: Any, count: int, name: str) -> list[Any]:
    """Accept one value, or one for each axis."""
    items = as_sequence(value)
    if items is not None and len(items) != count:
        raise ValueError(f"{name} {value!r} has {len(items)} values for {count} axes")
    return [value] * count if items is None else items


def parse_targets(shape: Any, count: int) -> list[int | None]:
    targets = [n if n is None else as_integer(n, "shape") for n in per_axis(shape, count, "shape")]
    if any(n is not None and n < 0 for n in targets):
        raise ValueError(f"shape has a negative extent: {shape!r}")
    return targets


def parse_sides(side: Any, count: int) -> list[int]:
    """Return what `cells_before` takes."""
    names = per_axis(side, count, "side")
    for name in names:
        if not isinstance(name, str) or name not in _SIDES:
            raise ValueError(f"side is {name!r}; expected one of {', '.join(_SIDES)}")
    return [_SIDES[name] for name in names]


def cells_before(added: Any, halves: Any) -> Any:
    """Split the cells to add or, if negative, to trim. An odd one goes after. Takes arrays too."""
    return (added * halves + (added < 0)) // 2


def _misshapen(name: str, value: Any, fault: str) -> ValueError:
    return ValueError(f"{name} {value!r} {fault}: operands could not be broadcast together")


def _pair(row: Any, whole: Any, name: str) -> tuple[Any, Any]:
    items = as_sequence(row)
    if items is None:
        return row, row
    if any(as_sequence(item) is not None for item in items):
        raise ValueError(
            f"{name} {whole!r} holds {row!r}; expected (before, after): "
            "input operand has more dimensions than allowed by the axis remapping"
        )
    if len(items) not in (1, 2):
        raise _misshapen(name, whole, f"holds {row!r}, not (before, after)")
    return items[0], items[-1]


def _widths(pad_width: Any, rank: int, chosen: tuple[int, ...]) -> list[tuple[int, int]]:
    if isinstance(pad_width, np.ndarray) and pad_width.dtype.kind not in "iu":
        raise TypeError(f"`pad_width` must be of integral type, not {pad_width.dtype}")
    if isinstance(pad_width, dict):
        named = as_axes(list(pad_width), rank, "pad_width")
        if not set(named) <= set(chosen):
            raise ValueError(f"pad_width {pad_width!r} names an axis that is not in axes {chosen}")
        values = dict(zip(named, pad_width.values(), strict=True))
        pairs = [_pair(values.get(axis, 0), pad_width, "pad_width") for axis in chosen]
    else:
        pairs = as_pairs(pad_width, len(chosen), "pad_width")
    widths = [(as_integer(a, "`pad_width`"), as_integer(b, "`pad_width`")) for a, b in pairs]
    for pair in widths:
        if max(map(abs, pair)) >= 2**63:
            raise ValueError(f"pad_width {pair} is too large")
    return widths


def _mode(name: Any, known: dict[str, int]) -> int:
    if callable(name):
        raise TypeError(f"mode must be a name, not the function {name!r}")
    if not isinstance(name, str) or name not in known:
        raise ValueError(f"mode '{name}' is not supported here; expected one of {', '.join(known)}")
    return known[name]
