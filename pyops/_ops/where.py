"""`where` and its gradient."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pyops._arrays.layout import element_type
from pyops._native.layouts import NativeLayout, layout_plan
from pyops._ops.arguments import as_pair_of_needs, as_shape
from pyops._ops.call import Call, Job
from pyops._ops.operands import Argument, broadcast_shape, native_layout, require_number
from pyops._ops.routes import routed
from pyops._ops.shortcuts import invoke_with

_BOOL = element_type(np.dtype(bool))


def where(condition: Any, x: Any, y: Any, *, out: Any = None, stream: Any = None) -> Any:
    """Take `x` where `condition` is not zero, and `y` elsewhere.

    Parameters
    ----------
    condition : array_like
        Of any numeric dtype.
    x, y : array_like or scalar
        Of any fixed-size dtype. All three arguments broadcast together.
    out : array, optional
        Receives the result. It may be `x` or `y` itself.
    stream : stream or int, optional
        The CUDA stream to allocate and run on, instead of the current one.

    Returns
    -------
    array
        Of the kind of the first array among `x`, `y` and `condition`, and of the dtype that its
        library gives `x` and `y` together. A scalar that does not fit is an `OverflowError`.

    Examples
    --------
    >>> pyops.where(np.array([[True], [False]]), np.float32([1, 2]), -np.inf)
    array([[  1.,   2.],
           [-inf, -inf]], dtype=float32)
    """
    return invoke_with(_prepare_where, (condition, x, y), (), out, stream)


@routed("where")
def _prepare_where(call: Call, condition: Any, x: Any, y: Any) -> Job:
    x, y, condition = call.arguments(x=x, y=y, condition=condition)
    shape = broadcast_shape(condition, x, y)
    dtype = call.promote(x, y)
    inputs = _condition_input(call, condition), call.input(x, dtype), call.input(y, dtype)
    return Job(layout_plan("pyops_where_plan", *inputs, native_layout(call.result(shape, dtype))))


def _condition_input(call: Call, condition: Argument) -> NativeLayout:
    require_number(condition)
    return call.input(condition, _BOOL)


def where_grad(
    grad: Any,
    condition: Any,
    x_shape: Sequence[int] | None = None,
    y_shape: Sequence[int] | None = None,
    *,
    needs: tuple[bool, bool] = (True, True),
    out: Any = None,
    stream: Any = None,
) -> Any:
    """Return the gradients of `where` with respect to `x` and `y`.

    Each selects its cells of `grad`, so a NaN on the other side does not reach it, and sums them
    over the axes along which its input was broadcast. The sums have the same bits on every run.

    Parameters
    ----------
    grad : array_like
        The gradient of the result; of a float or complex dtype.
    condition : array_like
        It broadcasts to the shape of `grad`.
    x_shape, y_shape : sequence of int, optional
        The shapes of `x` and `y`; by default that of `grad`.
    needs : pair of bool, optional
        Which of the two gradients to compute.
    out : pair, optional
        Arrays that receive the results; an entry may be ``None``. One may be `grad` itself.
    stream : stream or int, optional
        The CUDA stream to allocate and run on, instead of the current one.

    Returns
    -------
    dx, dy : array or None
        Of the dtype of `grad`.

    Examples
    --------
    >>> pyops.where_grad(np.array([1.0, 2.0, 4.0]), [True, False, False], y_shape=())
    (array([1., 0., 0.]), array(6.))
    """
    options = x_shape, y_shape, needs
    return invoke_with(_prepare_where_grad, (grad, condition), options, out, stream)


@routed("where_grad")
def _prepare_where_grad(
    call: Call, grad: Any, condition: Any, x_shape: Any, y_shape: Any, needs: Any
) -> Job:
    grad, condition = call.arguments(grad=grad, condition=condition)
    dtype = require_number(grad, "float complex")
    wanted = as_pair_of_needs(needs)
    inputs = call.input(grad, dtype, by_value=False), _condition_input(call, condition)

    results: list[NativeLayout | None] = [None, None]
    for side, (name, given) in enumerate([("x_shape", x_shape), ("y_shape", y_shape)]):
        shape = grad.shape if given is None else as_shape(given, name)
        pairs = zip(reversed(shape), reversed(grad.shape), strict=False)
        if len(shape) > len(grad.shape) or any(own not in (1, full) for own, full in pairs):
            raise ValueError(f"{name} {shape} does not broadcast to grad's shape {grad.shape}")
        if wanted[side]:
            results[side] = native_layout(call.result(shape, dtype, side))
        elif call.out_entry(side) is not None:
            raise ValueError(f"out[{side}] was given, but needs is {needs!r}")

    def arrange(arrays: list[Any]) -> tuple[Any, Any]:
        return arrays[0] if wanted[0] else None, arrays[-1] if wanted[1] else None

    return Job(layout_plan("pyops_where_grad_plan", *inputs, *results), arrange=arrange)
