"""The definitions of `lrn` and its gradient."""

import struct
from collections.abc import Collection, Sequence

from pyops._core.libraries import Array, Blocks, Namespace, Results, Saved, along_axis
from pyops._core.primitive import Inferred, Primitive
from pyops._core.spec import Spec, differ, require_number
from pyops._native.dtypes import FLOAT32, ElementType
from pyops._native.layout import Layout
from pyops._native.records import pack
from pyops._ops.pad.primitives import Pad

#: ``pyops_lrn_options``.
OPTIONS = struct.Struct("Ii2q3d2i")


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


class LrnGrad(_Window):
    dtype: ElementType

    name = "lrn_grad"
    inputs = ("grad", "x")

    def infer(self, grad: Spec, x: Spec) -> Spec:
        if differ(grad.shape, x.shape):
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

    def saves(self, needed: Collection[str]) -> Collection[str]:
        return self.inputs if "x" in needed else ("x",)

    def vjp(self, xp: Namespace, outer: Array, grad: Saved, given: Saved) -> Sequence[Array | None]:
        """The derivatives of ``sum(outer * lrn_grad(grad, x))``."""
        v, x = [xp.astype(each, _wide(self.dtype)) for each in (outer, given.value)]
        scale, power, slope = self._terms(xp, x)
        moved = self.sums(xp, x * v)
        of_grad = v * power + x * slope * moved
        if not given.needed:
            return of_grad, None
        g = xp.astype(grad.value, _wide(self.dtype))
        bent = g * slope * (v - 2 * self.weight * (self.beta + 1) * x * moved / scale)
        dx = x * self.sums(xp, bent, True) + v * self.sums(xp, g * x * slope, True)
        return of_grad, dx + g * slope * moved

    def decompose(self, xp: Namespace, grad: Array, given: Array) -> Array:
        g, x = [xp.astype(each, _wide(self.dtype)) for each in (grad, given)]
        _, power, slope = self._terms(xp, x)
        return xp.astype(g * power + x * self.sums(xp, g * x * slope, True), self.dtype)

    def chunked(self, blocks: Blocks, grad: Array, x: Array) -> Array:
        return self.whole_channels(blocks, grad, x)[0]
