"""The definitions of `crop`, for one array and for a list, and of its gradient."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import TypeAlias, TypeVar, cast

from pyops._core.casts import require_safe_cast
from pyops._core.libraries import Array, Binder, Namespace, Saved, Term
from pyops._core.primitive import SharedAxis
from pyops._core.spec import Ragged, Spec, differ, require_number
from pyops._native.dtypes import BOOL, INT64, ElementType
from pyops._native.layout import Layout, Shape
from pyops._native.records import Table, Value, pack
from pyops._ops.crop.windows import Windows, arithmetic_dtype, picks_of
from pyops._ops.index_sample.primitives import IndexSampleGrad
from pyops._ops.standard import moved_back, over_features

_Field: TypeAlias = Layout | Value | None
_Crop = TypeVar("_Crop", bound="_Cropping")

#: The inputs of a crop after its sources.
_DATA = "start", "samples", "flip", "constant", "mean", "std"


def _by_value(spec: Spec | None) -> ElementType | None:
    return spec.dtype if spec is not None and not spec.shape else None


def _value(saved: Saved | None) -> Array | None:
    return None if saved is None else saved.value


def _widened(xp: Namespace, x: Array) -> Array:
    return xp.astype(x, arithmetic_dtype(xp.dtype(x)))


class _Cropping(Windows):
    """What a crop of one array and a crop of a list have in common."""

    shape: tuple[int, ...]  # a window's, on `axes`

    portable = _DATA
    optional = _DATA[1:]
    scalars = _DATA[2:]
    broadcasts = ("x", *_DATA[3:])
    only_moves = True

    @property
    def linear_in(self) -> tuple[str, ...]:  # type: ignore[override]
        return () if self.normalises else ("x", "constant")

    def constant_dtype(self, source: ElementType) -> ElementType:
        """The dtype that the source's cells are converted to."""
        result = self.dtype or source
        return arithmetic_dtype(source, result) if self.normalises else result

    def window_shape(self, source: Shape, start: Shape) -> Shape:
        lengths = [*start[:-1], *source[len(start) - 1 :]]
        for axis, length in zip(self.axes, self.shape, strict=True):
            lengths[axis] = length
        return tuple(lengths)

    def result(
        self,
        x: Spec,
        start: Spec,
        samples: Spec | None,
        flip: Spec | None,
        constant: Spec | None,
        mean: Spec | None,
        std: Spec | None,
    ) -> Spec:
        shape, dtype = self.window_shape(x.shape, start.shape), self.dtype or x.dtype
        self.require_fit(
            x.shape, shape, start, samples, flip, constant=constant, mean=mean, std=std
        )
        self.require_cells(x.shape, shape)
        require_safe_cast("x", x.dtype, dtype)
        if self.normalises:
            require_number("the normalised result", dtype, "float complex")
        return Spec(self.permuted(shape), dtype, x.order if self.permute is None else None)

    def read_as(
        self,
        x: Spec | Ragged,
        start: Spec,
        samples: Spec | None,
        flip: Spec | None,
        constant: Spec | None,
        mean: Spec | None,
        std: Spec | None,
    ) -> Sequence[ElementType | None]:
        own = x.dtype if isinstance(x, Spec) else x.dtypes[0]
        is_own = constant is not None and constant.dtype == own and constant.shape
        fill = own if is_own else self.constant_dtype(own)
        return None, None, None, _by_value(flip), fill, _by_value(mean), _by_value(std)

    def masked(
        self, xp: Binder, inputs: Sequence[Saved | None], masks: Sequence[Array | None]
    ) -> Array:
        if self.normalises:
            raise TypeError("crop cannot keep the mask of a masked array that it normalises")
        return super().masked(xp, inputs, masks)

    def on_masks(self: _Crop) -> _Crop:
        return replace(self, dtype=None, normalises=False)

    def saves(self, needed: Collection[str]) -> Collection[str]:
        windows = _DATA[:3] if "x" in needed or "constant" in needed else ()
        return *windows, "std", *["out"] * ("std" in needed)

    def backwards(self, xp: Namespace, shape: Shape, dtype: ElementType, std: object) -> "CropGrad":
        check = self.check and xp.drops_unused
        return CropGrad(self.axes, self.modes, self.permute, dtype, std is not None, check, shape)

    def source_gradients(
        self, xp: Namespace, grad: Array, sources: Sequence[Saved], *data: Array | None
    ) -> list[Array | None]:
        """`data` is start, samples, flip and std."""
        raise NotImplementedError

    def vjp(
        self,
        xp: Namespace,
        grad: Array,
        x: Saved | Sequence[Saved],
        start: Saved,
        samples: Saved | None,
        flip: Saved | None,
        constant: Saved | None,
        mean: Saved | None,
        std: Saved | None,
        out: Array | None = None,
    ) -> Sequence[object]:
        sources = [x] if isinstance(x, Saved) else x
        windows = start.value, _value(samples), _value(flip)
        of_sources: list[Array | None] = [None] * len(sources)
        if any(each.needed for each in sources):
            is_real = xp.dtype(grad).kind == "complex" and sources[0].dtype.kind != "complex"
            own = grad.real if is_real else grad
            of_sources = self.source_gradients(xp, own, sources, *windows, _value(std))

        def of_value(given: Saved | None) -> Array | None:
            if given is None or not given.needed:
                return None
            cells = _widened(xp, self.in_source_order(xp, grad))
            if std is not None:
                cells = cells / cast(Term, self.spread(std.value, grad.ndim, start.shape))
            if given is constant:
                falses = [xp.full(each.shape, False, BOOL) for each in sources]
                plain = replace(self.on_masks(), permute=None, check=False)
                cells = xp.where(xp.bind(plain, *falses, *windows, True, None, None), cells, 0)
            elif given is std:
                result = _widened(xp, self.in_source_order(xp, cast(Array, out)))
                cells = -cells * result.conj()
            else:
                cells = -cells
            return self.gathered(xp, cells, given.shape, start.shape)

        of_x = of_sources[0] if isinstance(x, Saved) else of_sources
        return of_x, None, None, None, *map(of_value, (constant, mean, std))

    def over_calls(
        self,
        xp: Namespace,
        rank: int,
        sources: Sequence[Array],
        length: int,
        start: Array,
        *data: Term | None,
    ) -> Array:
        """The rule for vmap, of sources that have the mapped axis where `mapped` wants it."""
        each, terms = self.mapped(xp, rank, length, start, *data)
        if start.ndim == 2:
            return xp.bind(each, *sources, *terms)
        found = xp.bind(replace(each, shape=(1, *self.shape)), *sources, *terms)
        place = self.unpermuted(range(rank))[0]
        shape = (*found.shape[:place], *start.shape[:2], *found.shape[place + 2 :])
        return xp.moveaxis(found.reshape(shape), place, 0)

    def cells(
        self,
        xp: Namespace,
        x: Array,
        start: Array,
        samples: Term | None,
        flip: Term | None,
        fill: Term | None,
    ) -> Array:
        """In standard operators, the windows of one array. `fill` is the spread constant."""
        if samples is not None:
            x = xp.take(x, picks_of(xp, cast(Array, samples), x.shape[0]), 0)
        dtype = self.constant_dtype(xp.dtype(x))
        return self.windows_of(xp, x, self.shape, start, flip, 0 if fill is None else fill, dtype)

    def finished(
        self,
        xp: Namespace,
        cells: Array,
        dtype: ElementType,
        start: Shape,
        mean: Term | None,
        std: Term | None,
    ) -> Array:
        """In standard operators, the steps after the windows are taken."""
        mean, std = [self.spread(each, cells.ndim, start) for each in (mean, std)]
        cells = cells if mean is None else cells - xp.astype(mean, xp.dtype(cells))
        cells = cells if std is None else cells / xp.astype(std, xp.dtype(cells))
        return xp.permute_dims(
            xp.astype(cells, self.dtype or dtype), self.permuted(range(cells.ndim))
        )


