"""The definitions of `resize`, for one array and for a list, and of its gradient."""

import struct
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import TypeVar, cast

from pyops._arguments import holds
from pyops._core.libraries import Array, Binder, Blocks, Namespace, Saved, Term
from pyops._core.primitive import SharedAxis
from pyops._core.spec import Ragged, Spec, broadcasts_to, is_empty, require_number
from pyops._native.dtypes import BOOL, FLOAT32, FLOAT64, ElementType
from pyops._native.layout import Layout, Shape
from pyops._native.records import Field, Table, pack
from pyops._ops.resize.chunks import with_halos
from pyops._ops.resize.matrices import METHODS, Stretch, multiplied
from pyops._ops.standard import merged, moved_back, over_features
from pyops._ops.windows.primitive import Datum, Windows, arithmetic_dtype, picks_of
from pyops._ops.windows.returning import Returning
from pyops._ops.windows.taking import Taking

_Self = TypeVar("_Self", bound="_Stretched")
_Resize = TypeVar("_Resize", bound="_Resizing")

#: The inputs of a resize after its sources.
_DATA = "start", "samples", "flip", "constant", "mean", "std", "extent"

#: Where the result's cells lie if no window is given, in the order of `Alignment` in C++. All but
#: the first are for the drop-in of torch's interpolate, which exports as torch's own.
ALIGNMENTS = "edges", "corners", "float starts", "float centres"


def _shape_of(term: object) -> Shape:
    return getattr(term, "shape", ())


class _Stretched(Windows):
    """Windows of real numbers, each stretched over its result."""

    method: str
    antialias: bool
    crop_first: bool
    alignment: str
    steps: tuple[float, ...]  # of the first axes, if there is no extent; 0 for the whole source

    has_no_derivative_in = ("start", "extent")

    def rows(self, sources: Shape, samples: object, *places: object) -> Shape:
        """From the Specs or the arrays of the data."""
        if not self.has_batch:
            return (len(self.axes),)
        counts = [shape[0] for shape in map(_shape_of, places) if len(shape) == 2]
        counts = [*_shape_of(samples)[:1], *[n for n in counts if not holds(n == 1)], sources[0]]
        return counts[0], len(self.axes)

    def require_places(self, rows: Shape, **places: Spec | None) -> None:
        for name, given in places.items():
            if given is None:
                continue
            require_number(name, given.dtype, "int float")
            if not broadcasts_to(given.shape, rows):
                raise ValueError(
                    f"{name} has shape {given.shape}; expected {rows}, with a column for each of "
                    f"the axes {self.axes}"
                )

    def packed(
        self, windows: Layout, start: Datum, samples: Datum, flip: Datum, *others: Datum
    ) -> list[Field]:
        """Return the record's fields after the source."""
        in_order, *values = self.laid_out(windows, *others[:3])
        return [
            *(in_order, struct.pack(f"{len(self.axes)}i", *self.axes)),
            *(start, others[3], samples, flip, *values, METHODS.index(self.method)),
            *(self.antialias, self.crop_first, self.has_batch, not self.check),
            *(ALIGNMENTS.index(self.alignment), struct.pack(f"{len(self.steps)}d", *self.steps)),
        ]

    def full_start(self, xp: Namespace, count: int, sources: Shape, *data: Term | None) -> Array:
        """Under vmap, the start of every window of every call."""
        start, samples, flip, *_, extent = data
        specs = [Spec(_shape_of(each)[1:], BOOL) for each in (samples, start, flip, extent)]
        rows = self.rows(sources, *specs)
        given = merged(xp, 0 if start is None else start, count, rows[0] if rows[1:] else 1, 2)
        dtype = xp.dtype(cast(Array, given)) if hasattr(given, "ndim") else FLOAT64
        whole = count * rows[0] if rows[1:] else count, rows[-1]
        return xp.full(whole, cast(Term, given), dtype).reshape((count, *rows))

    def mapped(
        self: _Self, xp: Namespace, rank: int, sources: int, start: Array, *data: Term | None
    ) -> tuple[_Self, list[Term | None]]:
        *others, extent = data
        each, terms = Windows.mapped(self, xp, rank, sources, start, *others)
        count, rows = start.shape[0], start.shape[1] if self.has_batch else 1
        extent = merged(xp, extent, count, rows, 2)
        if not self.has_batch:
            return each, [*terms, extent]
        if extent is None:
            return replace(each, steps=(1.0,)), [*terms, None]
        dtype = xp.dtype(cast(Array, extent)) if hasattr(extent, "ndim") else FLOAT64
        extents = xp.full((count * rows, len(self.axes)), extent, dtype)
        return each, [*terms, xp.concat([xp.full((count * rows, 1), 1, dtype), extents], 1)]

    def shifted(self: _Self) -> _Self:
        """The same under vmap, where no data is given."""
        order = None if self.permute is None else (0, *[axis + 1 for axis in self.permute])
        return replace(
            self, axes=tuple([axis + 1 for axis in self.axes]), has_batch=False, permute=order
        )

    def whole(self, source: Shape, extents: Shape) -> list[float]:
        """The extent of the window on each axis, if none is given."""
        each_axis = zip_longest(self.axes, extents, self.steps)
        return [step * length if step else source[axis] for axis, length, step in each_axis]

    def stretches(
        self, xp: Namespace, source: Shape, extents: Shape, rows: Shape, *places: Term | None
    ) -> list[Stretch]:
        """In standard operators, each axis. `places` are start, flip and extent."""
        if self.alignment != "edges":
            raise NotImplementedError("export torch's own interpolate, not this one's operator")
        start, flip, extent = places
        starts = xp.full(rows, 0 if start is None else start, FLOAT64)
        flips = xp.full(rows, False if flip is None else flip, BOOL)
        found = []
        whole = self.whole(source, extents)
        for k, (axis, length) in enumerate(zip(self.axes, extents, strict=True)):
            own = xp.full(rows, whole[k] if extent is None else extent, FLOAT64)
            window = starts[..., k], own[..., k], flips[..., k]
            found.append(Stretch.of(xp, source[axis], length, *window, self.crop_first))
        return found


