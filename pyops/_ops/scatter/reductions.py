"""What `scatter`, `segment_reduce` and `stitch` have in common."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Literal, NamedTuple, TypeAlias, cast, get_args

from pyops._arguments import as_choice
from pyops._core.casts import require_safe_cast
from pyops._core.libraries import Array, Namespace, Saved
from pyops._core.operands import Operand
from pyops._core.primitive import Primitive
from pyops._core.spec import Spec, require_number
from pyops._native.dtypes import FLOAT32, INT64, ElementType
from pyops._native.layout import Shape
from pyops._ops.windows.primitive import widened

Reduce: TypeAlias = Literal["sum", "max", "min", "mean", "last"]

#: In the order of the ``PYOPS_REDUCE_`` values.
REDUCTIONS = get_args(Reduce)

_KINDS = {"sum": "", "max": "bool int float", "min": "bool int float", "mean": "float complex"}
_OTHERS: Mapping[str, str] = {
    "add": "sum",
    "amax": "max",
    "amin": "min",
    "average": "mean",
    "none": "last",
}


def as_reduction(reduce: object, choices: Sequence[str] = REDUCTIONS) -> str:
    return as_choice(reduce, "reduce", choices, _OTHERS)


def require_castable(terms: Operand, into: Operand | None) -> None:
    """For a parser. Integers in a list take any dtype that they fit."""
    if into is not None and not (terms.is_listed and terms.dtype.kind == "int"):
        require_safe_cast(terms.name, terms.dtype, into.dtype)


class Ways(NamedTuple):
    """How a call's terms reach the cells of its result, for any arrays of those shapes."""

    pick: Callable[[Array], Array]  # each term's cell; 0 for one that reaches none
    put: Callable[[Array, str], Array]  # a new result, by this reduction
    numbers: Callable[[], Array]  # from 1, rising in the order of the terms that share a cell


class Reducing(Primitive):
    """Its first input holds the terms. One named `into` holds the values to start from."""

    reduce: str

    @property
    def linear_in(self) -> tuple[str, ...]:  # type: ignore[override]
        return () if self.reduce in ("max", "min") else (self.inputs[0], "into")

    def result_dtype(self, terms: Spec, into: Spec | None) -> ElementType:
        dtype = (into or terms).dtype
        if self.reduce == "last":
            return dtype
        native = require_number(self.inputs[0], dtype, _KINDS[self.reduce])
        return native if into is None else dtype

    def saves(self, needed: Collection[str]) -> Collection[str]:
        return [*super().saves(needed), *["out"] * (self.reduce in ("max", "min"))]

    def pulled_back(
        self,
        xp: Namespace,
        ways: Ways,
        grad: Array,
        terms: Saved,
        into: Saved | None,
        out: Array | None,
    ) -> tuple[Array, Array]:
        """The gradients of the terms and of `into`."""
        pick, put, numbers = ways
        if self.reduce == "sum":
            return pick(grad), grad
        if self.reduce == "last":
            winners = put(own := numbers(), "last")
            return xp.where(pick(winners) == own, pick(grad), 0), xp.where(winners > 0, 0, grad)
        wide = widened(xp, grad)
        real = xp.dtype(wide).real_part
        if self.reduce == "mean":
            counts = put(xp.full(numbers().shape, 1, real), "sum")
            shares = xp.astype(wide / xp.where(counts > 0, counts, 1), xp.dtype(grad))
            return pick(shares), xp.where(counts > 0, 0, grad)

        def ties(given: Array, best: Array) -> Array:
            return xp.astype((given == best) | ((given != given) & (best != best)), real)

        result = cast(Array, out)
        of_terms = ties(xp.astype(terms.value, xp.dtype(result)), pick(result))
        of_into = xp.full((), 0, real) if into is None else ties(into.value, result)
        counts = put(of_terms, "sum") + of_into
        shares = wide / xp.where(counts > 0, counts, 1)
        return pick(shares) * of_terms, shares * of_into

    def reduced(
        self,
        xp: Namespace,
        terms: Array,
        shape: Shape,
        pick: Callable[[Array], Array],
        into: Array | None,
        weights: Array | None = None,
    ) -> Array:
        """In standard operators, the result. `pick` is that of `Ways`."""
        count, dtype = math.prod(shape), xp.dtype(terms if into is None else into)
        origins = pick(xp.arange(1, count + 1).reshape(shape))

        def flat(cells: Array, own: ElementType) -> Array:
            return xp.broadcast_to(xp.astype(cells, own), origins.shape).reshape((-1,))

        def cells_of(slots: Array) -> Array:
            return slots[1:].reshape(shape)

        wide = (
            INT64
            if dtype.kind == "bool"
            else FLOAT32
            if dtype.kind == "float" and dtype.size < 4
            else dtype
        )
        places, own = flat(origins, INT64), flat(terms, wide)
        start = xp.full((), 0, wide) if into is None else xp.astype(into, wide)
        if self.reduce in ("sum", "mean"):
            factors = flat(
                xp.full((), 1, wide.real_part) if weights is None else weights, wide.real_part
            )
            sums = cells_of(xp.sum_at(places, own if weights is None else own * factors, count + 1))
            if self.reduce == "sum":
                return sums + start
            totals = cells_of(xp.sum_at(places, factors, count + 1))
            return xp.where(totals != 0, sums / xp.where(totals != 0, totals, 1), start)
        numbers = xp.arange(1, places.shape[0] + 1)
        winners = xp.extreme_at(places, numbers, xp.full((count + 1,), 0, INT64), "max")
        found = xp.take(xp.concat([xp.full((1,), 0, wide), own], 0), winners, 0)
        if self.reduce == "last":
            return xp.where(cells_of(winners) > 0, cells_of(found), start)
        best = cells_of(xp.extreme_at(places, own, found, self.reduce))
        wins = (best > start if self.reduce == "max" else best < start) | (best != best)
        return xp.where(
            cells_of(winners) > 0, best if into is None else xp.where(wins, best, start), start
        )
