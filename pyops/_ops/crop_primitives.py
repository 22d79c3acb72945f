"""The definitions of `crop`, for one array and for a list, and of its gradient."""

import struct
from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar, TypeAlias, cast

from pyops._core.casts import require_safe_cast
from pyops._core.libraries import Array, Binder, Namespace, Results, Saved, Term
from pyops._core.primitive import SharedAxis
from pyops._core.spec import Spec, require_number
from pyops._native.dtypes import BOOL, FLOAT32, FLOAT64, INT64, ElementType
from pyops._native.layout import Layout, Shape
from pyops._native.records import Value, pack
from pyops._ops.crop_windows import Windows
from pyops._ops.lengths import over_features, saturated
from pyops._ops.moved_back import moved_back

_Field: TypeAlias = Layout | Value | None

#: The inputs of `Crop` after its sources.
_DATA = "start", "samples", "flip", "constant", "mean", "std"


def _by_value(spec: Spec | None) -> ElementType | None:
    return spec.dtype if spec is not None and not spec.shape else None


def _value(saved: Saved | None) -> Array | None:
    return None if saved is None else saved.value


def _widened(xp: Namespace, x: Array, *others: ElementType) -> Array:
    """Give it the dtype in which cells of it and of `others` are normalised."""
    own = xp.dtype(x)
    if own.kind == "complex":
        return x
    wide = [each for each in (own, *others) if each.size == 8 and each.kind != "complex"]
    return xp.astype(x, FLOAT64 if wide else FLOAT32)