class _Resizing(Taking, _Stretched):
    """What a resize of one array and a resize of a list have in common."""

    portable = optional = _DATA
    scalars = ("start", *_DATA[2:])
    broadcasts = _DATA[3:6]

    def resized(self, x: Spec, start: Spec | None, *data: Spec | None) -> Spec:
        samples, flip, *_, extent = data
        rows = self.rows(x.shape, samples, start, extent, flip)
        self.require_places(rows, start=start, extent=extent)
        result = self.result(x, rows, *data[:5])
        if self.method != "nearest":
            require_number("x", x.dtype)
        if (x.dtype.kind == "complex") != (result.dtype.kind == "complex"):
            raise TypeError(f"x has dtype {x.dtype}, which resize does not cast to {result.dtype}")
        self.require_cells("x", x.shape, result, extent)
        return result

    def require_cells(self, name: str, source: Shape, result: Spec, extent: Spec | None) -> None:
        for axis in self.axes if extent is None and not is_empty(result.shape) else ():
            if holds(source[axis] == 0):
                raise ValueError(f"axis {axis} of {name} is empty, so there is nothing to resize")

    def masked(
        self, xp: Binder, inputs: Sequence[Saved | None], masks: Sequence[Array | None]
    ) -> Array:
        if self.method != "nearest":
            raise TypeError("x is a masked array, whose mask only the method 'nearest' keeps")
        return super().masked(xp, inputs, masks)

    def on_masks(self: _Resize) -> _Resize:
        alignment = "edges" if self.alignment == "corners" else self.alignment
        return replace(Taking.on_masks(self), method="nearest", alignment=alignment)

    def cells(self, xp: Namespace, x: Array, rows: Shape, *data: Term | None) -> Array:
        """In standard operators, the windows of one array, before they are normalised."""
        start, samples, flip, constant, extent = data
        own, fill = xp.dtype(x), self.spread(0 if constant is None else constant, x.ndim)
        dtype = self.constant_dtype(own)
        if samples is not None:
            x = xp.take(x, picks_of(xp, cast(Array, samples), x.shape[0]), 0)
        x = xp.broadcast_to(x, (*rows[:-1], *x.shape[self.has_batch :]))
        stretches = self.stretches(xp, x.shape, self.shape, rows, start, flip, extent)
        if self.method != "nearest":
            is_wide = own.kind == "int" and own.size > 2
            x = xp.astype(x, arithmetic_dtype(own, dtype, FLOAT64 if is_wide else FLOAT32))

        def along(cells: Array, axis: int) -> Array:
            spread = (
                cells[(slice(None), *[None] * (axis - 1), slice(None), 0)]
                if self.has_batch
                else cells[0, :, 0]
            )
            return over_features(spread, x.ndim - (0 if self.has_batch else axis))

        for axis, length, stretch in zip(self.axes, self.shape, stretches, strict=True):
            lengths = (*x.shape[:axis], length, *x.shape[axis + 1 :])
            if is_empty(x.shape) or is_empty(lengths):
                x = xp.full(lengths, 0, xp.dtype(x))
            elif self.method == "nearest":
                sources = xp.broadcast_to(along(stretch.nearest(xp), axis), lengths)
                x = xp.take_along_axis(x, sources, axis)
            else:
                weights = stretch.weights(xp, self.method, self.antialias)
                x = multiplied(xp, x, xp.moveaxis(weights, 1, 2), axis)
        if own.kind in ("bool", "int") and self.method != "nearest":
            bits = 1 if own.kind == "bool" else 8 * own.size - own.name.startswith("int")
            greatest = (2**bits - 1) >> 11 * (bits > 53) << 11 * (bits > 53)  # a float64 holds it
            x = xp.clip(x, -float(2**bits) * own.name.startswith("int"), float(greatest))
            x = xp.round(x) if dtype.kind in ("bool", "int") else x
        x = xp.astype(x, dtype)
        for axis, stretch in zip(self.axes, stretches, strict=True):
            if start is not None or extent is not None:
                x = xp.where(along(stretch.is_inside, axis), x, xp.astype(cast(Term, fill), dtype))
        return x


