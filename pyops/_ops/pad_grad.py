"""`pad_grad`."""

from collections.abc import Sequence
from typing import Any

from pyops._native.dim_info import DimInfo, dims_plan
from pyops._ops.call import Call, Job
from pyops._ops.operands import Argument, native_dtype, require_number
from pyops._ops.pad_arguments import padded_shape, parse_pads
from pyops._ops.routes import routed
from pyops._ops.shortcuts import invoke


def pad_grad(
    grad: Any,
    pad_width: Any,
    mode: str | Sequence[str] = "constant",
    *,
    axes: int | Sequence[int] | None = None,
    out: Any = None,
    stream: Any = None,
) -> Any:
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
    return invoke(_prepare, grad, (pad_width, mode, axes), out, stream)


@routed("pad_grad")
def _prepare(call: Call, grad: Any, pad_width: Any, mode: Any, axes: Any) -> Job:
    shape, strides, dtype = call.only_input("grad", grad)
    require_number(Argument("grad", grad, call.lead), "float complex")
    pads = parse_pads(len(shape), pad_width, mode, axes)
    dx = call.result(padded_shape(shape, pads, -1), dtype)
    dims = [DimInfo(dx.shape[k], dx.strides[k], strides[k], *pads[k]) for k in range(len(shape))]
    return Job(dims_plan("pyops_pad_grad_plan", dims, native_dtype(dtype)))
