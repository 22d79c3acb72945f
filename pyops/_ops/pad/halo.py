"""`fill_halo`."""

from collections.abc import Sequence
from typing import TypeVar

from pyops._arguments import Integers, as_worked_axes, holds
from pyops._core.invoke import invoke
from pyops._core.operands import Operand, Static
from pyops._core.parser import Parsed, Parser
from pyops._core.spec import Spec
from pyops._native.dtypes import ElementType
from pyops._native.layout import Layout
from pyops._native.records import Value, pack
from pyops._ops.constants import as_constant, require_fit
from pyops._ops.modes import IndexModes
from pyops._ops.pad.arguments import PadWidth, as_pads
from pyops._ops.pad.sides import constant_inputs, side_table
from pyops._ops.pad.widths import Widths

_Grid = TypeVar("_Grid")


def fill_halo(
    a: _Grid,
    pad_width: PadWidth,
    mode: IndexModes = "constant",
    constant: object = None,
    *,
    axes: Integers | None = None,
    constant_values: object = ...,
    stream: object = None,
) -> _Grid:
    """Write the outer cells of an array, in place, as padding of its interior.

    The corners are included, and no other cell is written. The cost follows the halo's size.

    Parameters
    ----------
    a : array
        Writable, of any fixed-size dtype, with any strides.
    pad_width : int, sequence or dict
        The halo's widths, in the forms that `pad` takes. They must leave some interior.
    mode, constant, axes, constant_values, stream
        As in `pad`. The mode is an index mode, or one per axis.

    Returns
    -------
    array
        `a` itself.

    Examples
    --------
    >>> pyops.fill_halo(np.array([0, 1, 2, 3, 0]), 1, "wrap")
    array([3, 1, 2, 3, 1])
    >>> pyops.fill_halo(np.zeros(4), 1, constant_values=(20, 100))
    array([ 20.,   0.,   0., 100.])
    """
    if constant is not None:
        constant = as_constant(constant, mode)
    invoke(_fill_halo, (a, constant), (pad_width, mode, axes, constant_values), a, stream)
    return a


@Parser
def _fill_halo(
    a: Operand,
    constant: Operand | Static | None,
    pad_width: object,
    mode: object,
    axes: object,
    constant_values: object,
) -> Parsed:
    rank = len(a.shape)
    pads = as_pads(rank, pad_width, mode, axes)
    fill, values = constant_inputs(constant, constant_values, mode, a, as_worked_axes(axes, rank))
    return FillHalo(*pads, values), (a, fill)


class FillHalo(Widths):
    side_values: tuple[complex, ...] | None = None

    name = "fill_halo"
    inputs = ("a", "constant")
    optional = scalars = portable = ("constant",)
    in_place = takes_wide_values = True

    def infer(self, a: Spec, constant: Spec | None) -> Spec:
        for axis, before, after, _ in self.each_axis(len(a.shape)):
            pair = before, after
            if before < 0 or after < 0:
                raise ValueError(f"pad_width {pair} is negative on axis {axis}; a halo cannot crop")
            if holds(a.shape[axis] <= before + after) and before + after > 0:
                raise ValueError(f"a halo of {pair} leaves axis {axis} no interior")
        require_fit(constant, a.shape)
        return a

    def read_as(self, a: Spec, constant: Spec | None) -> Sequence[ElementType | None]:
        return None, a.dtype

    def record(self, out: Layout, a: Layout, constant: Layout | Value | None) -> bytes:
        dims = self.dims(out._replace(shape=self.unpadded(out.shape)), out)
        values = side_table(self.side_values, len(out.shape), out.dtype)
        return pack("fill_halo", dims, out.dtype.code, constant, None, values, None, None)
