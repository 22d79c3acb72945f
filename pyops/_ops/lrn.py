"""`lrn` and its gradient."""

import struct
from typing import Any, NamedTuple

import numpy as np

from pyops._arrays.layout import element_type
from pyops._native.layouts import layout_plan
from pyops._ops.arguments import as_axis, as_integer, as_real
from pyops._ops.call import Call, Job
from pyops._ops.operands import native_layout, require_number
from pyops._ops.routes import routed
from pyops._ops.shortcuts import invoke, invoke_with

#: ``pyops_lrn_options``.
OPTIONS = struct.Struct("Ii2q3d2i")


def lrn(
    x: Any,
    size: int = 5,
    alpha: float = 1e-4,
    beta: float = 0.75,
    k: float = 1.0,
    *,
    axis: int = 1,
    average: bool = True,
    before: int | None = None,
    return_scale: bool = False,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """Normalise each cell by its neighbouring channels: ``x * scale ** -beta``.

    ``scale`` is `k` plus `alpha` times the mean, or the sum, of the squares in a window of
    channels. Channels past the ends count as zeros. The defaults are ONNX's, Caffe's and cuDNN's.

    Parameters
    ----------
    x : array_like
        Of a float dtype.
    size : int, optional
        The channels in a window. It may be even, or more than there are.
    alpha, beta, k : float, optional
    axis : int, optional
        The channel axis.
    average : bool, optional
        Whether `alpha` is divided by `size`.
    before : int, optional
        How many of a window's channels come before its own; by default ``(size - 1) // 2``.
        torch uses ``size // 2``.
    return_scale : bool, optional
        Whether to return ``scale`` too.
    out : array or pair, optional
        Receives the result, and must not overlap `x`. With `return_scale` it is a pair, whose
        entries may be ``None``.
    stream : stream or int, optional
        The CUDA stream to allocate and run on, instead of the current one.

    Returns
    -------
    y : array
        Of the shape and dtype of `x`.
    scale : array
        Only with `return_scale`. It is float32 for the half types.

    Examples
    --------
    >>> pyops.lrn(np.array([[1.0, 2.0, 2.0]]), 3, alpha=3, beta=1, return_scale=True)
    (array([[0.16666667, 0.2       , 0.22222222]]), array([[ 6., 10.,  9.]]))
    """
    options = size, alpha, beta, k, axis, average, before
    if return_scale:
        return invoke_with(_prepare_with_scale, (x,), options, out, stream)
    return invoke(_prepare, x, options, out, stream)


@routed("lrn")
def _prepare(call: Call, x: Any, *options: Any, with_scale: bool = False) -> Job:
    (x,) = call.arguments(x=x)
    dtype = require_number(x, "float")
    packed = _options(len(x.shape), *options)
    source = call.input(x, dtype)
    y = native_layout(call.result(x.shape, dtype, 0 if with_scale else None))
    if not with_scale:
        return Job(layout_plan("pyops_lrn_plan", source, y, None, packed))
    scale_dtype = element_type(np.dtype("f4")) if dtype.size == 2 else dtype
    scale = native_layout(call.result(x.shape, scale_dtype, 1))
    return Job(layout_plan("pyops_lrn_plan", source, y, scale, packed), arrange=tuple)


@routed("lrn_with_scale")
def _prepare_with_scale(call: Call, x: Any, *options: Any) -> Job:
    return _prepare(call, x, *options, with_scale=True)


def lrn_grad(
    grad: Any,
    x: Any,
    size: int = 5,
    alpha: float = 1e-4,
    beta: float = 0.75,
    k: float = 1.0,
    *,
    axis: int = 1,
    average: bool = True,
    before: int | None = None,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """Return the gradient of `lrn`. It is computed from `x`, and needs nothing saved.

    Parameters
    ----------
    grad : array_like
        The gradient of the result; of a float dtype and the shape of `x`.
    x, size, alpha, beta, k, axis, average, before
        As they were given to `lrn`.
    out : array, optional
        Receives the result, and must not overlap `grad` or `x`.
    stream : stream or int, optional
        The CUDA stream to allocate and run on, instead of the current one.

    Returns
    -------
    array
        Of the common dtype of `grad` and `x`.

    Examples
    --------
    >>> pyops.lrn_grad(np.ones((1, 3)), np.array([[1.0, 2.0, 3.0]]), 3, alpha=3, beta=1).round(6)
    array([[ 0.093333, -0.141224, -0.073741]])
    """
    options = size, alpha, beta, k, axis, average, before
    return invoke_with(_prepare_grad, (grad, x), options, out, stream)


@routed("lrn_grad")
def _prepare_grad(call: Call, grad: Any, x: Any, *options: Any) -> Job:
    x, grad = call.arguments(x=x, grad=grad)
    require_number(x, "float")
    require_number(grad, "float")
    if grad.shape != x.shape:
        raise ValueError(f"grad has shape {grad.shape}, but x has shape {x.shape}")
    packed = _options(len(x.shape), *options)
    dtype = call.promote(x, grad)
    inputs = call.input(grad, dtype), call.input(x, dtype)
    result = native_layout(call.result(x.shape, dtype))
    return Job(layout_plan("pyops_lrn_grad_plan", *inputs, result, packed))


class Window(NamedTuple):
    """The options of `lrn`, once checked."""

    size: int
    alpha: float
    beta: float
    k: float
    axis: int
    average: bool
    before: int


def _options(rank: int, *options: Any) -> bytes:
    size, alpha, beta, k, axis, average, before = checked_window(rank, *options)
    return OPTIONS.pack(OPTIONS.size, axis, size, before, alpha, beta, k, average, 0)


def checked_window(
    rank: int, size: Any, alpha: Any, beta: Any, k: Any, axis: Any, average: Any, before: Any
) -> Window:
    size = as_integer(size, "size")
    if not 1 <= size < 2**63:
        raise ValueError(f"size is {size}; expected at least 1, and less than 2**63")
    before = (size - 1) // 2 if before is None else as_integer(before, "before")
    if not 0 <= before < size:
        raise ValueError(f"before is {before}, outside a window of {size}")
    constants = as_real(alpha, "alpha"), as_real(beta, "beta"), as_real(k, "k")
    return Window(size, *constants, as_axis(axis, rank), bool(average), before)
