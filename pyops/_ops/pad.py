"""`pad` and `pad_to`."""

from collections.abc import Sequence
from typing import Any

from pyops._arrays.layout import Layout
from pyops._native.dim_info import WRAP, DimInfo, PadOptions, dims_plan
from pyops._ops.arguments import as_axes
from pyops._ops.call import Call, Job
from pyops._ops.operands import native_dtype, number_code
from pyops._ops.pad_arguments import (
    AxisPad,
    cells_before,
    padded_shape,
    parse_modes,
    parse_pads,
    parse_sides,
    parse_targets,
)
from pyops._ops.pad_constant import PLAIN_TYPES, constant_options
from pyops._ops.pad_keywords import given_keywords, keyword_options, with_reflect_type
from pyops._ops.routes import routed
from pyops._ops.shortcuts import invoke, invoke_with


def pad(
    x: Any,
    pad_width: Any,
    mode: str | Sequence[str] = "constant",
    constant: Any = None,
    *,
    axes: int | Sequence[int] | None = None,
    constant_values: Any = ...,
    end_values: Any = ...,
    stat_length: Any = ...,
    reflect_type: Any = ...,
    out: Any = None,
    stream: Any = None,
) -> Any:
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
        The value of the new cells in constant mode; by default 0. It is converted exactly, and an
        integer that the dtype cannot hold is an `OverflowError`. An array broadcasts to the result,
        and is on the host or on the device of `x`.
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
    options: tuple[Any, ...] = constant, pad_width, mode, axes
    if not (constant_values is end_values is stat_length is reflect_type is ...):
        options += constant_values, end_values, stat_length, reflect_type
    if type(constant) in PLAIN_TYPES:
        return invoke(_prepare, x, options, out, stream)
    return invoke_with(_prepare, (x, constant), options[1:], out, stream)


@routed("pad")
def _prepare(
    call: Call, x: Any, constant: Any, pad_width: Any, mode: Any, axes: Any, *keywords: Any
) -> Job:
    layout = call.only_input("x", x)
    rank = len(layout.shape)
    pads = parse_pads(rank, pad_width, mode, axes, computed=True)
    given = given_keywords(mode, keywords)
    if constant is not None and "constant_values" in given:
        raise TypeError("constant and constant_values cannot both be given")
    options = constant_options(call, constant, mode, layout.dtype)
    if "reflect_type" in given:
        pads = with_reflect_type(pads, given.pop("reflect_type"))
    _require_arithmetic(layout, pads, mode)
    if given:
        options = keyword_options(given, rank, as_axes(axes, rank, "axes"), layout.dtype)
    return _job(call, layout, pads, options)


def pad_to(
    x: Any,
    shape: int | Sequence[int | None] | None,
    mode: str | Sequence[str] = "constant",
    constant: Any = None,
    *,
    axes: int | Sequence[int] | None = None,
    side: str | Sequence[str] = "after",
    out: Any = None,
    stream: Any = None,
) -> Any:
    """Pad or trim each axis of an array to a given length.

    Parameters
    ----------
    x : array_like
    shape : int or sequence of int or None
        One length, or one for each of `axes`. ``None`` keeps an axis as it is.
    mode, constant, axes, out, stream
        As in `pad`.
    side : {"after", "before", "center"} or sequence of those, optional
        Where cells are added or trimmed. With ``"center"`` an odd one is after.

    Returns
    -------
    array
        Of the same kind as `x`, on the same device.

    Examples
    --------
    >>> pyops.pad_to(np.array([[1, 2], [3, 4]]), (1, 5), side="center")
    array([[0, 1, 2, 0, 0]])
    """
    if type(constant) in PLAIN_TYPES:
        return invoke(_prepare_to, x, (constant, shape, mode, axes, side), out, stream)
    return invoke_with(_prepare_to, (x, constant), (shape, mode, axes, side), out, stream)


def pads_to(extents: tuple[int, ...], shape: Any, mode: Any, axes: Any, side: Any) -> list[AxisPad]:
    chosen = as_axes(axes, len(extents), "axes")
    count = len(chosen)
    settings = parse_targets(shape, count), parse_sides(side, count), parse_modes(mode, count, True)
    pads = [AxisPad()] * len(extents)
    for axis, target, halves, code in zip(chosen, *settings, strict=True):
        added = 0 if target is None else target - extents[axis]
        before = cells_before(added, halves)
        pads[axis] = AxisPad(before, added - before, code)
    return pads


@routed("pad_to")
def _prepare_to(
    call: Call, x: Any, constant: Any, shape: Any, mode: Any, axes: Any, side: Any
) -> Job:
    layout = call.only_input("x", x)
    pads = pads_to(layout.shape, shape, mode, axes, side)
    _require_arithmetic(layout, pads, mode)
    return _job(call, layout, pads, constant_options(call, constant, mode, layout.dtype))


def _is_computed(pads: list[AxisPad]) -> bool:
    return any(pad.mode > WRAP for pad in pads)


def _require_arithmetic(layout: Layout, pads: list[AxisPad], mode: Any) -> None:
    if _is_computed(pads) and number_code(layout.dtype) is None:
        raise TypeError(
            f"x has dtype {layout.dtype}, which mode {mode!r} cannot compute in; "
            "expected bool, an integer, or a float or complex dtype of up to double precision"
        )


def _job(call: Call, layout: Layout, pads: list[AxisPad], options: PadOptions) -> Job:
    shape, strides, dtype = layout
    out_strides = call.result(padded_shape(shape, pads), dtype).strides
    dims = [DimInfo(shape[k], strides[k], out_strides[k], *pads[k]) for k in range(len(shape))]
    # A plain remap takes its fill value at each run, so one plan serves every value.
    is_single = options.constant_layout is not None and options.constant_layout.shape == ()
    if not _is_computed(pads) and (
        options == PadOptions() or (is_single and options.host_constant)
    ):
        return Job(dims_plan("pyops_remap_plan", dims, dtype.size), options.host_constant or b"")
    return Job(dims_plan("pyops_pad_plan", dims, native_dtype(dtype), options))
