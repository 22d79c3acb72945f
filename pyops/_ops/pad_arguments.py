"""The forms that pad widths and modes may take."""

from typing import Any, NamedTuple

from pyops._native import dim_info
from pyops._ops.arguments import as_axes, as_integer, as_sequence

_MODES = {
    "constant": dim_info.CONSTANT,
    "edge": dim_info.EDGE,
    "replicate": dim_info.EDGE,
    "reflect": dim_info.REFLECT,
    "symmetric": dim_info.SYMMETRIC,
    "wrap": dim_info.WRAP,
    "circular": dim_info.WRAP,
}


class AxisPad(NamedTuple):
    before: int = 0
    after: int = 0
    mode: int = dim_info.CONSTANT


def parse_pads(rank: int, pad_width: Any, mode: Any, axes: Any) -> list[AxisPad]:
    """Return what to do on each axis of an array."""
    chosen = as_axes(axes, rank, "axes")
    if isinstance(pad_width, dict):
        widths = _widths_from_dict(pad_width, rank, chosen)
    else:
        widths = _widths(pad_width, len(chosen))
    pads = [AxisPad()] * rank
    for axis, width, code in zip(chosen, widths, _modes(mode, len(chosen)), strict=True):
        pads[axis] = AxisPad(*width, code)
    return pads


def uses_constant(mode: Any) -> bool:
    return "constant" in (as_sequence(mode) or [mode])


def padded_shape(shape: tuple[int, ...], pads: list[AxisPad]) -> tuple[int, ...]:
    lengths = tuple([n + pad.before + pad.after for n, pad in zip(shape, pads, strict=True)])
    for axis, length in enumerate(lengths):
        if length < 0:
            raise ValueError(
                f"pad_width {pads[axis][:2]} gives axis {axis} of length {shape[axis]} "
                "a negative length"
            )
    return lengths


def _pair(value: Any, pad_width: Any) -> tuple[int, int]:
    items = as_sequence(value)
    if items is None:
        items = [value]
    if len(items) not in (1, 2) or any(as_sequence(item) is not None for item in items):
        raise ValueError(f"pad_width {pad_width!r} holds {value!r}; expected (before, after)")
    pair = as_integer(items[0], "pad_width"), as_integer(items[-1], "pad_width")
    if max(map(abs, pair)) >= 2**63:
        raise ValueError(f"pad_width {pair} is too large")
    return pair


def _widths(pad_width: Any, count: int) -> list[tuple[int, int]]:
    rows = as_sequence(pad_width)
    if rows is None or (rows and all(as_sequence(row) is None for row in rows)):
        return [_pair(pad_width, pad_width)] * count
    if len(rows) not in (1, count):
        raise ValueError(f"pad_width {pad_width!r} has {len(rows)} pairs for {count} axes")
    if any(as_sequence(row) is None for row in rows):
        raise ValueError(f"pad_width {pad_width!r} mixes single widths with pairs")
    pairs = [_pair(row, pad_width) for row in rows]
    return pairs if len(pairs) == count else pairs * count


def _widths_from_dict(
    pad_width: dict[Any, Any], rank: int, chosen: tuple[int, ...]
) -> list[tuple[int, int]]:
    named = as_axes(list(pad_width), rank, "pad_width")
    if not set(named) <= set(chosen):
        raise ValueError(f"pad_width {pad_width!r} names an axis that is not in axes {chosen}")
    values = dict(zip(named, pad_width.values(), strict=True))
    return [_pair(values.get(axis, 0), pad_width) for axis in chosen]


def _mode(name: Any) -> int:
    if not isinstance(name, str):
        raise TypeError(f"mode must be a name, or one name per axis, not {name!r}")
    if name not in _MODES:
        raise ValueError(f"mode {name!r} is not supported; expected one of {', '.join(_MODES)}")
    return _MODES[name]


def _modes(mode: Any, count: int) -> list[int]:
    names = as_sequence(mode)
    if names is None:
        return [_mode(mode)] * count
    if len(names) != count:
        raise ValueError(f"mode {mode!r} has {len(names)} names for {count} axes")
    return [_mode(name) for name in names]
