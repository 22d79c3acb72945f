"""`stitch` and `tile_starts`."""

import struct
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Literal, cast

import numpy as np
from numpy.typing import NDArray

from pyops._arguments import Integers, as_shape, per_axis
from pyops._core.invoke import invoke
from pyops._core.libraries import Array, Namespace, Saved
from pyops._core.operands import Operand
from pyops._core.options import plain
from pyops._core.parser import Parsed, Parser
from pyops._core.primitive import SharedAxis
from pyops._core.signatures import like_tiles
from pyops._core.spec import Spec, differ, require_number
from pyops._native.dtypes import ElementType
from pyops._native.layout import Layout, Shape
from pyops._native.records import pack
from pyops._ops.crop.functions import as_crop_axes
from pyops._ops.crop.primitives import Crop
from pyops._ops.scatter.reductions import REDUCTIONS, Reducing, Ways, as_reduction, require_castable
from pyops._ops.standard import over_features
from pyops._ops.windows.primitive import Windows, value_of, widened


def tile_starts(shape: Integers, size: Integers, step: Integers | None = None) -> NDArray[np.int64]:
    """Return the starts of a grid of tiles that covers an array, for `crop` and `stitch`.

    Parameters
    ----------
    shape : int or sequence of int
        The extents of the k axes that are cut.
    size : int or sequence of int
        A tile's extent, or one for each axis.
    step : int or sequence of int, optional
        The distance between tiles, which is at most `size`; by default `size`. The last tile of an
        axis ends with it, and an axis that is shorter than `size` has the one start 0.

    Returns
    -------
    ndarray
        int64 of shape (N, k), in C order.

    Examples
    --------
    >>> pyops.tile_starts((3, 7), 3).tolist()
    [[0, 0], [0, 3], [0, 4]]
    """
    extents = as_shape(plain(shape, "shape"), "shape")
    sizes, steps = [
        as_shape(per_axis(plain(each, name), len(extents), name), name)
        for name, each in (("size", size), ("step", size if step is None else step))
    ]
    if not extents or not all(0 < own <= most for own, most in zip(steps, sizes, strict=True)):
        raise ValueError(f"tiles of size {sizes} and step {steps} do not cover the shape {extents}")
    starts = [
        [*range(0, extent - length, stride), max(extent - length, 0)]
        for extent, length, stride in zip(extents, sizes, steps, strict=True)
    ]
    grid = np.stack(np.meshgrid(*starts, indexing="ij"), -1, dtype=np.int64)
    return grid.reshape(-1, len(extents))


@like_tiles
def stitch(
    tiles: object,
    start: object,
    into: object,
    reduce: Literal["mean", "sum", "last"] = "mean",
    *,
    axes: Integers | None = None,
    samples: object = None,
    weight: object = None,
    check: bool = True,
    out: object = None,
    stream: object = None,
) -> object:
    """Put tiles back where `crop` took them, and reduce those that overlap.

    The result has the same bits on every run. What lies outside it is dropped.

    Parameters
    ----------
    tiles : array_like
        Axis 0 holds the tiles, unless `start` has the shape (k,).
    start, axes, samples, check
        As in `crop`, with up to four `axes`.
    into : sequence of int, or array
        The shape of a new result, or an array to start from. It stands for the `x` of `crop`, so
        its axis 0 is a batch too. A cell that no tile reaches is 0, or keeps its value.
    reduce : {"mean", "sum", "last"}, optional
        As in `scatter`.
    weight : array_like, optional
        Real numbers that broadcast to `tiles`. The sum is that of ``weight * tiles``, and the mean
        divides it by that of `weight`. Where that is 0, the cell counts as not reached.
    out : array, optional
        Receives the result. It may be `into` itself, and then only the cells that are reached are
        touched.
    stream : stream or int, optional
        The CUDA stream to allocate and run on, instead of the current one.

    Returns
    -------
    array
        Of the dtype of `into`, if that is an array, and else of `tiles`.

    Examples
    --------
    >>> pyops.stitch(np.array([[1.0, 1.0, 1.0], [3.0, 3.0, 3.0]]), [[0], [2]], (1, 6))
    array([[1., 1., 2., 3., 3., 0.]])
    """
    array, shape = (None, into) if _is_shape(into, tiles) else (into, None)
    operands = tiles, array, start, samples, weight
    return invoke(_stitch, operands, (shape, reduce, axes, check), out, stream)


