"""`flip`."""

from collections.abc import Sequence
from typing import Any

from pyops._native.dim_info import DimInfo, dims_plan
from pyops._ops.arguments import as_axes
from pyops._ops.call import Call, Job
from pyops._ops.routes import routed
from pyops._ops.shortcuts import invoke


def flip(
    x: Any, axis: int | Sequence[int] | None = None, *, out: Any = None, stream: Any = None
) -> Any:
    """Reverse an array along some axes, into new memory.

    Parameters
    ----------
    x : array_like
        Of any fixed-size dtype, with any strides.
    axis : int or sequence of int, optional
        The axes to reverse; by default all. An empty sequence gives a copy.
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
    >>> pyops.flip(np.array([[1, 2, 3], [4, 5, 6]]), -1)
    array([[3, 2, 1],
           [6, 5, 4]])
    """
    return invoke(_prepare, x, (axis,), out, stream)


@routed("flip")
def _prepare(call: Call, x: Any, axis: Any) -> Job:
    shape, strides, dtype = call.only_input("x", x)
    axes = as_axes(axis, len(shape), "axis")
    out_strides = call.result(shape, dtype).strides
    dims = [
        DimInfo(shape[k], strides[k], out_strides[k], reversed=k in axes) for k in range(len(shape))
    ]
    return Job(dims_plan("pyops_remap_plan", dims, dtype.size))
