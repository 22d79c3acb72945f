"""`scatter`."""

import numbers
from collections.abc import Sequence
from typing import SupportsIndex

from pyops._core.invoke import invoke
from pyops._core.libraries import Array, Namespace, Saved
from pyops._core.operands import Operand
from pyops._core.parser import Parsed, Parser
from pyops._core.primitive import SharedAxis, other_axes
from pyops._core.signatures import like_values
from pyops._core.spec import Spec, broadcast_shape, differ, require_number
from pyops._native.dtypes import ElementType
from pyops._native.layout import Layout, Shape
from pyops._native.records import pack
from pyops._ops.index_sample.functions import as_index_rule
from pyops._ops.index_sample.primitives import Indexed, IndexSample, Mode
from pyops._ops.scatter.reductions import (
    REDUCTIONS,
    Reduce,
    Reducing,
    Ways,
    as_reduction,
    require_castable,
)
from pyops._ops.sequences.lengths import as_extent
from pyops._ops.standard import over_features


@like_values
def scatter(
    values: object,
    index: object,
    into: object,
    axis: SupportsIndex,
    reduce: Reduce = "sum",
    *,
    mode: Mode = "raise",
    ignore_index: SupportsIndex | None = None,
    out: object = None,
    stream: object = None,
) -> object:
    """Put cells into slots along an axis, and reduce those that share one.

    It is the inverse of `index_sample`. The result has the same bits on every run, and half types
    are summed in float32.

    Parameters
    ----------
    values : array_like
        A scalar serves for every index, so 1 counts them.
    index : array_like
        Integers. With the rank of `values` they broadcast, as in `numpy.put_along_axis`. With one
        axis they move whole slices, as in torch's ``index_add``.
    into : int or array
        The extent of a new result on `axis`, or an array to start from. A cell that nothing reaches
        is 0, or keeps its value.
    axis : int
    reduce : {"sum", "max", "min", "mean", "last"}, optional
        The first three include the value of `into`. Integers wrap in a sum, and a NaN is the
        extreme. ``"mean"`` takes floats. ``"last"`` takes any dtype, in the order of `values`.
    mode, ignore_index
        As in `index_sample`. A value whose index is ignored, or outside in mode ``"fill"``, is
        dropped.
    out : array, optional
        Receives the result. It may be `into` itself. Then only the cells that are reached are
        touched, and none after an `IndexError`.
    stream : stream or int, optional
        The CUDA stream to allocate and run on, instead of the current one.

    Returns
    -------
    array
        Of the dtype of `into`, if that is an array, and else of `values`.

    Examples
    --------
    >>> pyops.scatter(np.array([[1, 2], [3, 4], [5, 6]]), [2, 0, 2], 3, 0)
    array([[3, 4],
           [0, 0],
           [6, 8]])
    >>> pyops.scatter(np.array([-3.0, -2.0]), [1, 1], np.full(3, -9.0), 0, "max")
    array([-9., -2., -9.])
    """
    if isinstance(into, tuple) and all(isinstance(n, numbers.Integral) for n in into):
        raise TypeError(
            f"into is {into!r}, which may be a shape; pass the extent on the axis, or an array"
        )
    is_array = (
        isinstance(into, (list, tuple))
        or getattr(into, "ndim", None)
        or not (isinstance(into, numbers.Number) or hasattr(into, "__index__"))
    )
    array, extent = (into, None) if is_array else (None, into)
    options = extent, axis, reduce, mode, ignore_index
    return invoke(_scatter, (values, array, index), options, out, stream)


@Parser
def _scatter(
    values: Operand,
    into: Operand | None,
    index: Operand,
    extent: object,
    axis: object,
    reduce: object,
    mode: object,
    ignore_index: object,
) -> Parsed:
    rank = len(into.shape if into else values.shape or index.shape)
    rule = as_index_rule(rank, axis, mode, ignore_index)
    values = values if into is None else values.as_integers()
    require_castable(values, into)
    slots = 0 if into is not None else as_extent(extent, "into")
    return Scatter(*rule, as_reduction(reduce), slots), (values, index.as_integers(), into)


