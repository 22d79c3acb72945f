"""The definitions of `crop`, for one array and for a list, and of its gradient."""

import math
import struct
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import TypeVar, cast

import numpy as np

from pyops._arguments import holds
from pyops._arrays.kind import HostArray
from pyops._core.libraries import Array, Blocks, Namespace, Saved, Term
from pyops._core.primitive import SharedAxis
from pyops._core.spec import Ragged, Spec, is_empty
from pyops._native.dtypes import BOOL, INT64, ElementType
from pyops._native.layout import Layout, Shape
from pyops._native.records import MODE_CODES, Field, Table, pack
from pyops._ops.crop.chunks import Concat, pieces
from pyops._ops.index_sample.primitives import IndexSampleGrad
from pyops._ops.modes import period_of, source_cells
from pyops._ops.standard import modulo, moved_back, over_features, saturated
from pyops._ops.windows.primitive import Datum, Windows, picks_of
from pyops._ops.windows.returning import Returning
from pyops._ops.windows.taking import Taking

_Self = TypeVar("_Self", bound="_Indexed")

#: The inputs of a crop after its sources.
_DATA = "start", "samples", "flip", "constant", "mean", "std"


class _Indexed(Windows):
    """Windows of whole cells, which may reach outside the source."""

    modes: tuple[str, ...]

    def require_cells(self, source: Shape, windows: Shape, name: str = "x") -> None:
        for axis, mode in zip(self.axes, self.modes, strict=True):
            if mode != "constant" and holds(source[axis] == 0) and not is_empty(windows):
                raise ValueError(
                    f"axis {axis} of {name} is empty, and only 'constant' extends that"
                )

    def packed(
        self, windows: Layout, start: Datum, samples: Datum, flip: Datum, *values: Datum
    ) -> list[Field]:
        """Return the record's fields after the source."""
        in_order, *spread = self.laid_out(windows, *values)
        words = struct.Struct(f"{len(self.axes)}i").pack
        tables = words(*self.axes), words(*[MODE_CODES[mode] for mode in self.modes])
        return [start, in_order, *tables, samples, flip, *spread, not self.check]

    def mapped(
        self: _Self, xp: Namespace, rank: int, sources: int, start: Array, *data: Term | None
    ) -> tuple[_Self, list[Term | None]]:
        each, terms = Windows.mapped(self, xp, rank, sources, start, *data)
        own = ["edge" if start.shape[0] else "constant"] * self.has_batch
        return replace(each, modes=(*own, *self.modes)), terms


class _Cropping(Taking, _Indexed):
    """What a crop of one array and a crop of a list have in common."""

    portable = _DATA
    optional = _DATA[1:]
    scalars = _DATA[2:]
    broadcasts = ("x", *_DATA[3:])

    batched = Taking.over_calls

    def cropped(self, x: Spec, start: Spec, *others: Spec | None) -> Spec:
        self.require_start(start)
        result = self.result(x, start.shape, *others)
        self.require_cells(x.shape, result.shape)
        return result

    def cells(
        self,
        xp: Namespace,
        x: Array,
        start: Array,
        samples: Term | None,
        flip: Term | None,
        constant: Term | None,
    ) -> Array:
        """In standard operators, the windows of one array."""
        if samples is not None:
            x = xp.take(x, picks_of(xp, cast(Array, samples), x.shape[0]), 0)
        dtype, fill = self.constant_dtype(xp.dtype(x)), self.spread(constant, x.ndim)
        flips = None if flip is None else xp.full(start.shape, flip, BOOL)
        x = xp.broadcast_to(x, (*start.shape[:-1], *x.shape[self.has_batch :]))
        outside = []
        each_axis = zip(self.axes, self.modes, self.shape, strict=True)
        for k, (axis, mode, length) in enumerate(each_axis):
            extent, lengths = x.shape[axis], (*x.shape[:axis], length, *x.shape[axis + 1 :])
            # It is first brought near the source, where no sum can overflow.
            first = over_features(start[..., k], x.ndim)
            if mode in ("constant", "edge"):
                first = xp.clip(saturated(xp, first), -length, extent)
            else:
                first = modulo(xp, first, period_of(extent, mode))
            cells = over_features(xp.arange(0, length), x.ndim - axis)
            if flips is not None:
                cells = xp.where(over_features(flips[..., k], x.ndim), length - 1 - cells, cells)
            positions = first + cells
            if mode == "constant":
                outside.append((positions < 0) | (positions >= extent))
            if holds(extent == 0):
                x = xp.full(lengths, 0, xp.dtype(x))
            else:
                sources = source_cells(xp, positions, extent, mode)
                x = xp.take_along_axis(x, xp.broadcast_to(sources, lengths), axis)
        x = xp.astype(x, dtype)
        for each in outside:
            x = xp.where(each, xp.astype(0 if fill is None else fill, dtype), x)
        return x