class Crop(_Cropping):
    name = "crop"
    inputs = ("x", *_DATA)

    infer = _Cropping.result

    def record(
        self, out: Layout, x: Layout, start: Layout, samples: Layout, *more: _Field
    ) -> bytes:
        return pack("crop", x, *self.packed(out, start, samples, *more))

    def shared_axes(
        self, results: Sequence[Spec | None], x: Spec, start: Spec, *others: Spec | None
    ) -> Sequence[SharedAxis]:
        cuts = self.cuts(x.shape, self.window_shape(x.shape, start.shape), start, *others)
        return [(out, source, *rest) for source, out, *rest in cuts]

    def source_gradients(
        self, xp: Namespace, grad: Array, sources: Sequence[Saved], *data: Array | None
    ) -> list[Array | None]:
        [x] = sources
        return [xp.bind(self.backwards(xp, x.shape, x.dtype, data[-1]), grad, *data)]

    def batched(self, xp: Namespace, x: Array, start: Array, *data: Term | None) -> Array:
        if start.ndim == 2:
            return self.over_calls(xp, x.ndim - 1, [x], 1, start, *data)
        return self.over_calls(xp, x.ndim - 1, [xp.moveaxis(x, 0, 1)], x.shape[1], start, *data)

    def decompose(
        self,
        xp: Namespace,
        x: Array,
        start: Array,
        samples: Term | None,
        flip: Term | None,
        constant: Term | None,
        *values: Term | None,
    ) -> Array:
        fill = self.spread(constant, x.ndim, start.shape)
        cells = self.cells(xp, x, start, samples, flip, fill)
        return self.finished(xp, cells, xp.dtype(x), start.shape, *values)


