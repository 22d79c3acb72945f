"""`pad`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pyops._arrays.layout import ElementType
from pyops._native.dim_info import DimInfo, remap_plan
from pyops._ops.call import Call, Job
from pyops._ops.pad_arguments import padded_shape, parse_pads, uses_constant
from pyops._ops.scalars import encode_scalar
from pyops._ops.shortcuts import invoke


def pad(
    x: Any,
    pad_width: Any,
    mode: str | Sequence[str] = "constant",
    constant: Any = None,
    *,
    axes: int | Sequence[int] | None = None,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """Pad or crop an array, with the results of `numpy.pad`.

    Parameters
    ----------
    x : array_like
        Of any fixed-size dtype, with any strides.
    pad_width : int, sequence or dict
        The cells to add: one width, one ``(before, after)`` pair, a pair per axis, or a dict from
        axis to width or pair. A negative width crops, and crops come before pads.
    mode : str or sequence of str, optional
        ``"constant"``, ``"edge"`` (or ``"replicate"``), ``"reflect"``, ``"symmetric"`` or
        ``"wrap"`` (or ``"circular"``); or one of those per axis. Pads may be wider than the axis.
    constant : scalar, optional
        The value of the new cells in constant mode; by default 0. It is converted exactly, and an
        integer that the dtype cannot hold is an `OverflowError`.
    axes : int or sequence of int, optional
        The axes that `pad_width` and `mode` speak of; by default all.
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
    """
    return invoke(_prepare, x, (pad_width, mode, constant, axes), out, stream)


def _prepare(call: Call, x: Any, pad_width: Any, mode: Any, constant: Any, axes: Any) -> Job:
    shape, strides, dtype = call.only_input("x", x)
    pads = parse_pads(len(shape), pad_width, mode, axes)
    fill = _fill_bytes(constant, mode, dtype)
    out_strides = call.result(padded_shape(shape, pads), dtype).strides
    dims = [DimInfo(shape[k], strides[k], out_strides[k], *pads[k]) for k in range(len(shape))]
    return Job(remap_plan(dims, dtype.size), fill)


def _fill_bytes(constant: Any, mode: Any, dtype: ElementType) -> bytes:
    """Return one element, or nothing where that would be all zero bytes."""
    if constant is None:
        # As in NumPy, the zero of a string is "0".
        holds_text = dtype.numpy is not None and (dtype.numpy.kind in "SU" or dtype.numpy.names)
        if not holds_text:
            return b""
        constant = 0
    fill = encode_scalar(constant, dtype, "constant")
    if not any(fill):
        return b""
    is_zero = (
        isinstance(constant, int | float | complex | np.number) and constant == 0
    )  # -0.0, or "0"
    if not (is_zero or uses_constant(mode)):
        raise ValueError(f"constant is {constant!r}, but mode {mode!r} does not use it")
    return fill
