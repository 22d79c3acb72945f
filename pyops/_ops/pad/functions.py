"""`pad`, `pad_to` and `pad_grad`. Their Primitives are in primitives.py and computed.py."""

from collections.abc import Sequence
from types import EllipsisType
from typing import Literal

from pyops._arguments import Integers, as_items, as_worked_axes, per_axis
from pyops._core.invoke import invoke
from pyops._core.operands import Operand, Static
from pyops._core.parser import Parsed, Parser
from pyops._core.primitive import Primitive
from pyops._core.signatures import like_grad, like_x
from pyops._core.spec import Spec
from pyops._ops.constants import as_constant, constant_input
from pyops._ops.modes import ComputedMode, IndexModes, as_modes
from pyops._ops.pad.arguments import PadWidth, as_pads, on_last_axes
from pyops._ops.pad.computed import (
    INDEX_MODES,
    STATISTICS,
    PadComputed,
    as_end_value,
    as_stat_length,
)
from pyops._ops.pad.primitives import Pad, PadGrad
from pyops._ops.pad.sides import constant_inputs, per_side
from pyops._ops.targets import Sides, Targets, as_side, as_targets, split

_MODES_OF: dict[str, Sequence[str]] = {
    "end_values": ["linear_ramp"],
    "stat_length": STATISTICS,
    "reflect_type": ["reflect", "symmetric"],
}


@like_x
def pad(
    x: object,
    pad_width: PadWidth,
    mode: IndexModes | ComputedMode = "constant",
    constant: object = None,
    *,
    axes: Integers | None = None,
    constant_values: object = ...,
    end_values: object = ...,
    stat_length: object = ...,
    reflect_type: Literal["even", "odd"] | EllipsisType | None = ...,
    out: object = None,
    stream: object = None,
) -> object:
    """Pad or crop an array, with the results of `numpy.pad`.

    Parameters
    ----------
    x : array_like
        Of any fixed-size dtype, with any strides. The computed modes need numbers.
    pad_width : int, sequence or dict
        The cells to add: one width, one ``(before, after)`` pair, a pair per axis, or a dict from
        axis to width or pair. A negative width crops, and crops come before pads.
    mode : str or sequence of str, optional
        An index mode: ``"constant"``, ``"edge"`` (or ``"replicate"``), ``"reflect"``,
        ``"symmetric"`` or ``"wrap"`` (or ``"circular"``); or one of those per axis; or
        ``"linear_ramp"``, ``"maximum"``, ``"minimum"``, ``"mean"``, ``"median"`` or ``"empty"``.
        Pads may be wider than the axis.
    constant : scalar or array_like, optional
        The value of the new cells in constant mode; by default 0. It is converted exactly, and a
        value that the dtype cannot hold is an error. An array broadcasts to the result, and is on
        the host or on the device of `x`.
    axes : int or sequence of int, optional
        The axes that `pad_width`, `mode` and the next three speak of; by default all.
    constant_values : scalar or sequence, optional
        Instead of `constant`, a value for each axis and side, in the forms of `pad_width`.
    end_values : scalar or sequence, optional
        Likewise, where the ramps of ``"linear_ramp"`` end; by default at 0.
    stat_length : int or sequence, optional
        Likewise, how many cells at each end a statistic takes; by default all.
    reflect_type : {"even", "odd"}, optional
        ``"odd"`` also mirrors the values of ``"reflect"`` and ``"symmetric"`` about the edge's.
    out : array, optional
        Receives the result. It must have the result's shape and dtype, and not overlap `x`.
    stream : stream or int, optional
        The CUDA stream to allocate and run on, instead of the current one.

    Returns
    -------
    array
        Of the same kind as `x`, on the same device.

    Examples
    --------
    >>> pyops.pad(np.array([1, 2, 3]), (2, 1), constant=9)
    array([9, 9, 1, 2, 3, 9])
    >>> pyops.pad(np.array([1, 2, 3, 4]), (-1, 4), "reflect")
    array([2, 3, 4, 3, 2, 3, 4])
    >>> pyops.pad(np.array([[1, 2], [3, 4]]), 1, "wrap", axes=-1)
    array([[2, 1, 2, 1],
           [4, 3, 4, 3]])
    >>> pyops.pad(np.array([2, 4, 9]), 1, "mean", stat_length=(2, None))
    array([3, 2, 4, 9, 5])
    """
    if constant is not None:
        constant = as_constant(constant, mode)
    if constant_values is end_values is stat_length is reflect_type is ...:
        return invoke(_pad, (x, constant), (pad_width, mode, axes), out, stream)
    is_number = type(constant_values) is float or type(constant_values) is int
    if is_number and constant is None and end_values is stat_length is reflect_type is ...:
        return invoke(_pad_with_number, (x, constant_values), (pad_width, mode, axes), out, stream)
    options = pad_width, mode, axes, constant_values, end_values, stat_length, reflect_type
    return invoke(_pad_with_keywords, (x, constant), options, out, stream)


@Parser
def _pad(
    x: Operand,
    constant: Operand | Static | None,
    pad_width: object,
    mode: object,
    axes: object,
) -> Parsed:
    pads = as_pads(len(x.shape), pad_width, mode, axes, computed=True)
    fill = constant_input(constant, mode, x.dtype)
    return (
        (Pad(*pads), (x, fill)) if INDEX_MODES.issuperset(pads[2]) else (PadComputed(*pads), (x,))
    )


