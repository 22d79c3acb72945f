"""The index modes: their names, and their map in a library's standard operators."""

from collections.abc import Sequence
from typing import Literal, TypeAlias, get_args

from pyops._arguments import advice, as_sequence
from pyops._core.libraries import Array, Namespace
from pyops._core.spec import largest

IndexMode: TypeAlias = Literal[
    "constant", "edge", "replicate", "reflect", "symmetric", "wrap", "circular"
]
ComputedMode: TypeAlias = Literal["linear_ramp", "maximum", "minimum", "mean", "median", "empty"]
IndexModes: TypeAlias = IndexMode | list[IndexMode] | tuple[IndexMode, ...]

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


def as_modes(mode: object, count: int, computed: bool = False) -> list[str]:
    """Return one for each of so many axes. `computed` allows NumPy's other modes."""
    names = as_sequence(mode)
    if names is None:
        return [_mode(mode, _ALL_MODES if computed else _INDEX_MODES)] * count
    if len(names) != count:
        raise ValueError(f"mode {mode!r} has {len(names)} names for {count} axes")
    return [_mode(name, _INDEX_MODES) for name in names]


def _mode(name: object, known: Sequence[str]) -> str:
    if isinstance(name, str) and name in known:
        return _SYNONYMS.get(name, name)
    if callable(name):
        raise TypeError(f"mode must be a name, not the function {name!r}")
    if isinstance(name, (dict, set)):
        raise TypeError(f"mode is a {type(name).__name__}; expected a name, or one for each axis")
    raise ValueError(f"mode '{name}' is not supported here; {advice(name, known, _OTHERS_MODES)}")


def period_of(extent: int, mode: str) -> int:
    """The distance after which a mode's cells repeat, for a mode in which they do."""
    return largest(extent if mode == "wrap" else 2 * extent - 2 * (mode == "reflect"), 1)


def source_cells(xp: Namespace, positions: Array, extent: int, mode: str) -> Array:
    """Return the cell that a mode copies to each position; in constant mode, the nearest.

    The extent may also be an array that broadcasts to the positions.
    """
    if mode in ("constant", "edge"):
        return xp.clip(positions, 0, extent - 1)
    period = period_of(extent, mode)
    phase = xp.remainder(positions, period)
    if mode == "wrap":
        return phase
    return xp.where(phase < extent, phase, period - int(mode == "symmetric") - phase)