class Resize(_Resizing):
    name = "resize"
    inputs = ("x", *_DATA)

    stays_on_host = _DATA

    infer = _Resizing.resized

    def record(self, out: Layout, x: Layout, *data: Datum) -> bytes:
        return pack("resize", x, *self.packed(out, *data))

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
        return [xp.bind(self.backwards(xp, ResizeGrad, x.shape, x.dtype, data[3]), grad, *data)]

    def batched(self, xp: Namespace, x: Array, *data: Term | None) -> Array:
        if not any(hasattr(each, "ndim") for each in data):
            return xp.bind(self.shifted(), x, *data)
        return self.over_calls(
            xp, x, self.full_start(xp, x.shape[0], x.shape[1:], *data), *data[1:]
        )

    def chunked(self, blocks: Blocks, x: Array, *data: Term | None) -> Array:
        start, samples, flip, _, *values, extent = data
        values = [self.spread(each, x.ndim) for each in values]
        uneven = {k for each in values for k, n in enumerate(_shape_of(each)) if n > 1}
        if any(each is not None for each in (start, samples, flip, extent)) or uneven & {
            *self.axes
        }:
            raise NotImplementedError("a Dask array is resized only as a whole, with no windows")
        for axis in uneven:
            x = blocks.rechunk(x, axis, (x.shape[axis],))
        sizes, cuts = [*blocks.chunks(x)], []
        for axis, length in zip(self.axes, self.shape, strict=True):
            x, cut = with_halos(blocks, x, axis, length, self.method, self.antialias)
            sizes[axis] = tuple(cut.lengths)
            cuts.append(cut)

        def of_chunk(field: int) -> Callable[[Shape], list[float]]:
            return lambda place: [
                cut[field][place[k]] for k, cut in zip(self.axes, cuts, strict=True)
            ]

        def choose(place: Shape) -> Resize:
            return replace(self, permute=None, shape=cast(Shape, tuple(of_chunk(0)(place))))

        inputs = of_chunk(1), None, None, None, *values, of_chunk(2)
        found = blocks.map_each(choose, sizes, x, *inputs, dtype=self.dtype)
        return found if self.permute is None else blocks.permute_dims(found, self.permute)

    def decompose(self, xp: Namespace, x: Array, *data: Term | None) -> Array:
        start, samples, flip, constant, mean, std, extent = data
        rows = self.rows(x.shape, samples, start, extent, flip)
        cells = self.cells(xp, x, rows, start, samples, flip, constant, extent)
        return self.finished(xp, cells, xp.dtype(x), mean, std)


