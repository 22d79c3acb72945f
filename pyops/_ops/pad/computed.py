"""The modes of `pad` that compute their cells: ramps, statistics and odd reflections."""

import numbers
import struct
from typing import cast

from pyops._core.libraries import Array, Blocks, Namespace
from pyops._core.scalars import encode_scalar
from pyops._core.spec import Spec
from pyops._native.dtypes import ElementType
from pyops._native.layout import Layout
from pyops._native.records import MODES, pack
from pyops._ops.pad.sides import for_all_axes
from pyops._ops.pad.widths import Widths

INDEX_MODES = frozenset(MODES[:5])
STATISTICS = "maximum", "minimum", "mean", "median"

_WHOLE_AXIS = 2**63 - 1


class PadComputed(Widths):
    #: Each has two entries for each axis.
    end_values: tuple[complex, ...] | None = None
    stat_length: tuple[int, ...] | None = None

    name = "pad_computed"
    inputs = ("x",)

    def infer(self, x: Spec) -> Spec:
        if not x.dtype.kind:
            mode = next(mode for mode in self.modes if mode not in INDEX_MODES)
            raise TypeError(
                f"x has dtype {x.dtype}, which mode {mode!r} cannot compute in; "
                "expected bool, an integer, or a float or complex dtype of up to double precision"
            )
        shape = self.padded(x.shape)
        for k, (axis, before, after, mode) in enumerate(self.each_axis(len(shape))):
            if mode in INDEX_MODES and (before > 0 or after > 0):
                raise ValueError(f"axis {axis} has an index mode, and another axis a computed one")
            gives_nan = mode in ("mean", "median") and x.dtype.kind in ("float", "complex")
            lengths = (self.stat_length or ())[2 * k : 2 * k + 2]
            if mode in STATISTICS and 0 in lengths and not gives_nan:
                raise ValueError(f"stat_length of 0 yields no value for padding axis {axis}")
        return Spec(shape, x.dtype, x.order)

    def record(self, out: Layout, x: Layout) -> bytes:
        rank, size = len(x.shape), 16 if x.dtype.kind == "complex" else 8
        ends = [struct.pack("2d", end.real, end.imag)[:size] for end in self.end_values or ()]
        lengths = [struct.pack("q", length) for length in self.stat_length or ()]
        tables = [for_all_axes(cells, rank) if cells else None for cells in (ends, lengths)]
        return pack("pad", self.dims(x, out), x.dtype.code, None, None, None, *tables)

    def decompose(self, xp: Namespace, x: Array) -> Array:
        mode = next(mode for mode in self.modes if mode not in INDEX_MODES)
        raise NotImplementedError(
            f"pad in mode {mode!r} has no form in standard operators to export"
        )

    def chunked(self, blocks: Blocks, x: Array) -> Array:
        raise NotImplementedError("a Dask array can be padded only in the index modes")


def as_end_value(value: object, dtype: ElementType) -> complex:
    """A ramp of integers may end at a fraction, so `dtype` only checks the value."""
    encode_scalar(value, dtype.native, "end_values")
    number = complex(cast(complex, value)) if dtype.kind else 0j
    return number if dtype.kind == "complex" else number.real


def as_stat_length(value: object) -> int:
    if value is None:
        return _WHOLE_AXIS
    if not isinstance(value, numbers.Real):
        raise TypeError(f"stat_length must hold numbers or None, not {value!r}")
    if not float(value) >= 0:
        raise ValueError(f"stat_length holds {value}: an index can't contain negative values")
    return _WHOLE_AXIS if float(value) >= _WHOLE_AXIS else int(round(value))  # noqa: RUF046