class Scatter(Reducing, Indexed):
    extent: int  # of a new result

    name = "scatter"
    inputs = ("values", "index", "into")
    optional = ("into",)

    def spread(self, index: Shape, rank: int) -> Shape:
        """An index of one axis lies along that of the slots."""
        return (
            (*[1] * (rank + self.axis), *index, *[1] * (-1 - self.axis))
            if len(index) == 1
            else index
        )

    def with_slots(self, shape: Shape, extent: int) -> Shape:
        axis = self.axis + len(shape)
        return *shape[:axis], extent, *shape[axis + 1 :]

    def terms_shape(self, values: Shape, index: Shape, into: Shape | None) -> Shape:
        rank = len((values or index) if into is None else into)
        if len(index) not in (1, rank) or len(values) not in (0, rank):
            raise ValueError(
                f"values has shape {values} and index {index}; expected {rank} axes for both, or "
                "one for index"
            )
        shapes = {"values": values, "index": self.spread(index, rank)}
        rows = {} if into is None else {"the other axes of into": self.with_slots(into, 1)}
        shape = broadcast_shape(**shapes, **rows)
        if into is not None and differ(self.with_slots(shape, into[self.axis]), into):
            raise ValueError(
                f"values and index have the shape {shape}, which does not fit into's {into}"
            )
        return shape

    def infer(self, values: Spec, index: Spec, into: Spec | None) -> Spec:
        require_number("index", index.dtype, "int")
        shape = self.terms_shape(values.shape, index.shape, into and into.shape)
        dtype = self.result_dtype(values, into)
        if into is not None:
            return into
        order = values.order if len(values.shape) == len(shape) else None
        return Spec(self.with_slots(shape, self.extent), dtype, order)

    def read_as(self, values: Spec, index: Spec, into: Spec | None) -> Sequence[ElementType | None]:
        return into.dtype if into is not None and values.shape else None, None, None

    def record(self, out: Layout, values: Layout, index: Layout, into: Layout | None) -> bytes:
        shape = self.terms_shape(values.shape, index.shape, out.shape)
        if len(index.shape) == 1:
            index = index.with_axes([k for k in range(-len(shape), 0) if k != self.axis])
        fields = values.broadcast(shape), index.broadcast(shape), into, out
        return pack("scatter", *fields, self.options(), REDUCTIONS.index(self.reduce))

    def shared_axes(
        self, results: Sequence[Spec | None], *inputs: Spec | None
    ) -> Sequence[SharedAxis]:
        specs = [each if each and len(each.shape) > 1 else None for each in (*results, *inputs)]
        return other_axes([self.axis], specs)

    def ways(self, xp: Namespace, index: Array, terms: Shape, extent: int) -> Ways:
        spread = self.spread(index.shape, len(terms))
        picks = xp.broadcast_to(index.reshape(spread), self.with_slots(spread, terms[self.axis]))
        rule = self.axis, self.gradient_mode(xp), self.ignore_index
        places = over_features(xp.arange(1, terms[self.axis] + 1), -self.axis)
        return Ways(
            lambda cells: xp.bind(IndexSample(*rule), cells, picks, None),
            lambda cells, reduce: xp.bind(Scatter(*rule, reduce, extent), cells, picks, None),
            lambda: xp.broadcast_to(places, picks.shape),
        )

    def vjp(
        self,
        xp: Namespace,
        grad: Array,
        values: Saved,
        index: Saved,
        into: Saved | None,
        out: Array | None = None,
    ) -> Sequence[Array | None]:
        terms = self.terms_shape(values.shape, index.shape, grad.shape)
        ways = self.ways(xp, index.value, terms, grad.shape[self.axis])
        of_values, of_into = self.pulled_back(xp, ways, grad, values, into, out)
        return of_values, None, None if into is None else of_into

    def batched(self, xp: Namespace, values: Array, index: Array, into: Array | None) -> Array:
        rank = (into if into is not None else values if values.ndim > 1 else index).ndim
        picks = index.reshape((index.shape[0], *self.spread(index.shape[1:], rank - 1)))
        return xp.bind(self, over_features(values, rank), picks, into)

    def decompose(self, xp: Namespace, values: Array, index: Array, into: Array | None) -> Array:
        terms = self.terms_shape(values.shape, index.shape, None if into is None else into.shape)
        shape = self.with_slots(terms, self.extent if into is None else into.shape[self.axis])
        picks = xp.broadcast_to(index.reshape(self.spread(index.shape, len(terms))), terms)
        pick = IndexSample(self.axis, self.mode, self.ignore_index).decompose
        return self.reduced(xp, values, shape, lambda cells: pick(xp, cells, picks, None), into)