@Parser
def _pad_with_number(
    x: Operand, constant_values: Operand, pad_width: object, mode: object, axes: object
) -> Parsed:
    """The usual form of `constant_values` is an operand, so that a new one needs no new plan."""
    pads = as_pads(len(x.shape), pad_width, mode, axes, computed=True)
    if "constant" not in as_items(mode):
        raise ValueError(f"unsupported keyword arguments for mode {mode!r}: constant_values")
    return Pad(*pads), (x, constant_values)


@Parser
def _pad_with_keywords(
    x: Operand,
    constant: Operand | Static | None,
    pad_width: object,
    mode: object,
    axes: object,
    constant_values: object,
    end_values: object,
    stat_length: object,
    reflect_type: object,
) -> Parsed:
    rank = len(x.shape)
    before, after, modes = as_pads(rank, pad_width, mode, axes, computed=True)
    for name, value in zip(_MODES_OF, (end_values, stat_length, reflect_type), strict=True):
        if value is not ... and not any(each in _MODES_OF[name] for each in as_items(mode)):
            raise ValueError(f"unsupported keyword arguments for mode {mode!r}: {name}")
    if reflect_type not in (..., None, "even", "odd"):
        raise ValueError(f"reflect_type is {reflect_type!r}; expected 'even' or 'odd'")
    if reflect_type == "odd":
        modes = tuple([f"{m}_odd" if m in _MODES_OF["reflect_type"] else m for m in modes])
    chosen = as_worked_axes(axes, rank)
    fill, side_values = constant_inputs(constant, constant_values, mode, x, chosen)
    if INDEX_MODES.issuperset(modes):
        return Pad(before, after, modes, side_values), (x, fill)
    ends = lengths = None
    if end_values is not ...:
        values = per_side(end_values, "end_values", rank, chosen)
        ends = tuple([as_end_value(value, x.dtype) for value in values])
    if stat_length is not ...:
        lengths = tuple(map(as_stat_length, per_side(stat_length, "stat_length", rank, chosen)))
    return PadComputed(before, after, modes, ends, lengths), (x,)


@like_x
def pad_to(
    x: object,
    shape: Targets = None,
    mode: IndexModes | ComputedMode = "constant",
    constant: object = None,
    *,
    axes: Integers | None = None,
    side: Sides = "after",
    multiple_of: Integers = 1,
    out: object = None,
    stream: object = None,
) -> object:
    """Pad or trim each axis of an array to a given length.

    Parameters
    ----------
    x : array_like
    shape : int or sequence of int or None, optional
        One length, or one for each of `axes`. ``None`` keeps an axis as it is.
    mode, constant, axes, out, stream
        As in `pad`.
    side : {"after", "before", "center"} or sequence of those, optional
        Where cells are added or trimmed. With ``"center"`` an odd one is after.
    multiple_of : int or sequence of int, optional
        The lengths are rounded up to a multiple of this.

    Returns
    -------
    array
        Of the same kind as `x`, on the same device.

    Examples
    --------
    >>> pyops.pad_to(np.array([[1, 2], [3, 4]]), (1, 5), side="center")
    array([[0, 1, 2, 0, 0]])
    >>> pyops.pad_to(np.ones((30, 45, 3)), axes=(0, 1), multiple_of=32).shape
    (32, 64, 3)
    """
    if constant is not None:
        constant = as_constant(constant, mode)
    return invoke(_pad_to, (x, constant), (shape, mode, axes, side, multiple_of), out, stream)


@Parser
def _pad_to(
    x: Operand,
    constant: Operand | Static | None,
    shape: object,
    mode: object,
    axes: object,
    side: object,
    multiple_of: object,
) -> Parsed:
    rank = len(x.shape)
    chosen = as_worked_axes(axes, rank)
    targets = as_targets(len(chosen), shape, multiple_of)
    sides = [*map(as_side, per_axis(side, len(chosen), "side"))]
    modes = as_modes(mode, len(chosen), computed=True)
    fill = constant_input(constant, mode, x.dtype)
    cls = Pad if INDEX_MODES.issuperset(modes) else PadComputed

    def define(spec: Spec, *others: Spec | None) -> Primitive:
        own = [spec.shape[axis] for axis in chosen]
        widths = [
            split(0 if length is extent else length - extent, name)
            for extent, length, name in zip(own, targets(own), sides, strict=True)
        ]
        return cls(*on_last_axes(rank, chosen, widths, modes))

    return define, (x, fill) if cls is Pad else (x,)


@like_grad
def pad_grad(
    grad: object,
    pad_width: PadWidth,
    mode: IndexModes = "constant",
    *,
    axes: Integers | None = None,
    out: object = None,
    stream: object = None,
) -> object:
    """Return the gradient of `pad`: each cell sums the cells of `grad` that were copied from it.

    Sums are made in float32 or wider, and have the same bits on every run. A cell that was cropped
    gets 0.

    Parameters
    ----------
    grad : array_like
        The gradient of the padded array; of a float or complex dtype.
    pad_width, mode, axes
        As they were given to `pad`. The mode is an index mode, or one per axis.
    out : array, optional
        Receives the result, and must not overlap `grad`.
    stream : stream or int, optional
        The CUDA stream to allocate and run on, instead of the current one.

    Returns
    -------
    array
        Of the shape of the array that was padded, and the dtype of `grad`.

    Examples
    --------
    >>> pyops.pad_grad(np.arange(1.0, 9.0), 2, "reflect")
    array([ 3., 14., 13.,  6.])
    """
    return invoke(_pad_grad, (grad,), (pad_width, mode, axes), out, stream)


@Parser
def _pad_grad(grad: Operand, pad_width: object, mode: object, axes: object) -> Parsed:
    return PadGrad(*as_pads(len(grad.shape), pad_width, mode, axes)), (grad,)
