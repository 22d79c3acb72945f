"""The forms that pad widths, modes and target shapes may take.

Some messages hold the phrases of NumPy's own, for programs that match those.
"""

from collections.abc import Mapping, Sequence
from typing import Literal, SupportsIndex, TypeAlias, get_args

from pyops._arguments import (
    Integers,
    advice,
    as_axes,
    as_choice,
    as_count,
    as_items,
    as_sequence,
    per_axis,
)
from pyops._arrays.kind import HostArray

IndexMode: TypeAlias = Literal[
    "constant", "edge", "replicate", "reflect", "symmetric", "wrap", "circular"
]
ComputedMode: TypeAlias = Literal["linear_ramp", "maximum", "minimum", "mean", "median", "empty"]
IndexModes: TypeAlias = IndexMode | list[IndexMode] | tuple[IndexMode, ...]
Side: TypeAlias = Literal["after", "center", "before"]
Sides: TypeAlias = Side | list[Side] | tuple[Side, ...]
PadWidth: TypeAlias = Integers | Sequence[Integers] | Mapping[int, Integers] | HostArray
Targets: TypeAlias = SupportsIndex | Sequence[SupportsIndex | None] | None

#: For some last axes of an array: the cells before, the cells after, and the modes.
Pads: TypeAlias = tuple[tuple[int, ...], tuple[int, ...], tuple[str, ...]]

_INDEX_MODES = get_args(IndexMode)
_ALL_MODES = _INDEX_MODES + get_args(ComputedMode)

# Zeros cost no more than nothing does, and show nobody's old data.
_SYNONYMS = {"replicate": "edge", "circular": "wrap", "empty": "constant"}

_OTHERS_MODES = {
    **dict.fromkeys(["zeros", "zero", "fill", "grid-constant"], "constant"),
    **dict.fromkeys(["nearest", "border", "clamp", "replication"], "edge"),
    **dict.fromkeys(["mirror", "reflection", "reflect_101", "reflect101"], "reflect"),
    **dict.fromkeys(["periodic", "cyclic", "grid-wrap"], "wrap"),
    **{"max": "maximum", "min": "minimum", "grid-mirror": "symmetric"},
}
_OTHERS_SIDES = {
    **dict.fromkeys(["right", "post", "end", "bottom"], "after"),
    **dict.fromkeys(["left", "pre", "start", "top"], "before"),
    **dict.fromkeys(["centre", "both", "middle"], "center"),
}


def as_modes(mode: object, count: int, computed: bool = False) -> list[str]:
    """Return one for each of so many axes. `computed` allows NumPy's other modes."""
    names = as_sequence(mode)
    if names is None:
        return [_mode(mode, _ALL_MODES if computed else _INDEX_MODES)] * count
    if len(names) != count:
        raise ValueError(f"mode {mode!r} has {len(names)} names for {count} axes")
    return [_mode(name, _INDEX_MODES) for name in names]


def as_side(side: object, choices: Sequence[str] = get_args(Side)) -> str:
    return as_choice(side, "side", choices, _OTHERS_SIDES)


def as_pads(
    rank: int, pad_width: object, mode: object, axes: object, computed: bool = False
) -> Pads:
    chosen = as_padded_axes(axes, rank)
    widths = _widths(pad_width, rank, chosen)
    return on_last_axes(rank, chosen, widths, as_modes(mode, len(chosen), computed))


def as_padded_axes(axes: object, rank: int) -> tuple[int, ...]:
    """A set of one axis has no order to get wrong."""
    return as_axes(tuple(axes) if type(axes) is set and len(axes) < 2 else axes, rank, "axes")


def on_last_axes(
    rank: int, axes: Sequence[int], widths: Sequence[tuple[int, int]], modes: Sequence[str]
) -> Pads:
    count = rank - min(axes, default=rank)
    before, after, names = [0] * count, [0] * count, ["constant"] * count
    for axis, pair, mode in zip(axes, widths, modes, strict=True):
        before[axis - rank], after[axis - rank] = pair
        names[axis - rank] = mode
    return tuple(before), tuple(after), tuple(names)


