"""`lrn` and its gradient."""

import math
import struct
from collections.abc import Sequence
from typing import Literal, SupportsFloat, SupportsIndex, overload

from pyops._arguments import as_axis, as_integer, as_real
from pyops._arrays.kind import HostArray
from pyops._core.invoke import Stage, Staged, invoke
from pyops._core.libraries import Array, Blocks, Namespace, Results, Saved, along_axis
from pyops._core.operands import Operand, leader, promoted
from pyops._core.primitive import Inferred, Primitive
from pyops._core.signatures import ArrayT, like_grad
from pyops._core.spec import Spec, require_number
from pyops._native.dtypes import FLOAT32, ElementType
from pyops._native.layout import Layout
from pyops._native.records import pack
from pyops._ops.pad_primitives import Pad

#: ``pyops_lrn_options``.
OPTIONS = struct.Struct("Ii2q3d2i")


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


@Stage.for_any_extents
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
) -> Staged:
    window = _window(x, size, alpha, beta, k, axis, average, before)
    return (LrnWithScale if return_scale else Lrn)(*window), (x,)


class _Window(Primitive):
    size: int
    alpha: float
    beta: float
    k: float
    axis: int  # counted from the end
    average: bool
    before: int

    @property
    def along(self) -> tuple[int, ...]:
        return (self.axis,)

    @property
    def weight(self) -> float:
        return self.alpha / self.size if self.average else self.alpha

    @property
    def window(self) -> tuple[int, float, float, float, int, bool, int]:
        return self.size, self.alpha, self.beta, self.k, self.axis, self.average, self.before

    def options(self) -> bytes:
        fields = self.axis, self.size, self.before, self.alpha, self.beta, self.k, self.average, 0
        return OPTIONS.pack(OPTIONS.size, *fields)

    def sums(self, xp: Namespace, cells: Array, mirrored: bool = False) -> Array:
        """Sum each channel's window, in standard operators."""
        channels, zeros = cells.shape[self.axis], (0,) * (-1 - self.axis)
        reach = [self.before, self.size - 1 - self.before][:: -1 if mirrored else 1]
        before, after = [min(n, channels) if type(channels) is int else n for n in reach]
        pad = Pad((before, *zeros), (after, *zeros), ("constant",) * -self.axis)
        padded = pad.decompose(xp, cells, None)
        parts = [along_axis(padded, self.axis, k, k + channels) for k in range(before + after + 1)]
        return sum(parts[1:], parts[0])

    def whole_channels(self, blocks: Blocks, *inputs: Array) -> Sequence[Array]:
        whole = [blocks.rechunk(each, self.axis, (each.shape[self.axis],)) for each in inputs]
        return blocks.map(self, *whole)


def _wide(dtype: ElementType) -> ElementType:
    return FLOAT32 if dtype.size == 2 else dtype.native


class Lrn(_Window):
    name = "lrn"
    inputs = ("x",)

    def infer(self, x: Spec) -> Spec:
        return x._replace(dtype=require_number("x", x.dtype, "float"))

    def record(self, out: Layout, x: Layout) -> bytes:
        return pack("lrn", x, out, None, self.options())

    def vjp(self, xp: Namespace, grad: Array, x: Saved) -> Sequence[Array]:
        return [xp.bind(LrnGrad(*self.window, x.dtype), grad, x.value)]

    def decompose(self, xp: Namespace, x: Array) -> Array:
        return LrnWithScale(*self.window).decompose(xp, x)[0]

    def chunked(self, blocks: Blocks, x: Array) -> Array:
        return self.whole_channels(blocks, x)[0]


class LrnWithScale(_Window):
    name = "lrn_with_scale"
    inputs = ("x",)
    results = ("out", "scale")

    def infer(self, x: Spec) -> Inferred:
        return Lrn(*self.window).infer(x), x._replace(dtype=_wide(x.dtype))

    def record(self, out: tuple[Layout, Layout], x: Layout) -> bytes:
        return pack("lrn", x, *out, self.options())

    def vjp(self, xp: Namespace, grad: Array, x: Saved) -> Sequence[Array]:
        return Lrn(*self.window).vjp(xp, grad, x)

    def decompose(self, xp: Namespace, x: Array) -> tuple[Array, Array]:
        cells = xp.astype(x, _wide(xp.dtype(x)))
        scale = self.k + self.weight * self.sums(xp, cells * cells)
        return xp.astype(cells * scale**-self.beta, xp.dtype(x)), scale

    def chunked(self, blocks: Blocks, x: Array) -> Results:
        return tuple(self.whole_channels(blocks, x))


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


@Stage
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
) -> Staged:
    window = _window(x, size, alpha, beta, k, axis, average, before)
    require_number("grad", grad.dtype, "float")
    return LrnGrad(*window, promoted(leader([x, grad]), x, grad)), (grad, x)


class LrnGrad(_Window):
    dtype: ElementType

    name = "lrn_grad"
    inputs = ("grad", "x")

    def infer(self, grad: Spec, x: Spec) -> Spec:
        if grad.shape != x.shape:
            raise ValueError(f"grad has shape {grad.shape}, but x has shape {x.shape}")
        return x._replace(dtype=self.dtype)

    def read_as(self, grad: Spec, x: Spec) -> Sequence[ElementType | None]:
        return self.dtype, self.dtype

    def record(self, dx: Layout, grad: Layout, x: Layout) -> bytes:
        return pack("lrn_grad", grad, x, dx, self.options())

    def _terms(self, xp: Namespace, x: Array) -> tuple[Array, Array, Array]:
        """The scale, its power, and twice the power's derivative in the window's sum."""
        scale = self.k + self.weight * self.sums(xp, x * x)
        power = scale**-self.beta
        return scale, power, -2 * self.weight * self.beta * power / scale

    def vjp(self, xp: Namespace, outer: Array, grad: Saved, given: Saved) -> Sequence[Array]:
        """The derivatives of ``sum(outer * lrn_grad(grad, x))``."""
        v, g, x = [xp.astype(each, _wide(self.dtype)) for each in (outer, grad.value, given.value)]
        scale, power, slope = self._terms(xp, x)
        moved = self.sums(xp, x * v)
        bent = g * slope * (v - 2 * self.weight * (self.beta + 1) * x * moved / scale)
        dx = x * self.sums(xp, bent, True) + v * self.sums(xp, g * x * slope, True)
        return v * power + x * slope * moved, dx + g * slope * moved

    def decompose(self, xp: Namespace, grad: Array, given: Array) -> Array:
        g, x = [xp.astype(each, _wide(self.dtype)) for each in (grad, given)]
        _, power, slope = self._terms(xp, x)
        return xp.astype(g * power + x * self.sums(xp, g * x * slope, True), self.dtype)

    def chunked(self, blocks: Blocks, grad: Array, x: Array) -> Array:
        return self.whole_channels(blocks, grad, x)[0]
