"""`roll`."""

import math
import struct
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pyops._arguments import Integers, as_axis, as_count, as_items, holds
from pyops._core.invoke import invoke
from pyops._core.libraries import Array, Blocks, Namespace, Saved, Term, along_axis
from pyops._core.operands import Operand
from pyops._core.parser import Parsed, Parser
from pyops._core.primitive import Primitive, SharedAxis, other_axes
from pyops._core.signatures import like_x
from pyops._core.spec import Spec, broadcasts_to, is_empty, require_number
from pyops._native.dtypes import ElementType
from pyops._native.layout import Layout
from pyops._native.records import Value, pack
from pyops._ops.standard import modulo, over_features


@like_x
def roll(
    x: object,
    shift: object,
    axis: Integers | None = None,
    *,
    out: object = None,
    stream: object = None,
) -> object:
    """Move cells along some axes, and bring those that pass one end in at the other.

    This is `numpy.roll`, in one pass for any number of axes.

    Parameters
    ----------
    x : array_like
        Of any fixed-size dtype, with any strides.
    shift : int, sequence of int, or array_like
        How far cells move towards the end: one integer, or one for each of `axis`. Those of a
        repeated axis add up. With the shape (B, k), each sample of axis 0 has its own.
    axis : int or sequence of int, optional
        By default `x`, or each of its samples, rolls as if it were flat.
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
    >>> pyops.roll(np.array([[1, 2, 3], [4, 5, 6]]), (1, -1), (0, 1))
    array([[5, 6, 4],
           [2, 3, 1]])
    >>> pyops.roll(np.array([[1, 2, 3], [4, 5, 6]]), [[1], [2]], 1)
    array([[3, 1, 2],
           [5, 6, 4]])
    """
    if isinstance(shift, np.integer):
        shift = int(shift)
    if -(2**63) <= shift < 2**63 if type(shift) is int else _is_data(shift):
        return invoke(_roll, (x, shift), (None, axis), out, stream)
    return invoke(_roll, (x, None), (shift, axis), out, stream)


def _is_data(shift: object) -> bool:
    """Whether the kernel reads it. Any other shift is part of the plan."""
    if isinstance(shift, (tuple, list)):
        first = shift[0] if shift else 0
        return type(first) is not int and (
            isinstance(first, (tuple, list)) or getattr(first, "ndim", 0) > 0
        )
    if isinstance(shift, np.ndarray):
        return shift.ndim > 1
    return (
        isinstance(shift, memoryview)
        or hasattr(shift, "__array__")
        or hasattr(shift, "__dlpack__")
        or hasattr(shift, "__cuda_array_interface__")
    )


@Parser
def _roll(x: Operand, shift: Operand | None, fixed: object, axis: object) -> Parsed:
    rank, flat = len(x.shape), axis is None
    if axis is None:
        axes = tuple(range((shift is not None and len(shift.shape) == 2) - rank, 0))
    else:
        axes = tuple([as_axis(each, rank) - rank for each in as_items(axis)])
    if shift is not None:

        def by_data(cells: Spec, shifts: Spec) -> Roll:
            repeats = shifts.shape[-1] if not flat and len(axes) == 1 and shifts.shape else 1
            return Roll(axes * int(repeats), flat)

        return by_data, (x, shift.as_integers())

    given = [as_count(each, "shift") for each in as_items(fixed)]
    if flat or len(axes) == 1:
        given = [sum(given)]
    if len(given) not in (1, len(axes)):
        raise ValueError(f"shift {fixed!r} has {len(given)} values for {len(axes)} axes")
    sums = dict.fromkeys(axes, 0)
    for k, each in enumerate(axes):
        sums[each] = sums[each] + given[k % len(given)]

    def define(cells: Spec, shifts: None) -> Roll:
        if flat:
            return Roll(axes, True, (_narrowed(given[0], math.prod(cells.shape)),))
        narrowed = [_narrowed(total, cells.shape[each]) for each, total in sums.items()]
        return Roll(tuple(sums), False, tuple(narrowed))

    return define, (x, None)


def _narrowed(shift: int, extent: int) -> int:
    return shift % max(int(extent), 1) if type(shift) is int and abs(shift) >= 2**63 else shift