class ResizeList(_Resizing):
    """Its arrays lack the batch axis, which `axes` and `permute` still count."""

    name = "resize_list"
    inputs = ("*x", *_DATA)

    def infer(self, x: Ragged, *data: Spec | None) -> Spec:
        result = self.resized(self.stacked(x, "resized"), *data)
        for k, (shape, _, _) in enumerate(x.items() if x.has_empty else ()):
            self.require_cells(f"x[{k}]", (1, *shape), result, data[-1])
        return result

    def record(self, out: Layout, x: Table, *data: Datum) -> bytes:
        return pack("resize", None, *x, *self.packed(out, *data))

    def source_gradients(
        self, xp: Namespace, grad: Array, sources: Sequence[Saved], *data: Array | None
    ) -> list[Array | None]:
        """A call for each array. Where samples pick, the others' windows get an extent of 0."""
        start, samples, flip, std, extent = data
        windows = self.in_source_order(xp, grad) if std is None else self.divided(xp, grad, std)
        plain, count = replace(self, permute=None, check=False), len(sources)
        rows = windows.shape[0], len(self.axes)
        picks = None if samples is None else picks_of(xp, samples, count)[:, None]
        found: list[Array | None] = []
        for k, x in enumerate(sources):
            own = slice(k, k + 1) if count > 1 and picks is None else slice(None)
            places = [
                each[own] if len(_shape_of(each)) == 2 and each.shape[0] > 1 else each  # type: ignore[index, union-attr]
                for each in (start, flip, extent)
            ]
            if picks is not None:
                whole = [xp.full((), n, FLOAT64) for n in self.whole((1, *x.shape), self.shape)]
                extents = xp.full(rows, xp.stack(whole) if extent is None else extent, FLOAT64)
                places[2] = xp.where(picks == k, extents, 0)
            back = plain.backwards(xp, ResizeGrad, (1, *x.shape), x.dtype, None)
            terms = windows[own], places[0], None, places[1], None, places[2]
            found.append(xp.bind(back, *terms)[0] if x.needed else None)
        return found

    def batched(self, xp: Namespace, x: Sequence[Array], *data: Term | None) -> Array:
        return self.over_calls(
            xp, x, self.full_start(xp, x[0].shape[0], (len(x),), *data), *data[1:]
        )

    def decompose(self, xp: Namespace, x: Sequence[Array], *data: Term | None) -> Array:
        start, samples, flip, constant, mean, std, extent = data
        rows = self.rows((len(x),), samples, start, extent, flip)
        windows = [
            self.cells(xp, each[None], rows, start, None, flip, constant, extent) for each in x
        ]
        return self.finished(xp, self.chosen(xp, windows, samples), xp.dtype(x[0]), mean, std)


class ResizeGrad(Returning, _Stretched):
    name = "resize_grad"
    inputs = ("grad", "start", "samples", "flip", "std", "extent")
    portable = optional = inputs[1:]
    scalars = ("start", *inputs[3:])
    broadcasts = ("std",)

    def forwards(self, windows: Shape, dtype: ElementType, check: bool = False) -> Resize:
        return self.converted(Resize, dtype=dtype, check=check, shape=self.extents(windows))

    def rows_of(self, grad: Shape) -> Shape:
        return *self.unpermuted(grad)[: self.has_batch], len(self.axes)

    def infer(self, grad: Spec, start: Spec | None, *data: Spec | None) -> Spec:
        rows = self.rows_of(grad.shape)
        self.require_places(rows, start=start, extent=data[-1])
        return self.result(grad, rows, *data[:-1])

    def record(self, dx: Layout, grad: Layout, *data: Datum) -> bytes:
        return pack("resize_grad", dx, *self.packed(grad, *data[:3], None, None, *data[3:]))

    def batched(self, xp: Namespace, grad: Array, *data: Term | None) -> Array:
        count, rows = grad.shape[0], self.rows_of(grad.shape[1:])
        if not any(hasattr(each, "ndim") for each in data):
            return xp.bind(replace(self.shifted(), x_shape=(count, *self.x_shape)), grad, *data)
        return self.over_calls(xp, grad, self.full_start(xp, count, rows, *data), *data[1:])

    def decompose(self, xp: Namespace, grad: Array, *data: Term | None) -> Array:
        start, samples, flip, std, extent = data
        cells, rows = self.divided(xp, grad, std), self.rows_of(grad.shape)
        if is_empty(cells.shape) or is_empty(self.x_shape):
            return xp.full(self.x_shape, 0, xp.dtype(cells))
        places = start, flip, extent
        stretches = self.stretches(xp, self.x_shape, self.extents(cells.shape), rows, *places)
        for axis, stretch in zip(self.axes, stretches, strict=True):
            cells = multiplied(xp, cells, stretch.weights(xp, self.method, self.antialias), axis)
        if samples is not None:
            picks = picks_of(xp, cast(Array, samples), self.x_shape[0])
            return moved_back(xp, cells, self.x_shape, lambda x: xp.take(x, picks, 0))
        is_shared = self.has_batch and holds(self.x_shape[0] == 1)
        return xp.sum(cells, [0], keepdims=True) if is_shared else cells