class CropList(_Cropping):
    """Its arrays lack the batch axis, which `axes` and `permute` still count."""

    name = "crop_list"
    inputs = ("*x", *_DATA)

    def infer(self, x: Ragged, start: Spec, *others: Spec | None) -> Spec:
        x.require_even(
            "x", [k for k in range(len(x.largest)) if k + 1 not in self.axes], "cropped", 1
        )
        for k, (shape, _, _) in enumerate(x.items() if x.has_empty else ()):
            self.require_cells((1, *shape), self.window_shape((1, *shape), (1, 0)), f"x[{k}]")
        return self.result(Spec((x.length, *x.largest), x.dtypes[0]), start, *others)

    def record(self, out: Layout, x: Table, start: Layout, samples: Layout, *more: _Field) -> bytes:
        return pack("crop", None, *x, *self.packed(out, start, samples, *more))

    def source_gradients(
        self, xp: Namespace, grad: Array, sources: Sequence[Saved], *data: Array | None
    ) -> list[Array | None]:
        start, samples, flip, std = cast(Array, data[0]), *data[1:]
        windows, plain = self.in_source_order(xp, grad), replace(self, permute=None)
        if std is not None:
            windows = _widened(xp, windows) / cast(Term, self.spread(std, grad.ndim, start.shape))
        if samples is not None:
            return plain.picked_gradients(xp, windows, sources, start, samples, flip)
        flips = xp.full(start.shape, False if flip is None else flip, BOOL)
        found: list[Array | None] = []
        for k, x in enumerate(sources):
            rows = slice(k, k + 1) if len(sources) > 1 else slice(None)
            back = plain.backwards(xp, (1, *x.shape), x.dtype, None)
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

    def batched(self, xp: Namespace, x: Sequence[Array], start: Array, *data: Term | None) -> Array:
        return self.over_calls(xp, x[0].ndim, x, len(x), start, *data)

    def decompose(
        self,
        xp: Namespace,
        x: Sequence[Array],
        start: Array,
        samples: Term | None,
        flip: Term | None,
        constant: Term | None,
        *values: Term | None,
    ) -> Array:
        fill = self.spread(constant, x[0].ndim + 1, start.shape)
        cells, *others = [self.cells(xp, each[None], start, None, flip, fill) for each in x]
        picks = xp.arange(0, len(x)) if samples is None else cast(Array, samples)
        picks = over_features(picks_of(xp, picks, len(x)), cells.ndim)
        for k, other in enumerate(others, 1):
            cells = xp.where(picks == k, other, cells)
        return self.finished(xp, cells, xp.dtype(x[0]), start.shape, *values)