def _is_shape(into: object, tiles: object) -> bool:
    if isinstance(into, np.ndarray):  # with one axis it could be the result only of such a tile
        return into.ndim == 1 and into.dtype.kind in "iu" and getattr(tiles, "ndim", 1) > 1
    if isinstance(into, (tuple, list)):
        return not any(isinstance(n, (float, list, tuple)) for n in into)
    return isinstance(into, (int, np.integer))


@Parser
def _stitch(
    tiles: Operand,
    into: Operand | None,
    start: Operand,
    samples: Operand | None,
    weight: Operand | None,
    shape: object,
    reduce: object,
    axes: object,
    check: object,
) -> Parsed:
    require_castable(tiles, into)
    chosen, has_batch, _ = as_crop_axes(len(tiles.shape), start, axes, None)
    primitive = Stitch(
        axes=chosen,
        has_batch=has_batch,
        permute=None,
        dtype=None,
        normalises=weight is not None,
        check=bool(check) and samples is not None,
        reduce=as_reduction(reduce, ("mean", "sum", "last")),
        shape=() if into is not None else as_shape(shape, "into"),
    )
    return primitive, (tiles, start.as_integers(), samples and samples.as_integers(), weight, into)


class Stitch(Reducing, Windows):
    """It `normalises` if it has a weight."""

    shape: tuple[int, ...]  # of a new result

    name = "stitch"
    inputs = ("tiles", "start", "samples", "weight", "into")
    portable = inputs[1:4]
    optional = inputs[2:]
    broadcasts = ("weight",)

    @property
    def linear_in(self) -> tuple[str, ...]:  # type: ignore[override]
        return () if self.normalises else ("tiles", "into")

    def trailing(self, shape: Shape, rank: int) -> int:
        return 0  # a weight broadcasts as in NumPy

    def free_axes(self, rank: int) -> list[int]:
        return []

    def infer(
        self, tiles: Spec, start: Spec, samples: Spec | None, weight: Spec | None, into: Spec | None
    ) -> Spec:
        shape, dtype = self.shape if into is None else into.shape, self.result_dtype(tiles, into)
        self.require_start(start)
        extents = tuple([tiles.shape[axis] for axis in self.axes])
        if len(shape) != len(tiles.shape) or differ(
            tiles.shape, self.with_extents(shape, start.shape, extents)
        ):
            raise ValueError(
                f"tiles has shape {tiles.shape}, which does not fit start of shape {start.shape} "
                f"and into of shape {shape}" + ", whose axis 0 is the batch" * self.has_batch
            )
        self.require_windows(shape, start.shape, samples, None, "into")
        self.require_values(tiles.shape, weight=weight)
        if weight is not None:
            require_number("tiles with a weight", dtype, "float complex")
            if self.reduce == "last":
                raise ValueError("weight is given, but reduce 'last' does not use it")
        return into or Spec(shape, dtype, tiles.order)

    def read_as(self, tiles: Spec, *others: Spec | None) -> Sequence[ElementType | None]:
        return None if others[-1] is None else others[-1].dtype, None, None, None, None

    def record(self, out: Layout, tiles: Layout, start: Layout, *others: Layout | None) -> bytes:
        axes = struct.pack(f"{len(self.axes)}i", *self.axes)
        return pack(
            "stitch",
            tiles,
            start,
            out,
            axes,
            *others,
            REDUCTIONS.index(self.reduce),
            not self.check,
        )

    def shared_axes(
        self, results: Sequence[Spec | None], tiles: Spec, *data: Spec | None
    ) -> Sequence[SharedAxis]:
        named = dict(zip(self.inputs[1:4], data, strict=False))
        cuts = self.cuts(cast(Spec, results[0]).shape, tiles.shape, **named)
        return [(*cut, None if data[-1] is None else cut[0]) for cut in cuts if cut[0] is not None]

    def saves(self, needed: Collection[str]) -> Collection[str]:
        return "start", "samples", "weight", *(("tiles", "out") if "weight" in needed else ())

    def crop(self, tiles: Shape, check: bool = False) -> Crop:
        extents, modes = tuple([tiles[axis] for axis in self.axes]), ("constant",) * len(self.axes)
        return self.converted(Crop, normalises=False, check=check, modes=modes, shape=extents)

    def vjp(
        self,
        xp: Namespace,
        grad: Array,
        tiles: Saved,
        start: Saved,
        samples: Saved | None,
        weight: Saved | None,
        into: Saved | None,
        out: Array | None = None,
    ) -> Sequence[Array | None]:
        places = start.value, value_of(samples)
        crop = self.crop(tiles.shape, self.check and xp.drops_unused)
        plain = replace(self, normalises=False, check=False, shape=grad.shape)
        order = over_features(
            xp.arange(1, (tiles.shape[0] if self.has_batch else 1) + 1), grad.ndim
        )
        pick, put, _ = ways = Ways(
            lambda cells: xp.bind(crop, cells, *places, None, None, None, None),
            lambda cells, reduce: xp.bind(
                replace(plain, reduce=reduce), cells, *places, None, None
            ),
            lambda: xp.broadcast_to(order, tiles.shape),
        )
        if weight is None:
            of_tiles, of_into = self.pulled_back(xp, ways, grad, tiles, into, None)
            return of_tiles, None, None, None, None if into is None else of_into
        shares, of_into, of_weight = widened(xp, grad), grad, None
        weights = xp.full(tiles.shape, weight.value, xp.dtype(shares).real_part)
        if self.reduce == "mean":
            totals = put(weights, "sum")
            shares = xp.where(totals != 0, shares / xp.where(totals != 0, totals, 1), 0)
            of_into = xp.where(totals != 0, 0, grad)
        shares = pick(shares)
        if weight.needed:
            apart = widened(xp, tiles.value)
            apart = apart - pick(widened(xp, cast(Array, out))) if self.reduce == "mean" else apart
            of_weight = shares * apart.conj()
        return shares * weights, None, None, of_weight, None if into is None else of_into

    def batched(
        self,
        xp: Namespace,
        tiles: Array,
        start: Array,
        samples: Array | None,
        weight: Array | None,
        into: Array | None,
    ) -> Array:
        count, shape = tiles.shape[0], self.shape if into is None else into.shape[1:]
        each, (*places, _, weights) = self.mapped(
            xp, tiles.ndim - 1, shape[0], start, samples, None, weight
        )
        if not self.has_batch:
            return xp.bind(replace(each, shape=(count, *shape)), tiles, *places, weights, into)
        flat = tiles.reshape((count * tiles.shape[1], 1, *tiles.shape[2:]))
        each = replace(each, shape=(shape[0], count, *shape[1:]))
        return xp.moveaxis(
            xp.bind(
                each, flat, *places, weights, None if into is None else xp.moveaxis(into, 0, 1)
            ),
            1,
            0,
        )

    def decompose(
        self,
        xp: Namespace,
        tiles: Array,
        start: Array,
        samples: Array | None,
        weight: Array | None,
        into: Array | None,
    ) -> Array:
        shape, crop = self.shape if into is None else into.shape, self.crop(tiles.shape)
        return self.reduced(
            xp, tiles, shape, lambda x: crop.cells(xp, x, start, samples, None, 0), into, weight
        )
