"""`lrn` and its gradient."""

import math
from typing import Literal, SupportsFloat, SupportsIndex, overload

from pyops._arguments import as_axis, as_integer, as_real
from pyops._arrays.kind import HostArray
from pyops._core.invoke import invoke
from pyops._core.operands import Operand, leader, promoted
from pyops._core.parser import Parsed, Parser
from pyops._core.signatures import ArrayT, like_grad
from pyops._core.spec import require_number
from pyops._ops.lrn.primitives import Lrn, LrnGrad, LrnWithScale


@overload
def lrn(
    x: ArrayT,
    size: SupportsIndex = 5,
    alpha: SupportsFloat = 1e-4,
    beta: SupportsFloat = 0.75,
    k: SupportsFloat = 1.0,
    *,
    axis: SupportsIndex = 1,
    average: bool = True,
    before: SupportsIndex | None = None,
    return_scale: Literal[False] = False,
    out: object = None,
    stream: object = None,
) -> ArrayT: ...
@overload
def lrn(
    x: ArrayT,
    size: SupportsIndex = 5,
    alpha: SupportsFloat = 1e-4,
    beta: SupportsFloat = 0.75,
    k: SupportsFloat = 1.0,
    *,
    axis: SupportsIndex = 1,
    average: bool = True,
    before: SupportsIndex | None = None,
    return_scale: Literal[True],
    out: object = None,
    stream: object = None,
) -> tuple[ArrayT, ArrayT]: ...
@overload
def lrn(
    x: object,
    size: SupportsIndex = 5,
    alpha: SupportsFloat = 1e-4,
    beta: SupportsFloat = 0.75,
    k: SupportsFloat = 1.0,
    *,
    axis: SupportsIndex = 1,
    average: bool = True,
    before: SupportsIndex | None = None,
    return_scale: Literal[False] = False,
    out: object = None,
    stream: object = None,
) -> HostArray: ...
@overload
def lrn(
    x: object,
    size: SupportsIndex = 5,
    alpha: SupportsFloat = 1e-4,
    beta: SupportsFloat = 0.75,
    k: SupportsFloat = 1.0,
    *,
    axis: SupportsIndex = 1,
    average: bool = True,
    before: SupportsIndex | None = None,
    return_scale: Literal[True],
    out: object = None,
    stream: object = None,
) -> tuple[HostArray, HostArray]: ...
def lrn(
    x: object,
    size: SupportsIndex = 5,
    alpha: SupportsFloat = 1e-4,
    beta: SupportsFloat = 0.75,
    k: SupportsFloat = 1.0,
    *,
    axis: SupportsIndex = 1,
    average: bool = True,
    before: SupportsIndex | None = None,
    return_scale: bool = False,
    out: object = None,
    stream: object = None,
) -> object:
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
    options = size, alpha, beta, k, axis, average, before, return_scale
    return invoke(_lrn, (x,), options, out, stream)


def _window(
    x: Operand,
    size: object,
    alpha: object,
    beta: object,
    k: object,
    axis: object,
    average: object,
    before: object,
) -> tuple[int, float, float, float, int, bool, int]:
    require_number("x", x.dtype, "float")
    count, rank = as_integer(size, "size"), len(x.shape)
    if not 1 <= count < 2**63:
        raise ValueError(f"size is {count}; expected at least 1, and less than 2**63")
    first = (count - 1) // 2 if before is None else as_integer(before, "before")
    if not 0 <= first < count:
        raise ValueError(f"before is {first}, outside a window of {count}")
    constants = _finite(alpha, "alpha"), _finite(beta, "beta"), _finite(k, "k")
    return count, *constants, as_axis(axis, rank) - rank, bool(average), first


def _finite(value: object, name: str) -> float:
    if not math.isfinite(number := as_real(value, name)):
        raise ValueError(f"{name} is {number}; expected a finite number")
    return number


@Parser
def _lrn(
    x: Operand,
    size: object,
    alpha: object,
    beta: object,
    k: object,
    axis: object,
    average: object,
    before: object,
    return_scale: object,
) -> Parsed:
    window = _window(x, size, alpha, beta, k, axis, average, before)
    return (LrnWithScale if return_scale else Lrn)(*window), (x,)


@like_grad
def lrn_grad(
    grad: object,
    x: object,
    size: SupportsIndex = 5,
    alpha: SupportsFloat = 1e-4,
    beta: SupportsFloat = 0.75,
    k: SupportsFloat = 1.0,
    *,
    axis: SupportsIndex = 1,
    average: bool = True,
    before: SupportsIndex | None = None,
    out: object = None,
    stream: object = None,
) -> object:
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
    return invoke(_lrn_grad, (x, grad), (size, alpha, beta, k, axis, average, before), out, stream)


@Parser
def _lrn_grad(
    x: Operand,
    grad: Operand,
    size: object,
    alpha: object,
    beta: object,
    k: object,
    axis: object,
    average: object,
    before: object,
) -> Parsed:
    window = _window(x, size, alpha, beta, k, axis, average, before)
    require_number("grad", grad.dtype, "float")
    return LrnGrad(*window, promoted(leader([x, grad]), x, grad)), (grad, x)