class Crop(Windows):
    shape: tuple[int, ...]  # a window's, on `axes`

    name = "crop"
    inputs = ("x", *_DATA)
    portable = _DATA
    optional = _DATA[1:]
    scalars = _DATA[2:]
    broadcasts: ClassVar[tuple[str, ...]] = ("x",)
    only_moves = True

    @property
    def linear_in(self) -> tuple[str, ...]:  # type: ignore[override]
        return () if self.normalises else ("x", "constant")

    def source_of(self, *sources: Spec) -> Spec:
        return sources[0]

    def window_shape(self, source: Shape, start: Shape) -> Shape:
        lengths = [*start[:-1], *source[len(start) - 1 :]]
        for axis, length in zip(self.axes, self.shape, strict=True):
            lengths[axis] = length
        return tuple(lengths)

    def infer(self, *inputs: Spec | None) -> Spec:
        x, start = self.source_of(*cast(Sequence[Spec], inputs[:-6])), cast(Spec, inputs[-6])
        samples, flip, constant, mean, std = inputs[-5:]
        shape, dtype = self.window_shape(x.shape, start.shape), self.dtype or x.dtype
        self.require_fit(
            x.shape, shape, start, samples, flip, constant=constant, mean=mean, std=std
        )
        self.require_cells(x.shape, shape)
        require_safe_cast("x", x.dtype, dtype)
        if self.normalises:
            require_number("the normalised result", dtype, "float complex")
        return Spec(self.permuted(shape), dtype, x.order if self.permute is None else None)

    def read_as(self, *inputs: Spec | None) -> Sequence[ElementType | None]:
        flip, _, mean, std = map(_by_value, inputs[-4:])
        return *[None] * (len(inputs) - 4), flip, cast(Spec, inputs[0]).dtype, mean, std

    def record(
        self, out: Layout, x: Layout, start: Layout, samples: Layout, *more: _Field
    ) -> bytes:
        return pack("crop", 0, x, *self.packed(out, start, samples, *more))

    def shared_axes(
        self, results: Sequence[Spec | None], *inputs: Spec | None
    ) -> Sequence[SharedAxis]:
        x, start = cast(Sequence[Spec], inputs[:2])
        cuts = self.cuts(x.shape, self.window_shape(x.shape, start.shape), start, *inputs[2:])
        return [(out, source, *others) for source, out, *others in cuts]

    def masked(
        self, xp: Binder, inputs: Sequence[Saved | None], masks: Sequence[Array | None]
    ) -> Array:
        if self.normalises:
            raise TypeError("crop cannot keep the mask of a masked array that it normalises")
        return super().masked(xp, inputs, masks)

    def on_masks(self) -> "Crop":
        return replace(self, dtype=None, normalises=False)

    def backwards(self, shape: Shape, dtype: ElementType, std: Term | None) -> "CropGrad":
        return CropGrad(self.axes, self.modes, self.permute, dtype, std is not None, False, shape)

    def source_gradients(
        self, xp: Namespace, grad: Array, sources: Sequence[Saved], *data: Array | None
    ) -> list[Array | None]:
        """`data` is start, samples, flip and std."""
        [x] = sources
        return [xp.bind(self.backwards(x.shape, x.dtype, data[-1]), grad, *data)]

    def vjp(self, xp: Namespace, grad: Array, *inputs: Saved | None) -> Sequence[Array | None]:
        sources, values = cast(Sequence[Saved], inputs[:-6]), inputs[-3:]
        start, samples, flip = cast(Array, _value(inputs[-6])), *map(_value, inputs[-5:-3])
        std, unchecked = _value(inputs[-1]), replace(self, check=False)
        found: list[Array | None] = [None] * len(sources)
        if any(each.needed for each in sources):
            is_real = xp.dtype(grad).kind == "complex" and sources[0].dtype.kind != "complex"
            own = grad.real if is_real else grad
            found = self.source_gradients(xp, own, sources, start, samples, flip, std)
        found += [None] * 3
        if not any(each and each.needed for each in values):
            return *found, None, None, None

        scaled = _widened(xp, self.in_source_order(xp, grad))
        if std is not None:
            scaled = scaled / cast(Term, self.spread(std, grad.ndim, start.shape))
        for name, given in zip(_DATA[3:], values, strict=True):
            if given is None or not given.needed:
                found.append(None)
                continue
            if name == "constant":
                falses = [xp.full(each.shape, False, BOOL) for each in sources]
                plain = replace(unchecked.on_masks(), permute=None)
                is_fill = xp.bind(plain, *falses, start, samples, flip, True, None, None)
                cells = xp.where(is_fill, scaled, 0)
            elif name == "std":
                result = xp.bind(replace(unchecked, permute=None), *map(_value, inputs))
                cells = -scaled * result.conj()
            else:
                cells = -scaled
            found.append(self.gathered(xp, cells, given.shape, start.shape))
        return found

    def batched(self, xp: Namespace, *inputs: Term | None) -> Results:
        x, start = cast(Sequence[Array], inputs[:2])
        if start.ndim == 2:
            flip, *values = self.over_samples(x.ndim - 1, start, *inputs[3:])
            return xp.bind(self.with_batch_axis(), x, start, None, flip, *values)
        every = xp.broadcast_to(x, (start.shape[0], *x.shape[1:]))
        return self.sample_by_sample(xp, every, *inputs[1:])

    def cells(
        self, xp: Namespace, sources: Sequence[Array], start: Array, *data: Term | None
    ) -> Array:
        """In standard operators, the windows. `data` is samples, flip and the spread constant."""
        [x], (samples, flip, fill) = sources, data
        if samples is not None:
            x = xp.take(x, _picks(xp, cast(Array, samples), x.shape[0]), 0)
        return self.windows_of(xp, x, self.shape, start, flip, 0 if fill is None else fill)

    def decompose(self, xp: Namespace, *inputs: Term | None) -> Array:
        sources, start = cast(Sequence[Array], inputs[:-6]), cast(Array, inputs[-6])
        rank = sources[0].ndim + isinstance(self, CropList)
        fill, mean, std = [self.spread(each, rank, start.shape) for each in inputs[-3:]]
        cells = self.cells(xp, sources, start, *inputs[-5:-3], fill)
        dtype = self.dtype or xp.dtype(cells)
        if self.normalises:
            cells = _widened(xp, cells, dtype)
            cells = cells if mean is None else cells - xp.astype(mean, xp.dtype(cells))
            cells = cells if std is None else cells / xp.astype(std, xp.dtype(cells))
        return xp.permute_dims(xp.astype(cells, dtype), self.permuted(range(rank)))


