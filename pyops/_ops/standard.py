"""Steps in a library's standard operators that several Primitives' rules take."""

import math
from collections.abc import Callable
from typing import cast

from pyops._core.libraries import Array, Namespace, Term
from pyops._native.dtypes import FLOAT32, INT64
from pyops._native.layout import Shape


def moved_back(xp: Namespace, grad: Array, shape: Shape, move: Callable[[Array], Array]) -> Array:
    """The gradient of `move`, an operator on this shape that moves cells and fills with zeros."""
    count, dtype = math.prod(shape), xp.dtype(grad)
    origins = move(xp.arange(1, count + 1).reshape(shape)).reshape((-1,))
    terms = xp.astype(grad, FLOAT32 if dtype.size < 4 else dtype).reshape((-1,))
    return xp.sum_at(origins, terms, count + 1)[1:].reshape(shape)


def saturated(xp: Namespace, values: Array) -> Array:
    """As int64, where unsigned ones that are too large for it stay large."""
    wide = xp.astype(values, INT64)
    return xp.where(wide < 0, 2**62, wide) if xp.dtype(values).name == "uint64" else wide


def modulo(xp: Namespace, values: Array, period: int) -> Array:
    wide = xp.astype(values, INT64)
    if xp.dtype(values).name != "uint64":
        return xp.remainder(wide, period)
    # Those that have wrapped are short of 2**64.
    missing = xp.remainder(xp.where(wide < 0, 2**62, 0), period) * 4
    return xp.remainder(xp.remainder(wide, period) + missing, period)


def clamped(xp: Namespace, values: Array, limit: int) -> Array:
    return xp.clip(saturated(xp, values), 0, limit)


def over_features(values: Array, rank: int) -> Array:
    """Add last axes of length 1."""
    return values[(..., *[None] * (rank - values.ndim))]


def merged(xp: Namespace, term: Term | None, count: int, rows: int, rank: int) -> Term | None:
    """Join a mapped first axis with the batch axis, for a value that broadcasts to `rank` axes."""
    if not hasattr(term, "ndim"):
        return term
    cells = cast(Array, term)
    cells = cells[(slice(None), *[None] * (rank + 1 - cells.ndim))]
    if cells.shape[0] == cells.shape[1] == 1:
        return cells[0]
    rest = cells.shape[2:]
    return xp.broadcast_to(cells, (count, rows, *rest)).reshape((count * rows, *rest))