def as_lengths(own: Sequence[int], shape: object, multiple_of: object) -> list[int]:
    """Return the length that `pad_to` gives to each axis whose own is listed."""
    lengths = []
    targets = per_axis(shape, len(own), "shape")
    multiples = per_axis(multiple_of, len(own), "multiple_of")
    for extent, target, multiple in zip(own, targets, multiples, strict=True):
        length = extent if target is None else as_count(target, "shape")
        if length < 0:
            raise ValueError(f"shape has a negative extent: {shape!r}")
        if type(length) is int and length >= 2**63:
            raise ValueError(f"shape {shape!r} is too large")
        if (step := as_count(multiple, "multiple_of")) < 1:
            raise ValueError(f"multiple_of is {multiple_of!r}; expected at least 1")
        lengths.append(length if step == 1 else (length + step - 1) // step * step)
    return lengths


def split(added: int, side: str) -> tuple[int, int]:
    """Divide the cells to add or, if negative, to trim. An odd one goes after."""
    if side != "center":
        return (0, added) if side == "after" else (added, 0)
    before = added // 2 if added >= 0 else -(-added // 2)
    return before, added - before


def as_pairs(value: object, count: int, name: str) -> list[tuple[object, object]]:
    """Accept one value, one ``(before, after)`` pair, or a value or a pair for each axis."""
    rows = as_sequence(value)
    if rows is None:
        return [(value, value)] * count
    nested = [as_sequence(row) is not None for row in rows]
    if rows and not any(nested):
        return [_pair(value, value, name)] * count
    if not all(nested):
        raise ValueError(f"{name} {value!r} mixes single values with pairs")
    pairs = [_pair(row, value, name) for row in rows]
    if len(pairs) not in (1, count):
        raise _misshapen(name, value, f"has {len(pairs)} pairs for {count} axes")
    return pairs if len(pairs) == count else pairs * count


def _misshapen(name: str, value: object, fault: str) -> ValueError:
    return ValueError(f"{name} {value!r} {fault} (operands could not be broadcast together)")


def _pair(row: object, whole: object, name: str) -> tuple[object, object]:
    items = as_items(row)
    if any(as_sequence(item) is not None for item in items):
        raise ValueError(
            f"{name} {whole!r} holds {row!r}; expected (before, after): "
            "input operand has more dimensions than allowed by the axis remapping"
        )
    if len(items) in (1, 2):
        return items[0], items[-1]
    if row is not whole:
        raise _misshapen(name, whole, f"holds {row!r}, not (before, after)")
    fault = f"has {len(items)} values; write a (before, after) pair for each axis"
    if name == "pad_width" and len(items) % 2 == 0:
        fault += ", or call pyops.torch.pad, which takes torch's flat form"
    raise _misshapen(name, whole, fault)


def _widths(pad_width: object, rank: int, chosen: tuple[int, ...]) -> list[tuple[int, int]]:
    if isinstance(pad_width, dict):
        named = as_axes(list(pad_width), rank, "pad_width")
        if not set(named) <= set(chosen):
            raise ValueError(f"pad_width {pad_width!r} names an axis that is not in axes {chosen}")
        values = dict(zip(named, pad_width.values(), strict=True))
        pairs = [_pair(values.get(axis, 0), pad_width, "pad_width") for axis in chosen]
    else:
        pairs = as_pairs(pad_width, len(chosen), "pad_width")
    return [(_width(before), _width(after)) for before, after in pairs]


def _width(value: object) -> int:
    width = as_count(value, "`pad_width`")
    if type(width) is int and abs(width) >= 2**63:
        raise ValueError(f"pad_width {width} is too large")
    return width


def _mode(name: object, known: Sequence[str]) -> str:
    if isinstance(name, str) and name in known:
        return _SYNONYMS.get(name, name)
    if callable(name):
        raise TypeError(f"mode must be a name, not the function {name!r}")
    if isinstance(name, (dict, set)):
        raise TypeError(f"mode is a {type(name).__name__}; expected a name, or one for each axis")
    raise ValueError(f"mode '{name}' is not supported here; {advice(name, known, _OTHERS_MODES)}")