class Roll(Primitive):
    axes: tuple[int, ...]  # counted from the end
    flat: bool  # they are the last axes, and roll as one
    shifts: tuple[int, ...] | None = None  # in place of the input `shift`
    backwards: bool = False

    name = "roll"
    inputs = ("x", "shift")
    optional = scalars = portable = ("shift",)
    linear_in = ("x",)
    only_moves = True

    @property
    def along(self) -> tuple[int, ...] | None:
        return None if self.shifts is None else self.axes

    @property
    def columns(self) -> int:
        return 1 if self.flat else len(self.axes)

    def shared_axes(
        self, results: Sequence[Spec | None], x: Spec, shift: Spec | None
    ) -> Sequence[SharedAxis]:
        by_sample = shift is not None and shift.shape[:-1] == x.shape[:1]
        return [
            (axis, axis, 0 if by_sample and axis == 0 else None)
            for axis, _ in other_axes(self.axes, [x, x])
        ]

    def infer(self, x: Spec, shift: Spec | None) -> Spec:
        if shift is not None:
            require_number("shift", shift.dtype, "int")
            by_sample = len(shift.shape) > 1
            full = (*x.shape[:by_sample], self.columns)
            if not broadcasts_to(shift.shape, full):
                raise ValueError(f"shift has shape {shift.shape}; expected {full}")
            if by_sample and -len(x.shape) in self.axes:
                raise ValueError(
                    "axis 0 holds the samples, and cannot be rolled by a shift for each"
                )
        return x

    def read_as(self, x: Spec, shift: Spec | None) -> Sequence[ElementType | None]:
        return None, shift.dtype if shift is not None and not shift.shape else None

    def record(self, out: Layout, x: Layout, shift: Layout | Value | None) -> bytes:
        axes = struct.pack(f"{len(self.axes)}i", *self.axes)
        shifts = None if self.shifts is None else struct.pack(f"{self.columns}q", *self.shifts)
        return pack("roll", x, shift, out, axes, self.flat, self.backwards, shifts)

    def vjp(
        self, xp: Namespace, grad: Array, x: Saved, shift: Saved | None
    ) -> Sequence[Array | None]:
        back = replace(self, backwards=not self.backwards)
        return xp.bind(back, grad, None if shift is None else shift.value), None

    def batched(self, xp: Namespace, x: Array, shift: Term | None) -> Array:
        if shift is None or isinstance(shift, (int, float, complex)):
            return xp.bind(self, x, shift)
        if shift.ndim < 3:
            return xp.bind(self, x, over_features(shift, 2))
        count = x.shape[0] * x.shape[1]
        shifts = xp.broadcast_to(shift, (*x.shape[:2], self.columns)).reshape((count, self.columns))
        return xp.bind(self, x.reshape((count, *x.shape[2:])), shifts).reshape(x.shape)

    def decompose(self, xp: Namespace, x: Array, shift: Term | None) -> Array:
        if is_empty(x.shape):
            return x
        result, axes = self._flattened(x)
        if shift is None or isinstance(shift, (int, float, complex)):
            for axis, own in zip(axes, self._numbers(shift), strict=True):
                n = result.shape[axis]
                if type(n) is type(own) is int:
                    result = xp.concat(_swapped_parts(result, axis, own), axis)
                else:  # a tracer would assume that neither part ever has 0 cells, or 1
                    sources = xp.remainder(xp.arange(0, n) + (n - own % n), n)
                    result = xp.take(result, sources, axis)
            return result.reshape(x.shape)
        shifts = shift.reshape((1,) * (2 - shift.ndim) + tuple(shift.shape))
        for k, axis in enumerate(axes):
            n = result.shape[axis]
            moved = over_features(
                modulo(xp, shifts[:, 0 if holds(shifts.shape[1] == 1) else k], n), result.ndim
            )
            cells = over_features(xp.arange(0, n), -axis)
            sources = xp.remainder(cells + moved if self.backwards else cells + n - moved, n)
            result = xp.take_along_axis(result, xp.broadcast_to(sources, result.shape), axis)
        return result.reshape(x.shape)

    def chunked(self, blocks: Blocks, x: Array, shift: Term | None) -> Array:
        if getattr(shift, "ndim", 0) > 1 or hasattr(shift, "__dask_graph__"):
            raise NotImplementedError("with Dask, shift cannot be lazy, or differ by sample")
        if is_empty(x.shape):
            return x
        if self.flat:
            return _rolled_flat(blocks, x, self.axes, self._numbers(shift)[0])
        result = x
        for axis, own in zip(self.axes, self._numbers(shift), strict=True):
            if len(blocks.chunks(result)[axis]) == 1:
                inside = Roll((axis,), False, (own % result.shape[axis],))
                result = blocks.map(inside, result, None)[0]
            else:
                result = blocks.concat(_swapped_parts(result, axis, own), axis)
        return result

    def _flattened(self, x: Array) -> tuple[Array, tuple[int, ...]]:
        if not self.flat:
            return x, self.axes
        kept = x.ndim - len(self.axes)
        return x.reshape((*x.shape[:kept], math.prod(x.shape[kept:]))), (-1,)

    def _numbers(self, shift: object) -> list[int]:
        """The shift of each column, where all samples share them."""
        given = (
            np.broadcast_to(np.asarray(shift), self.columns).tolist()
            if self.shifts is None
            else self.shifts
        )
        return [-each if self.backwards else each for each in given]


def _rolled_flat(blocks: Blocks, x: Array, axes: tuple[int, ...], shift: int) -> Array:
    """Roll a lazy array as if it were flat, with no reshape, which not every Dask has.

    The cells that pass the end of the last axis have moved one step further along the others.
    """
    if len(axes) < 2:
        return Roll(axes, False, (shift,)).chunked(blocks, x, None) if axes else x
    steps, rest = divmod(shift, x.shape[axes[-1]])
    *passed, others = _swapped_parts(x, axes[-1], rest)
    moved = [_rolled_flat(blocks, each, axes[:-1], steps + 1) for each in passed]
    return blocks.concat([*moved, _rolled_flat(blocks, others, axes[:-1], steps)], axes[-1])


def _swapped_parts(x: Array, axis: int, shift: int) -> list[Array]:
    cut = -shift % x.shape[axis]
    return [x] if cut == 0 else [along_axis(x, axis, cut, None), along_axis(x, axis, None, cut)]