class Crop(_Cropping):
    name = "crop"
    inputs = ("x", *_DATA)

    stays_on_host = _DATA

    infer = _Cropping.cropped

    def record(self, out: Layout, x: Layout, *data: Datum) -> bytes:
        return pack("crop", x, *self.packed(out, *data))

    def shared_axes(
        self, results: Sequence[Spec | None], x: Spec, *data: Spec | None
    ) -> Sequence[SharedAxis]:
        windows = self.unpermuted(cast(Spec, results[0]).shape)
        cuts = self.cuts(x.shape, windows, **dict(zip(_DATA, data, strict=True)))
        return [(out, source, *rest) for source, out, *rest in cuts]

    def source_gradients(
        self, xp: Namespace, grad: Array, sources: Sequence[Saved], *data: Array | None
    ) -> list[Array | None]:
        [x] = sources
        return [xp.bind(self.backwards(xp, CropGrad, x.shape, x.dtype, data[-1]), grad, *data)]

    def pieces(
        self, x: Array, start: HostArray, samples: HostArray | None, concat: Concat
    ) -> Iterator[tuple[Array, list[int]]]:
        return pieces(x, self.axes, self.shape, self.modes, start, samples, self.check, concat)

    def chunked(self, blocks: Blocks, x: Array, *data: Term | None) -> Array:
        """Each window is a chunk of the result."""
        start, samples, flip, *values = cast(Sequence[HostArray], data)
        flips = np.broadcast_to(False if flip is None else flip, start.shape)
        found, alone = [], replace(self, check=False)
        whole = self.with_extents(x.shape, start.shape, self.shape)
        spread = [self.spread(cast(Term, each), x.ndim) for each in values]
        for row, (part, first) in enumerate(self.pieces(x, start, samples, blocks.concat)):
            rows = slice(row, row + 1) if self.has_batch else ...
            own = [
                v[rows] if np.ndim(v) and len(v) > 1 else v
                for v in cast(Sequence[HostArray], spread)
            ]
            for axis, extent in enumerate(part.shape):
                part = blocks.rechunk(part, axis, (extent,))
            sizes = self.permuted(
                [(1,) if k < self.has_batch else (n,) for k, n in enumerate(whole)]
            )
            inputs = np.reshape(first, flips[rows].shape), None, flips[rows], *own
            found.append(
                blocks.map_each(lambda place: alone, sizes, part, *inputs, dtype=self.dtype)
            )
        if not found:
            raise NotImplementedError("a crop of a Dask array needs at least one window")
        return blocks.concat(found, self.unpermuted(range(x.ndim))[0]) if found[1:] else found[0]

    def decompose(self, xp: Namespace, x: Array, start: Array, *data: Term | None) -> Array:
        return self.finished(xp, self.cells(xp, x, start, *data[:3]), xp.dtype(x), *data[3:])