def _picks(xp: Namespace, samples: Array, count: int) -> Array:
    wide = saturated(xp, samples)
    return xp.clip(xp.where(wide < 0, wide + count, wide), 0, count - 1)


class CropList(Crop):
    """Its arrays lack the batch axis, which `axes` and `permute` still count."""

    name = "crop_list"
    inputs = ("*x", *_DATA)
    broadcasts = ()

    def source_of(self, *sources: Spec) -> Spec:
        first = sources[0]
        for k, (shape, _, _) in enumerate(sources):
            if len(shape) != len(first.shape):
                raise ValueError(f"x[{k}] has rank {len(shape)}, but x[0] has {len(first.shape)}")
            for axis, (own, extent) in enumerate(zip(shape, first.shape, strict=True), 1):
                if axis not in self.axes and own != extent:
                    raise ValueError(
                        f"x[{k}] has length {own} on axis {axis}, which is not cropped, but x[0] "
                        f"has {extent}"
                    )
            if 0 in shape:
                source = (1, *shape)
                self.require_cells(source, self.window_shape(source, (1, 0)), f"x[{k}]")
        return Spec((len(sources), *first.shape), first.dtype)

    def record(self, out: Layout, *inputs: _Field) -> bytes:
        words: list[int] = []
        for shape, strides, dtype in cast(Sequence[Layout], inputs[:-6]):
            words += dtype.code, len(shape), *shape, *strides
        start, samples = cast(Sequence[Layout], inputs[-6:-4])
        fields = self.packed(out, start, samples, *inputs[-4:])
        return pack("crop", len(inputs) - 6, struct.pack(f"{len(words)}q", *words), *fields)

    def shared_axes(
        self, results: Sequence[Spec | None], *inputs: Spec | None
    ) -> Sequence[SharedAxis]:
        return []

    def source_gradients(
        self, xp: Namespace, grad: Array, sources: Sequence[Saved], *data: Array | None
    ) -> list[Array | None]:
        start, samples, flip, std = cast(Array, data[0]), *data[1:]
        windows = self.in_source_order(xp, grad)
        if std is not None:
            windows = _widened(xp, windows) / cast(Term, self.spread(std, grad.ndim, start.shape))
        flips = xp.full(start.shape, False if flip is None else flip, BOOL)
        picks = None if samples is None else _picks(xp, samples, len(sources))
        found: list[Array | None] = []
        for k, x in enumerate(sources):
            if not x.needed:
                found.append(None)
                continue
            rows = slice(k, k + 1) if picks is None and len(sources) > 1 else slice(None)
            own = windows[rows]
            if picks is not None:
                own = xp.where(over_features(picks == k, own.ndim), own, 0)
            back = replace(self, permute=None).backwards((1, *x.shape), x.dtype, None)
            found.append(xp.bind(back, own, start[rows], None, flips[rows], None)[0])
        return found

    def batched(self, xp: Namespace, *inputs: Term | None) -> Results:
        return self.sample_by_sample(xp, *inputs)

    def cells(
        self, xp: Namespace, sources: Sequence[Array], start: Array, *data: Term | None
    ) -> Array:
        samples, flip, fill = data
        if samples is None and len(sources) == 1:
            return super().cells(xp, [sources[0][None]], start, *data)
        picks = xp.arange(0, len(sources)) if samples is None else cast(Array, samples)
        picks = over_features(_picks(xp, picks, len(sources)), sources[0].ndim + 1)
        found = [Crop.cells(self, xp, [x[None]], start, None, flip, fill) for x in sources]
        result = found[0]
        for k in range(1, len(sources)):
            result = xp.where(picks == k, found[k], result)
        return result


