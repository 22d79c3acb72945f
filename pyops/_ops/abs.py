"""`abs` and its gradient."""

from typing import Any

import numpy as np

from pyops._arrays.layout import ElementType, element_type
from pyops._ops.call import Call, Job
from pyops._ops.elementwise import elementwise_job
from pyops._ops.operands import require_number
from pyops._ops.routes import routed
from pyops._ops.shortcuts import invoke_with


def abs(x: Any, *, out: Any = None, stream: Any = None) -> Any:
    """Return the magnitude of each element.

    -0 gives +0, and the least integer stays itself. A complex magnitude overflows or underflows
    only if its true value does.

    Parameters
    ----------
    x : array_like
        Of an integer, float or complex dtype.
    out : array, optional
        Receives the result. It may be `x` itself.
    stream : stream or int, optional
        The CUDA stream to allocate and run on, instead of the current one.

    Returns
    -------
    array
        Of the dtype of `x`, or of its parts if it is complex.

    Examples
    --------
    >>> pyops.abs(np.array([3 - 4j, -2]))
    array([5., 2.])
    """
    return invoke_with(_prepare_abs, (x,), (), out, stream)


@routed("abs")
def _prepare_abs(call: Call, x: Any) -> Job:
    (x,) = call.arguments(x=x)
    dtype = require_number(x, "int float complex")
    return elementwise_job(call, "abs", _real_part(dtype), (x, dtype))


def abs_grad(grad: Any, x: Any, *, out: Any = None, stream: Any = None) -> Any:
    """Return the gradient of `abs`: ``grad * x / abs(x)``.

    It is exactly 0 where `x` is 0, whatever `grad` holds, and NaN where `x` is NaN. An infinite `x`
    counts as its direction.

    Parameters
    ----------
    grad : array_like
        The gradient of the magnitudes; real. It broadcasts with `x`.
    x : array_like
        The input of `abs`.
    out : array, optional
        Receives the result. It may be `grad` or `x` itself.
    stream : stream or int, optional
        The CUDA stream to allocate and run on, instead of the current one.

    Returns
    -------
    array
        Of the common dtype of `grad` and `x`, which must be a float or complex one.

    Examples
    --------
    >>> pyops.abs_grad(np.array([5.0, np.inf, 5.0]), np.array([-2.0, 0.0, 7.0]))
    array([-5.,  0.,  5.])
    """
    return invoke_with(_prepare_abs_grad, (grad, x), (), out, stream)


@routed("abs_grad")
def _prepare_abs_grad(call: Call, grad: Any, x: Any) -> Job:
    x, grad = call.arguments(x=x, grad=grad)
    require_number(x)
    require_number(grad, "int float")
    dtype = call.promote(x, grad)
    return elementwise_job(call, "abs_grad", dtype, (grad, _real_part(dtype)), (x, dtype))


def _real_part(dtype: ElementType) -> ElementType:
    return element_type(np.dtype(f"f{dtype.size // 2}")) if "complex" in dtype.name else dtype
