"""The gradient of any operator that only moves cells, in a library's standard operators."""

import math
from collections.abc import Callable

from pyops._core.libraries import Array, Namespace
from pyops._native.dtypes import FLOAT32
from pyops._native.layout import Shape


def moved_back(xp: Namespace, grad: Array, shape: Shape, move: Callable[[Array], Array]) -> Array:
    """`move` is the operator, for an input of this shape. It has to fill with zeros."""
    count, dtype = math.prod(shape), xp.dtype(grad)
    origins = move(xp.arange(1, count + 1).reshape(shape)).reshape((-1,))
    terms = xp.astype(grad, FLOAT32 if dtype.size < 4 else dtype).reshape((-1,))
    return xp.sum_at(origins, terms, count + 1)[1:].reshape(shape)