class CropGrad(Windows):
    x_shape: tuple[int, ...]

    name = "crop_grad"
    inputs = ("grad", "start", "samples", "flip", "std")
    portable = inputs[1:]
    optional = inputs[2:]
    scalars = inputs[3:]

    @property
    def linear_in(self) -> tuple[str, ...]:  # type: ignore[override]
        return () if self.normalises else ("grad",)

    def forwards(self, windows: Shape, dtype: ElementType) -> Crop:
        shape = tuple([windows[axis] for axis in self.axes])
        return Crop(self.axes, self.modes, self.permute, dtype, self.normalises, False, shape)

    def infer(
        self, grad: Spec, start: Spec, samples: Spec | None, flip: Spec | None, std: Spec | None
    ) -> Spec:
        require_number("grad", grad.dtype, "float complex")
        windows = self.unpermuted(grad.shape)
        expected = self.forwards(windows, grad.dtype).window_shape(self.x_shape, start.shape)
        if windows != expected:
            raise ValueError(
                f"grad has shape {grad.shape}, but start of shape {start.shape} and x_shape "
                f"{self.x_shape} give {self.permuted(expected)}"
            )
        self.require_fit(self.x_shape, windows, start, samples, flip, std=std)
        self.require_cells(self.x_shape, windows)
        order = grad.order if self.permute is None else None
        return Spec(self.x_shape, self.dtype or grad.dtype, order)

    def read_as(self, *inputs: Spec | None) -> Sequence[ElementType | None]:
        return None, None, None, *map(_by_value, inputs[3:])

    def record(
        self, dx: Layout, grad: Layout, start: Layout, samples: Layout, flip: _Field, std: _Field
    ) -> bytes:
        return pack("crop_grad", 0, dx, *self.packed(grad, start, samples, flip, None, None, std))

    def shared_axes(
        self, results: Sequence[Spec | None], *inputs: Spec | None
    ) -> Sequence[SharedAxis]:
        grad, start = cast(Sequence[Spec], inputs[:2])
        return self.cuts(self.x_shape, self.unpermuted(grad.shape), start, *inputs[2:])

    def vjp(self, xp: Namespace, outer: Array, *inputs: Saved | None) -> Sequence[Array | None]:
        grad, start, std = cast(Saved, inputs[0]), cast(Saved, inputs[1]), inputs[4]
        crop = self.forwards(self.unpermuted(grad.shape), grad.dtype)
        of_grad = xp.bind(crop, outer, *map(_value, inputs[1:4]), None, None, _value(std))
        if std is None or not std.needed:
            return of_grad, None, None, None, None
        product = self.in_source_order(xp, _widened(xp, of_grad) * grad.value.conj())
        cells = -product / cast(Term, self.spread(std.value, outer.ndim, start.shape))
        return of_grad, None, None, None, self.gathered(xp, cells, std.shape, start.shape)

    def batched(self, xp: Namespace, *inputs: Term | None) -> Results:
        grad, start = cast(Sequence[Array], inputs[:2])
        if start.ndim != 2:
            return self.sample_by_sample(xp, *inputs)
        each = replace(self.with_batch_axis(), x_shape=(start.shape[0], *self.x_shape))
        return xp.bind(
            each, grad, start, None, *self.over_samples(grad.ndim - 1, start, *inputs[3:])
        )

    def decompose(self, xp: Namespace, grad: Array, start: Array, *data: Term | None) -> Array:
        samples, flip, std = data
        windows = _widened(xp, self.in_source_order(xp, grad))
        if std is not None:
            windows = windows / cast(Term, self.spread(std, grad.ndim, start.shape))
        cells = self.forwards(windows.shape, INT64).cells
        return moved_back(
            xp, windows, self.x_shape, lambda x: cells(xp, [x], start, samples, flip, 0)
        )
