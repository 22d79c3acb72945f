"""`index_sample` and its gradient."""

import struct
from collections.abc import Sequence
from typing import Any

from pyops._native.layouts import NativeLayout, layout_plan
from pyops._ops.arguments import as_axis, as_integer, as_shape
from pyops._ops.call import Call, Job
from pyops._ops.operands import Argument, native_layout, require_number
from pyops._ops.routes import routed
from pyops._ops.shortcuts import invoke_with

MODES = ("raise", "fill", "clip", "wrap")

#: ``pyops_index_options``.
OPTIONS = struct.Struct("I3iq2i")


def index_sample(
    x: Any,
    index: Any,
    axis: int = -1,
    *,
    mode: str = "raise",
    fill_value: Any = 0,
    ignore_index: int | None = None,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """Pick cells along an axis, as `numpy.take_along_axis` does: ``out[i, j] = x[i, index[i, j]]``.

    Parameters
    ----------
    x : array_like
        Of any fixed-size dtype.
    index : array_like
        Integers, of the rank of `x`. Negative ones count from the end. The other axes broadcast.
    axis : int, optional
    mode : {"raise", "fill", "clip", "wrap"}, optional
        What an index outside the axis does. On CUDA only ``"raise"`` waits for the stream.
    fill_value : scalar, optional
        The result for an ignored index, and for one outside the axis in mode ``"fill"``.
    ignore_index : int, optional
        An index that gives `fill_value` in every mode, such as the label -100.
    out : array, optional
        Receives the result. After an `IndexError` its contents are unspecified.
    stream : stream or int, optional
        The CUDA stream to allocate and run on, instead of the current one.

    Returns
    -------
    array
        Of the dtype of `x`, with the length of `index` along `axis`.

    Examples
    --------
    >>> pyops.index_sample(np.array([[5, 6, 7]]), [[-1, 0, 3]], mode="fill", fill_value=9)
    array([[7, 5, 9]])
    """
    return invoke_with(_prepare, (x, index), (axis, mode, fill_value, ignore_index), out, stream)


@routed("index_sample")
def _prepare(call: Call, x: Any, index: Any, axis: Any, mode: Any, fill: Any, ignored: Any) -> Job:
    x, index = call.arguments(x=x, index=index)
    axis, shape = picked_shape("x", x.shape, index.shape, axis)
    options = _options(axis, mode, ignored)
    picks, source = _index_input(call, index), call.input(x, x.dtype)
    # Zero bytes are the default; a string's 0 would otherwise be "0".
    is_default = type(fill) is int and fill == 0
    filler = None if is_default else call.scalar("fill_value", fill, x.dtype)
    result = native_layout(call.result(shape, x.dtype))
    return Job(layout_plan("pyops_index_sample_plan", source, picks, filler, result, options))


def index_sample_grad(
    grad: Any,
    index: Any,
    x_shape: Sequence[int],
    axis: int = -1,
    *,
    mode: str = "raise",
    ignore_index: int | None = None,
    deterministic: bool = True,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """Return the gradient of `index_sample`: each cell of `grad` is added where it was picked.

    Parameters
    ----------
    grad : array_like
        Of a float or complex dtype, and of the shape of the result of `index_sample`.
    index, axis, mode, ignore_index
        As they were given to `index_sample`. A cell that took `fill_value` adds nothing.
    x_shape : sequence of int
        The shape of `x`.
    deterministic : bool, optional
        By default the sums have the same bits on every run and for any number of threads.
        ``False`` permits atomics, which on CUDA spare long rows a sort and its scratch memory.
    out : array, optional
        Receives the result. After an `IndexError` its contents are unspecified.
    stream : stream or int, optional
        The CUDA stream to allocate and run on, instead of the current one.

    Returns
    -------
    array
        Of shape `x_shape` and the dtype of `grad`. Sums are made in float32 or wider.

    Examples
    --------
    >>> pyops.index_sample_grad(np.array([[1.0, 2.0], [3.0, 4.0]]), [[2, 2], [0, 1]], (2, 3))
    array([[0., 0., 3.],
           [3., 4., 0.]])
    """
    # marshal does not take a torch.Size.
    shape = tuple(x_shape) if isinstance(x_shape, tuple) else x_shape
    options = shape, axis, mode, ignore_index, deterministic
    return invoke_with(_prepare_grad, (grad, index), options, out, stream)


@routed("index_sample_grad")
def _prepare_grad(
    call: Call, grad: Any, index: Any, x_shape: Any, axis: Any, mode: Any, ignored: Any, fixed: Any
) -> Job:
    grad, index = call.arguments(grad=grad, index=index)
    dtype = require_number(grad, "float complex")
    x_shape = as_shape(x_shape, "x_shape")
    axis, shape = picked_shape("x_shape", x_shape, index.shape, axis)
    if grad.shape != shape:
        raise ValueError(f"grad has shape {grad.shape}, but index_sample's result has {shape}")
    options = _options(axis, mode, ignored, fixed)
    inputs = call.input(grad, dtype), _index_input(call, index)
    result = native_layout(call.result(x_shape, dtype))
    return Job(layout_plan("pyops_index_sample_grad_plan", *inputs, result, options))


def picked_shape(
    name: str, x_shape: tuple[int, ...], index_shape: tuple[int, ...], axis: Any
) -> tuple[int, tuple[int, ...]]:
    """Return the axis, counted from 0, and the shape of index_sample's result."""
    axis = as_axis(axis, len(x_shape))
    pairs = list(enumerate(zip(x_shape, index_shape, strict=False)))
    if len(x_shape) != len(index_shape) or any(
        k != axis and 1 not in pair and pair[0] != pair[1] for k, pair in pairs
    ):
        raise ValueError(
            f"shapes do not fit along axis {axis}: {name} {x_shape}, index {index_shape}"
        )
    return axis, tuple([own if k == axis or other == 1 else other for k, (other, own) in pairs])


def _index_input(call: Call, index: Argument) -> NativeLayout:
    return call.input(index, require_number(index, "int"))


def _options(axis: int, mode: Any, ignored: Any, deterministic: Any = True) -> bytes:
    if not isinstance(mode, str) or mode not in MODES:
        raise ValueError(f"mode is {mode!r}; expected one of {', '.join(MODES)}")
    value = 0 if ignored is None else as_integer(ignored, "ignore_index")
    if not -(2**63) <= value < 2**63:
        raise OverflowError(f"ignore_index is {value}, out of range for int64")
    fields = axis, MODES.index(mode), ignored is not None, value, not deterministic, 0
    return OPTIONS.pack(OPTIONS.size, *fields)