class CropGrad(Windows):
    x_shape: tuple[int, ...]

    name = "crop_grad"
    inputs = ("grad", "start", "samples", "flip", "std")
    portable = inputs[1:]
    optional = inputs[2:]
    scalars = inputs[3:]
    broadcasts = ("std",)

    @property
    def linear_in(self) -> tuple[str, ...]:  # type: ignore[override]
        return () if self.normalises else ("grad",)

    def forwards(self, windows: Shape, dtype: ElementType, check: bool = False) -> Crop:
        shape = tuple([windows[axis] for axis in self.axes])
        return Crop(self.axes, self.modes, self.permute, dtype, self.normalises, check, shape)

    def infer(
        self, grad: Spec, start: Spec, samples: Spec | None, flip: Spec | None, std: Spec | None
    ) -> Spec:
        require_number("grad", grad.dtype, "float complex")
        windows = self.unpermuted(grad.shape)
        expected = self.forwards(windows, grad.dtype).window_shape(self.x_shape, start.shape)
        if differ(windows, expected):
            raise ValueError(
                f"grad has shape {grad.shape}, but start of shape {start.shape} and x_shape "
                f"{self.x_shape} give {self.permuted(expected)}"
            )
        self.require_fit(self.x_shape, windows, start, samples, flip, std=std)
        self.require_cells(self.x_shape, windows)
        order = grad.order if self.permute is None else None
        return Spec(self.x_shape, self.dtype or grad.dtype, order)

    def read_as(
        self, grad: Spec, start: Spec, samples: Spec | None, flip: Spec | None, std: Spec | None
    ) -> Sequence[ElementType | None]:
        return None, None, None, _by_value(flip), _by_value(std)

    def record(
        self, dx: Layout, grad: Layout, start: Layout, samples: Layout, flip: _Field, std: _Field
    ) -> bytes:
        return pack("crop_grad", dx, *self.packed(grad, start, samples, flip, None, None, std))

    def shared_axes(
        self, results: Sequence[Spec | None], grad: Spec, start: Spec, *others: Spec | None
    ) -> Sequence[SharedAxis]:
        return self.cuts(self.x_shape, self.unpermuted(grad.shape), start, *others)

    def saves(self, needed: Collection[str]) -> Collection[str]:
        return self.inputs if "std" in needed else self.inputs[1:]

    def vjp(
        self,
        xp: Namespace,
        outer: Array,
        grad: Saved,
        start: Saved,
        samples: Saved | None,
        flip: Saved | None,
        std: Saved | None,
    ) -> Sequence[Array | None]:
        crop = self.forwards(
            self.unpermuted(grad.shape), grad.dtype, self.check and xp.drops_unused
        )
        of_grad = xp.bind(crop, outer, *map(_value, (start, samples, flip, None, None, std)))
        if std is None or not std.needed:
            return of_grad, None, None, None, None
        product = self.in_source_order(xp, _widened(xp, of_grad) * _widened(xp, grad.value).conj())
        cells = -product / cast(Term, self.spread(std.value, outer.ndim, start.shape))
        return of_grad, None, None, None, self.gathered(xp, cells, std.shape, start.shape)

    def batched(self, xp: Namespace, grad: Array, start: Array, *data: Term | None) -> Array:
        count, rank, (length, *rest) = start.shape[0], grad.ndim - 1, self.x_shape or (1,)
        each, terms = self.mapped(xp, rank, length, start, *data)
        if start.ndim == 2:
            return xp.bind(replace(each, x_shape=(count, *self.x_shape)), grad, *terms)
        place = self.unpermuted(range(rank))[0]
        shape = (*grad.shape[1 : place + 1], count * start.shape[1], 1, *grad.shape[place + 2 :])
        windows = xp.moveaxis(grad, 0, place).reshape(shape)
        found = xp.bind(replace(each, x_shape=(length, count, *rest)), windows, *terms)
        return xp.moveaxis(found, 1, 0)

    def decompose(
        self,
        xp: Namespace,
        grad: Array,
        start: Array,
        samples: Term | None,
        flip: Term | None,
        std: Term | None,
    ) -> Array:
        windows = _widened(xp, self.in_source_order(xp, grad))
        if std is not None:
            windows = windows / cast(Term, self.spread(std, grad.ndim, start.shape))
        crop = self.forwards(windows.shape, INT64).on_masks()
        return moved_back(
            xp, windows, self.x_shape, lambda x: crop.cells(xp, x, start, samples, flip, 0)
        )
