"""`segment_reduce`."""

from collections.abc import Sequence
from typing import Literal

from pyops._core.invoke import invoke
from pyops._core.libraries import Array, Namespace, Saved
from pyops._core.operands import Operand
from pyops._core.parser import Parsed, Parser
from pyops._core.primitive import SharedAxis
from pyops._core.signatures import like_values
from pyops._core.spec import Spec
from pyops._native.layout import Layout
from pyops._native.records import pack
from pyops._ops.scatter.reductions import REDUCTIONS, Reducing, as_reduction
from pyops._ops.scatter.scatter import Scatter
from pyops._ops.sequences.lengths import packed_options, sample_count
from pyops._ops.sequences.places import Places


@like_values
def segment_reduce(
    values: object,
    lengths: object = None,
    reduce: Literal["sum", "max", "min", "mean"] = "sum",
    *,
    offsets: object = None,
    check: bool = True,
    out: object = None,
    stream: object = None,
) -> object:
    """Reduce each sample of packed values to one row. An empty sample gives 0.

    Parameters
    ----------
    values : array_like
        Of shape (total, ...).
    lengths, offsets, check
        As in `unpack`.
    reduce : {"sum", "max", "min", "mean"}, optional
        As in `scatter`.
    out, stream
        As in `pack`.

    Returns
    -------
    array
        Of shape (B, ...), and of the dtype and the kind of `values`.

    Examples
    --------
    >>> pyops.segment_reduce(np.array([1.0, 2.0, 6.0]), [2, 0, 1], "mean")
    array([1.5, 0. , 6. ])
    """
    if (lengths is None) == (offsets is None):
        raise TypeError("segment_reduce takes either lengths or offsets")
    return invoke(_segment_reduce, (values, lengths, offsets), (reduce, check), out, stream)


@Parser
def _segment_reduce(
    values: Operand, lengths: Operand | None, offsets: Operand | None, reduce: object, check: object
) -> Parsed:
    given = lengths or offsets
    primitive = SegmentReduce(as_reduction(reduce, REDUCTIONS[:-1]), lengths is None, bool(check))
    return primitive, (values, given and given.as_integers())


class SegmentReduce(Reducing):
    """Its rules are those of a scatter by each cell's sample."""

    has_offsets: bool
    check: bool

    name = "segment_reduce"
    inputs = ("values", "lengths")
    portable = ("lengths", "offsets")

    @property
    def checks_values(self) -> bool:
        return self.check

    def infer(self, values: Spec, lengths: Spec) -> Spec:
        count = sample_count(values, lengths, self.has_offsets)
        return Spec((count, *values.shape[1:]), self.result_dtype(values, None))

    def record(self, out: Layout, values: Layout, lengths: Layout) -> bytes:
        options = packed_options("after", self.check, has_offsets=self.has_offsets)
        return pack("segment_reduce", values, lengths, out, options, REDUCTIONS.index(self.reduce))

    def shared_axes(
        self, results: Sequence[Spec | None], values: Spec, lengths: Spec
    ) -> Sequence[SharedAxis]:
        return [(k, k, None) for k, extent in enumerate(values.shape) if k > 0 and extent > 1]

    def as_scatter(self, rank: int, lengths: Array) -> Scatter:
        return Scatter(-rank, "fill", None, self.reduce, lengths.shape[-1] - int(self.has_offsets))

    def samples(self, total: int, check: bool) -> Places:
        return Places("samples", total, self.has_offsets, self.check and check)

    def vjp(
        self, xp: Namespace, grad: Array, values: Saved, lengths: Saved, out: Array | None = None
    ) -> Sequence[Array | None]:
        index = xp.bind(self.samples(values.shape[0], xp.drops_unused), lengths.value)
        ways = self.as_scatter(grad.ndim, lengths.value).ways(
            xp, index, values.shape, grad.shape[0]
        )
        return self.pulled_back(xp, ways, grad, values, None, out)[0], None

    def batched(self, xp: Namespace, values: Array, lengths: Array) -> Array:
        index = self.samples(values.shape[1], True).batched(xp, lengths)
        return self.as_scatter(values.ndim - 1, lengths).batched(xp, values, index, None)

    def decompose(self, xp: Namespace, values: Array, lengths: Array) -> Array:
        index = self.samples(values.shape[0], False).decompose(xp, lengths)
        return self.as_scatter(values.ndim, lengths).decompose(xp, values, index, None)
