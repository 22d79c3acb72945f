"""The forms that pad widths may take.

Some messages hold the phrases of NumPy's own, for programs that match those.
"""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

from pyops._arguments import Integers, as_axes, as_count, as_items, as_sequence, as_worked_axes
from pyops._arrays.kind import HostArray
from pyops._ops.modes import as_modes

PadWidth: TypeAlias = Integers | Sequence[Integers] | Mapping[int, Integers] | HostArray

#: For some last axes of an array: the cells before, the cells after, and the modes.
Pads: TypeAlias = tuple[tuple[int, ...], tuple[int, ...], tuple[str, ...]]


def as_pads(
    rank: int, pad_width: object, mode: object, axes: object, computed: bool = False
) -> Pads:
    chosen = as_worked_axes(axes, rank)
    widths = _widths(pad_width, rank, chosen)
    return on_last_axes(rank, chosen, widths, as_modes(mode, len(chosen), computed))


def on_last_axes(
    rank: int, axes: Sequence[int], widths: Sequence[tuple[int, int]], modes: Sequence[str]
) -> Pads:
    count = rank - min(axes, default=rank)
    before, after, names = [0] * count, [0] * count, ["constant"] * count
    for axis, pair, mode in zip(axes, widths, modes, strict=True):
        before[axis - rank], after[axis - rank] = pair
        names[axis - rank] = mode
    return tuple(before), tuple(after), tuple(names)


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