class CropList(_Cropping):
    """Its arrays lack the batch axis, which `axes` and `permute` still count."""

    name = "crop_list"
    inputs = ("*x", *_DATA)

    def infer(self, x: Ragged, start: Spec, *others: Spec | None) -> Spec:
        whole = self.stacked(x, "cropped")
        for k, (shape, _, _) in enumerate(x.items() if x.has_empty else ()):
            windows = self.with_extents((1, *shape), (1, 0), self.shape)
            self.require_cells((1, *shape), windows, f"x[{k}]")
        return self.cropped(whole, start, *others)

    def record(self, out: Layout, x: Table, *data: Datum) -> bytes:
        return pack("crop", None, *x, *self.packed(out, *data))

    def source_gradients(
        self, xp: Namespace, grad: Array, sources: Sequence[Saved], *data: Array | None
    ) -> list[Array | None]:
        start, samples, flip, std = cast(Array, data[0]), *data[1:]
        windows = self.in_source_order(xp, grad) if std is None else self.divided(xp, grad, std)
        plain = replace(self, permute=None)
        if samples is not None:
            return plain.picked_gradients(xp, windows, sources, start, samples, flip)
        flips = xp.full(start.shape, False if flip is None else flip, BOOL)
        found: list[Array | None] = []
        for k, x in enumerate(sources):
            rows = slice(k, k + 1) if len(sources) > 1 else slice(None)
            back = plain.backwards(xp, CropGrad, (1, *x.shape), x.dtype, None)
            own = windows[rows], start[rows], None, flips[rows], None
            found.append(xp.bind(back, *own)[0] if x.needed else None)
        return found

    def picked_gradients(
        self, xp: Namespace, windows: Array, sources: Sequence[Saved], *data: Array | None
    ) -> list[Array | None]:
        """Crop the numbers of all the sources' cells, and add each term where its number says."""
        starts = [*accumulate([math.prod(x.shape) for x in sources], initial=0)]
        parts = [slice(*pair) for pair in pairwise(starts)]
        numbers = xp.arange(0, starts[-1])
        numbered = [numbers[part].reshape(x.shape) for part, x in zip(parts, sources, strict=True)]
        move = replace(self.on_masks(), check=self.check and xp.drops_unused)
        origins = xp.bind(move, *numbered, *data, -1, None, None).reshape((-1,))
        add = IndexSampleGrad(-1, "fill", -1, starts[-1], (), True)
        wide = xp.astype(windows, max(xp.dtype(windows), sources[0].dtype, key=lambda d: d.size))
        sums = xp.bind(add, wide.reshape((-1,)), origins)
        return [sums[part].reshape(x.shape) for part, x in zip(parts, sources, strict=True)]

    def decompose(
        self,
        xp: Namespace,
        x: Sequence[Array],
        start: Array,
        samples: Term | None,
        *data: Term | None,
    ) -> Array:
        windows = [self.cells(xp, each[None], start, None, *data[:2]) for each in x]
        return self.finished(xp, self.chosen(xp, windows, samples), xp.dtype(x[0]), *data[2:])


class CropGrad(Returning, _Indexed):
    name = "crop_grad"
    inputs = ("grad", "start", "samples", "flip", "std")
    portable = inputs[1:]
    optional = inputs[2:]
    scalars = inputs[3:]
    broadcasts = ("std",)

    batched = Returning.over_calls

    def forwards(self, windows: Shape, dtype: ElementType, check: bool = False) -> Crop:
        return self.converted(Crop, dtype=dtype, check=check, shape=self.extents(windows))

    def infer(self, grad: Spec, start: Spec, *others: Spec | None) -> Spec:
        self.require_start(start)
        result = self.result(grad, start.shape, *others)
        self.require_cells(self.x_shape, grad.shape)
        return result

    def record(
        self, dx: Layout, grad: Layout, start: Layout, samples: Datum, flip: Datum, std: Datum
    ) -> bytes:
        return pack("crop_grad", dx, *self.packed(grad, start, samples, flip, None, None, std))

    def decompose(self, xp: Namespace, grad: Array, start: Array, *data: Term | None) -> Array:
        samples, flip, std = data
        windows = self.divided(xp, grad, std)
        crop = self.forwards(windows.shape, INT64).on_masks()
        return moved_back(
            xp, windows, self.x_shape, lambda x: crop.cells(xp, x, start, samples, flip, 0)
        )
