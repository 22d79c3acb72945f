"""Checks of numeric arguments."""

import numbers
import operator
from typing import Any

import numpy as np


def as_integer(value: Any, name: str) -> int:
    if not isinstance(value, bool | np.bool_):
        try:
            return operator.index(value)
        except TypeError:
            pass
    raise TypeError(f"{name} must be of integral type, not {value!r}")


def as_real(value: Any, name: str) -> float:
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    if not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a real number, not {value!r}")
    return float(value)


def as_sequence(value: Any) -> list[Any] | None:
    """Return the items of a sequence or an array, or None for a single value."""
    if getattr(value, "requires_grad", False):
        raise NotImplementedError("an option requires a gradient, which only arrays can have")
    if hasattr(value, "tolist"):
        value = value.tolist()
    return list(value) if isinstance(value, list | tuple | range) else None


def as_integers(value: Any, name: str) -> tuple[int, ...]:
    """Accept one integer, or a sequence of them."""
    items = as_sequence(value)
    return tuple([as_integer(item, name) for item in ([value] if items is None else items)])


def as_shape(value: Any, name: str) -> tuple[int, ...]:
    shape = as_integers(value, name)
    if any(extent < 0 for extent in shape):
        raise ValueError(f"{name} has a negative extent: {shape}")
    return shape


def as_axes(value: Any, rank: int, name: str) -> tuple[int, ...]:
    """Return distinct axes from 0 to rank - 1, in the given order. None stands for all."""
    if value is None:
        return tuple(range(rank))
    given = as_integers(value, name)
    for axis in given:
        if not -rank <= axis < rank:
            raise np.exceptions.AxisError(axis, rank, name)
    axes = tuple([axis % rank for axis in given])
    if len(set(axes)) < len(axes):
        raise ValueError(f"{name} has a repeated axis: {value!r}")
    return axes


def as_axis(value: Any, rank: int) -> int:
    return as_axes(as_integer(value, "axis"), rank, "axis")[0]


def as_pair_of_needs(needs: Any) -> list[Any]:
    wanted = as_sequence(needs)
    if wanted is None or len(wanted) != 2:
        raise TypeError(f"needs must be a pair of bools, not {needs!r}")
    return wanted
