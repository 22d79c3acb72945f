"""`sequence_mask`."""

from collections.abc import Sequence
from typing import SupportsIndex

from pyops._core.invoke import invoke
from pyops._core.libraries import Array, Namespace
from pyops._core.operands import Operand
from pyops._core.parser import Parsed, Parser
from pyops._core.primitive import Primitive, SharedAxis
from pyops._core.signatures import like_lengths
from pyops._core.spec import Spec, require_number
from pyops._native.dtypes import BOOL
from pyops._native.layout import Layout
from pyops._native.records import pack
from pyops._ops.sequences.lengths import (
    PaddedSide,
    as_extent,
    as_padded_side,
    extent_from,
    packed_options,
)
from pyops._ops.standard import clamped


@like_lengths
def sequence_mask(
    lengths: object,
    length: SupportsIndex | None = None,
    *,
    side: PaddedSide = "after",
    out: object = None,
    stream: object = None,
) -> object:
    """Return the mask of a padded batch, which is true on its real cells.

    Parameters
    ----------
    lengths : array_like
        Integers, of any shape. A negative one is a `ValueError`; but with `length` given, a GPU is
        not waited for, and there it counts as 0.
    length : int, optional
        The length of each row; by default the largest of `lengths`. A longer sample fills its row.
    side : {"after", "before"}, optional
        Where the padding is.
    out, stream
        As in `pack`.

    Returns
    -------
    array
        Booleans, of the shape of `lengths` and one more axis, and of its kind.

    Examples
    --------
    >>> pyops.sequence_mask([1, 0, 3])
    array([[ True, False, False],
           [False, False, False],
           [ True,  True,  True]])
    """
    found = None
    if length is None:
        found = extent_from(lengths, "lengths", "length", stream, lambda xp, n: xp.max(n))
    return invoke(_sequence_mask, (lengths,), (length, side, found), out, stream)


@Parser
def _sequence_mask(lengths: Operand, length: object, side: object, found: int) -> Parsed:
    extent = found if length is None else as_extent(length, "length")
    return SequenceMask(extent, as_padded_side(side), length is None), (lengths.as_integers(),)


class SequenceMask(Primitive):
    length: int
    side: str
    waits: bool  # to check lengths that are on a GPU

    name = "sequence_mask"
    inputs = ("lengths",)
    differentiable = 0

    @property
    def checks_values(self) -> bool:
        return self.waits

    def shared_axes(self, results: Sequence[Spec | None], lengths: Spec) -> Sequence[SharedAxis]:
        return [(k, k) for k, extent in enumerate(lengths.shape) if extent > 1]

    def infer(self, lengths: Spec) -> Spec:
        require_number("lengths", lengths.dtype, "int")
        return Spec((*lengths.shape, self.length), BOOL)

    def record(self, out: Layout, lengths: Layout) -> bytes:
        return pack("sequence_mask", lengths, out, packed_options(self.side, self.waits))

    def batched(self, xp: Namespace, lengths: Array) -> Array:
        return xp.bind(self, lengths)

    def decompose(self, xp: Namespace, lengths: Array) -> Array:
        times, kept = xp.arange(0, self.length), clamped(xp, lengths, self.length)[..., None]
        return times < kept if self.side == "after" else times >= self.length - kept
