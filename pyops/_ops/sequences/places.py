"""`sequence_positions`, and the other integers that say where a ragged batch's cells lie."""

from collections.abc import Sequence
from typing import SupportsIndex, cast

from pyops._arguments import holds
from pyops._core.invoke import invoke
from pyops._core.libraries import Array, Binder, Namespace, Saved
from pyops._core.operands import Operand
from pyops._core.parser import Parsed, Parser
from pyops._core.primitive import Primitive
from pyops._core.signatures import like_integers
from pyops._core.spec import Spec, require_number
from pyops._native.dtypes import BOOL, INT32, INT64
from pyops._native.layout import Layout
from pyops._native.records import pack
from pyops._ops.sequences.lengths import as_extent, extent_from, sample_bounds, samples_of

#: In the order of `PlacesLayout::What` in C++.
_PLACES = "offsets", "positions", "samples"


@like_integers
def sequence_positions(
    lengths: object,
    total: SupportsIndex | None = None,
    *,
    check: bool = True,
    out: object = None,
    stream: object = None,
) -> object:
    """Return each packed cell's place in its sample: the position ids of packed tokens.

    Parameters
    ----------
    lengths : array_like
        B integers.
    total, check, out, stream
        As in `pack`. A larger `total` leaves zeros.

    Returns
    -------
    array
        int64 of shape (total,), of the kind of `lengths`.

    Examples
    --------
    >>> pyops.sequence_positions([3, 0, 2])
    array([0, 1, 2, 0, 1])
    """
    if total is None:
        total = extent_from(lengths, "lengths", "total", stream, lambda xp, n: xp.sum(n, [0]))
    return invoke(_sequence_positions, (lengths,), (total, check), out, stream)


@Parser
def _sequence_positions(lengths: Operand, total: object, check: object) -> Parsed:
    return Places("positions", as_extent(total, "total"), False, bool(check)), (
        lengths.as_integers(),
    )


class Places(Primitive):
    """Each packed cell's position or sample: 0 or B, for one that no sample holds."""

    what: str
    total: int
    has_offsets: bool
    check: bool

    name = "sequence_places"
    inputs = ("lengths",)
    differentiable = 0

    @property
    def checks_values(self) -> bool:
        return self.check

    def infer(self, lengths: Spec) -> Spec:
        require_number("lengths", lengths.dtype, "int")
        if len(lengths.shape) != 1:
            raise ValueError(f"lengths has shape {lengths.shape}; expected (B,)")
        return Spec((self.total,), INT64)

    def record(self, out: Layout, lengths: Layout) -> bytes:
        fields = _PLACES.index(self.what), self.has_offsets, not self.check
        return pack("sequence_places", lengths, out, *fields, None)

    def decompose(self, xp: Namespace, lengths: Array) -> Array:
        return self.batched(xp, lengths[None])[0]

    def batched(self, xp: Namespace, lengths: Array) -> Array:
        calls, count = lengths.shape[0], lengths.shape[1] - int(self.has_offsets)
        if holds(count == 0):
            return xp.full((calls, self.total), 0, INT64)
        starts, ends = sample_bounds(xp, lengths, self.has_offsets, self.total, self.total)
        cells = xp.broadcast_to(xp.arange(0, self.total), (calls, self.total))
        samples = samples_of(xp, starts, cells)
        start, end = [xp.take_along_axis(each, samples, 1) for each in (starts, ends)]
        found, none = (samples, count) if self.what == "samples" else (cells - start, 0)
        return xp.where((cells >= start) & (cells < end), found, none)


class Offsets(Primitive):
    """Where the samples start and end in `packed`, from their lengths or their mask."""

    check: bool

    name = "sequence_offsets"
    inputs = ("lengths", "packed")
    portable = ("lengths",)
    differentiable = 0

    @property
    def checks_values(self) -> bool:
        return self.check

    def infer(self, lengths: Spec, packed: Spec) -> Spec:
        return Spec((lengths.shape[0] + 1,), INT32)

    def record(self, out: Layout, lengths: Layout, packed: Layout) -> bytes:
        return pack(
            "sequence_places", lengths, out, _PLACES.index("offsets"), False, not self.check, packed
        )

    def batched(self, xp: Namespace, lengths: Array, packed: Array) -> Array:
        lengths = xp.sum(lengths != 0, [2]) if lengths.ndim == 3 else lengths
        ends = sample_bounds(xp, lengths, False, packed.shape[1], packed.shape[1])[1]
        return xp.astype(
            xp.concat([xp.full((ends.shape[0], 1), 0, xp.dtype(ends)), ends], 1), INT32
        )

    def decompose(self, xp: Namespace, lengths: Array, packed: Array) -> Array:
        return self.batched(xp, lengths[None], packed[None])[0]

    def masked(
        self, xp: Binder, inputs: Sequence[Saved | None], masks: Sequence[Array | None]
    ) -> Array:
        return xp.full((cast(Saved, inputs[0]).shape[0] + 1,), False, BOOL)
