"""Checks of the options of a call."""

import numbers
import operator
from collections.abc import Mapping, Sequence
from typing import SupportsIndex, TypeAlias, cast

import numpy as np

Integers: TypeAlias = SupportsIndex | Sequence[SupportsIndex]


def holds(condition: bool) -> bool:
    """Whether a condition on extents is known to be true.

    Under torch's tracers an extent may follow from data that they do not have. A condition on it
    then counts as false; the checks are made again when the program runs.
    """
    if type(condition) is bool or type(condition).__name__ != "SymBool":
        return bool(condition)
    from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols, statically_known_true

    return bool(statically_known_true(condition) if free_unbacked_symbols(condition) else condition)


def as_integer(value: object, name: str) -> int:
    if type(value) is int:
        return value
    if not isinstance(value, bool | np.bool_):
        try:
            return operator.index(cast(SupportsIndex, value))
        except TypeError:
            pass
    raise TypeError(f"{name} must be of integral type, not {value!r}")


def as_count(value: object, name: str) -> int:
    """Accept a number of cells. A symbolic one of torch's stays symbolic, and a bool counts."""
    # Of the options that have been made plain, only an extent under jit.trace is still a tensor.
    if type(value) is int or type(value).__name__ in ("SymInt", "Tensor"):
        return cast(int, value)
    return int(value) if type(value) is bool else as_integer(value, name)


def as_real(value: object, name: str) -> float:
    if not isinstance(value, numbers.Real) and type(value).__name__ != "SymInt":
        raise TypeError(f"{name} must be a real number, not {value!r}")
    return float(cast(float, value))


def as_sequence(value: object) -> Sequence[object] | None:
    """Return the items of a list or a tuple, or None for a single value."""
    return value if isinstance(value, (list, tuple)) else None


def as_items(value: object) -> Sequence[object]:
    """Accept one value, or a sequence of them."""
    return value if isinstance(value, (list, tuple)) else (value,)


def per_axis(value: object, count: int, name: str) -> Sequence[object]:
    """Accept one value, or one for each axis."""
    items = as_sequence(value)
    if items is not None and len(items) != count:
        raise ValueError(f"{name} {value!r} has {len(items)} values for {count} axes")
    return [value] * count if items is None else items


def as_shape(value: object, name: str) -> tuple[int, ...]:
    shape = tuple([as_count(item, name) for item in as_items(value)])
    if any(holds(extent < 0) for extent in shape):
        raise ValueError(f"{name} has a negative extent: {shape}")
    return shape


def as_axis(value: object, rank: int, name: str = "axis") -> int:
    """Return an axis from 0 to rank - 1."""
    axis = as_integer(value, name)
    if not -rank <= axis < rank:
        raise np.exceptions.AxisError(axis, rank, name)
    return axis % rank


def as_axes(value: object, rank: int, name: str) -> tuple[int, ...]:
    """Return distinct axes from 0 to rank - 1, in the given order. None stands for all."""
    if value is None:
        return tuple(range(rank))
    if isinstance(value, (set, frozenset)):
        raise TypeError(f"{name} is a set, which has no order; pass a tuple, not {value!r}")
    axes = tuple([as_axis(item, rank, name) for item in as_items(value)])
    if len(set(axes)) < len(axes):
        raise ValueError(f"{name} has a repeated axis: {value!r}")
    return axes


def as_worked_axes(axes: object, rank: int) -> tuple[int, ...]:
    """For the argument `axes`. A set of one axis has no order to get wrong."""
    return as_axes(tuple(axes) if type(axes) is set and len(axes) < 2 else axes, rank, "axes")


def as_permutation(value: object, rank: int, name: str) -> tuple[int, ...]:
    axes = as_axes(value, rank, name)
    if len(axes) != rank:
        raise ValueError(f"{name} {value!r} has {len(axes)} axes; expected each of {rank} once")
    return axes


def as_choice(value: object, name: str, choices: Sequence[str], others: Mapping[str, str]) -> str:
    """Accept one of `choices`. `others` maps the words of other libraries to ours."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} is {value!r}; {advice(value, choices, others)}")
    return value


def advice(value: object, choices: Sequence[str], others: Mapping[str, str]) -> str:
    word = str(value).lower()
    ours = others.get(word, word)
    hint = f"write {ours!r} for it; " if ours in choices else ""
    return f"{hint}expected one of {', '.join(choices)}"
