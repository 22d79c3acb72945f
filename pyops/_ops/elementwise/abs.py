"""`abs` and its gradient."""

from collections.abc import Collection, Sequence

import numpy as np

from pyops._core.invoke import invoke
from pyops._core.libraries import Array, Binder, Namespace, Saved, Term
from pyops._core.operands import Operand, leader, promoted
from pyops._core.parser import Parsed, Parser
from pyops._core.signatures import like_grad, like_x
from pyops._core.spec import Spec, require_number
from pyops._native.dtypes import BOOL, ElementType, element_type
from pyops._native.layout import Layout
from pyops._native.records import Value
from pyops._ops.elementwise.primitive import Elementwise
from pyops._ops.elementwise.where import Where


@like_x
def abs(x: object, *, out: object = None, stream: object = None) -> object:
    """Return the magnitude of each element.

    -0 gives +0, and the least integer stays itself. A complex magnitude overflows or underflows
    only if its true value does.

    Parameters
    ----------
    x : array_like
        Of a numeric dtype, or of durations.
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
    return invoke(_abs, (x,), (), out, stream)


@Parser
def _abs(x: Operand) -> Parsed:
    is_duration = x.dtype.numpy is not None and x.dtype.numpy.kind == "m"
    return Abs(x.dtype.native if is_duration else require_number("x", x.dtype).real_part), (x,)


class Abs(Elementwise):
    name = "abs"
    inputs = ("x",)

    def read_as(self, *inputs: Spec) -> Sequence[ElementType | None]:
        return [inputs[0].dtype]

    def record(self, out: Layout, *inputs: Layout | Value) -> bytes:
        (x,) = inputs
        if not self.dtype.kind:  # durations, whose NaT is the least integer and so stays itself
            ticks = np.dtype(np.int64)
            own = ticks if x.dtype.native is x.dtype else ticks.newbyteorder()
            out, x = out._replace(dtype=element_type(ticks)), x._replace(dtype=element_type(own))
        return super().record(out, x)

    def vjp(self, xp: Namespace, grad: Array, x: Saved) -> Sequence[Array]:
        return [xp.bind(AbsGrad(x.dtype), grad, x.value)]

    def decompose(self, xp: Namespace, x: Array) -> Array:
        return x if self.dtype == BOOL else xp.abs(x)

    def masked(
        self, xp: Binder, inputs: Sequence[Saved | None], masks: Sequence[Array | None]
    ) -> Array:
        return xp.bind(Where(BOOL), masks[0], True, False)


@like_grad
def abs_grad(grad: object, x: object, *, out: object = None, stream: object = None) -> object:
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
    return invoke(_abs_grad, (x, grad), (), out, stream)


@Parser
def _abs_grad(x: Operand, grad: Operand) -> Parsed:
    require_number("x", x.dtype)
    require_number("grad", grad.dtype, "int float")
    dtype = promoted(leader([x, grad]), x, grad)
    if dtype.kind not in ("float", "complex"):
        raise TypeError(f"abs_grad cannot make dtype {dtype} from {grad.dtype} and {x.dtype}")
    return AbsGrad(dtype), (grad, x)


class AbsGrad(Elementwise):
    name = "abs_grad"
    inputs = scalars = broadcasts = ("grad", "x")

    def read_as(self, *inputs: Spec) -> Sequence[ElementType | None]:
        return self.dtype.real_part, self.dtype

    def saves(self, needed: Collection[str]) -> Collection[str]:
        return self.inputs if self.dtype.kind == "complex" and "x" in needed else ("x",)

    def vjp(self, xp: Namespace, outer: Array, grad: Saved, x: Saved) -> Sequence[Array | None]:
        if self.dtype.kind != "complex":
            return xp.bind(self, outer, x.value), None
        # Only the part of `outer` across the direction of x turns it.
        real, cells = self.dtype.real_part, xp.astype(x.value, self.dtype)
        direction, size = xp.bind(self, 1.0, cells), xp.bind(Abs(real), cells)
        along = (outer.conj() * direction).real
        if not x.needed:
            return along, None
        ratio = xp.astype(grad.value, real) / xp.bind(Where(real), size, size, 1)
        return along, xp.bind(Where(real), size, ratio, 0) * (outer - along * direction)

    def decompose(self, xp: Namespace, grad: Term, x: Term) -> Array:
        cells = xp.astype(x, self.dtype)
        slope = xp.where(cells != cells, cells, xp.sign(cells))
        return xp.where(cells == 0, 0, xp.astype(grad, self.dtype.real_part) * slope)
