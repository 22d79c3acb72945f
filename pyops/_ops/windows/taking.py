"""The rules that `crop` and `resize` share."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import TypeVar, cast

from pyops._core.casts import require_safe_cast
from pyops._core.libraries import Array, Binder, Namespace, Saved, Term
from pyops._core.spec import Ragged, Spec, require_number
from pyops._native.dtypes import BOOL, ElementType
from pyops._native.layout import Shape
from pyops._ops.standard import over_features
from pyops._ops.windows.primitive import Windows, arithmetic_dtype, by_value, picks_of, value_of

_Windows = TypeVar("_Windows", bound=Windows)
_Taking = TypeVar("_Taking", bound="Taking")


class Taking(Windows):
    """Takes windows from one array or a list, and normalises them.

    Its inputs are the sources, start, samples, flip, constant, mean, std, and perhaps the extent.
    Those that say where the windows lie are its `places`.
    """

    shape: tuple[int, ...]  # the result's, on `axes`

    only_moves = True

    @property
    def linear_in(self) -> tuple[str, ...]:  # type: ignore[override]
        return () if self.normalises else ("x", "constant")

    def constant_dtype(self, source: ElementType) -> ElementType:
        """The dtype that the source's cells are converted to."""
        result = self.dtype or source
        return arithmetic_dtype(source, result) if self.normalises else result

    def result(
        self,
        x: Spec,
        rows: Shape,
        samples: Spec | None,
        flip: Spec | None,
        constant: Spec | None,
        mean: Spec | None,
        std: Spec | None,
    ) -> Spec:
        shape, dtype = self.with_extents(x.shape, rows, self.shape), self.dtype or x.dtype
        self.require_windows(x.shape, rows, samples, flip)
        self.require_values(shape, constant=constant, mean=mean, std=std)
        require_safe_cast("x", x.dtype, dtype)
        if self.normalises:
            require_number("the normalised result", dtype, "float complex")
        return Spec(self.permuted(shape), dtype, x.order if self.permute is None else None)

    def stacked(self, x: Ragged, verb: str) -> Spec:
        """A list, as one array of its largest extents."""
        x.require_even("x", [k for k in range(len(x.largest)) if k + 1 not in self.axes], verb, 1)
        return Spec((x.length, *x.largest), x.dtypes[0])

    def read_as(self, x: Spec | Ragged, *data: Spec | None) -> Sequence[ElementType | None]:
        own, constant = x.dtype if isinstance(x, Spec) else x.dtypes[0], data[3]
        is_own = constant is not None and constant.dtype == own and constant.shape
        fill = own if is_own else self.constant_dtype(own)
        return None, *map(by_value, data[:3]), fill, *map(by_value, data[4:])

    def masked(
        self, xp: Binder, inputs: Sequence[Saved | None], masks: Sequence[Array | None]
    ) -> Array:
        if self.normalises:
            raise TypeError("a call that normalises cannot keep the mask of a masked array")
        return super().masked(xp, inputs, masks)

    def on_masks(self: _Taking) -> _Taking:
        return replace(self, dtype=None, normalises=False)

    def saves(self, needed: Collection[str]) -> Collection[str]:
        reads_places = "x" in needed or "constant" in needed
        places = ("start", "samples", "flip", "extent") if reads_places else ()
        return *places, "std", *["out"] * ("std" in needed)

    def backwards(
        self, xp: Namespace, cls: type[_Windows], shape: Shape, dtype: ElementType, std: object
    ) -> _Windows:
        check = self.check and xp.drops_unused
        return self.converted(
            cls, dtype=dtype, normalises=std is not None, check=check, x_shape=shape
        )

    def source_gradients(
        self, xp: Namespace, grad: Array, sources: Sequence[Saved], *data: Array | None
    ) -> list[Array | None]:
        """`data` is start, samples, flip, std, and perhaps the extent."""
        raise NotImplementedError

    def vjp(  # type: ignore[override]
        self,
        xp: Namespace,
        grad: Array,
        x: Saved | Sequence[Saved],
        *data: Saved | None,
        out: Array | None = None,
    ) -> Sequence[object]:
        sources = [x] if isinstance(x, Saved) else x
        constant, mean, std = data[3:6]
        places, extent = [*map(value_of, data[:3])], [*map(value_of, data[6:])]
        of_sources: list[Array | None] = [None] * len(sources)
        if any(each.needed for each in sources):
            is_real = xp.dtype(grad).kind == "complex" and sources[0].dtype.kind != "complex"
            own = grad.real if is_real else grad
            of_sources = self.source_gradients(xp, own, sources, *places, value_of(std), *extent)

        def of_value(given: Saved | None) -> Array | None:
            if given is None or not given.needed:
                return None
            cells = self.divided(xp, grad, value_of(std))
            if given is constant:
                falses = [xp.full(each.shape, False, BOOL) for each in sources]
                plain = replace(self.on_masks(), permute=None, check=False)
                is_outside = xp.bind(plain, *falses, *places, True, None, None, *extent)
                cells = xp.where(is_outside, cells, 0)
            elif given is std:
                cells = -cells * self.divided(xp, cast(Array, out), None).conj()
            else:
                cells = -cells
            return self.gathered(xp, cells, given.shape)

        of_x = of_sources[0] if isinstance(x, Saved) else of_sources
        return of_x, None, None, None, *map(of_value, (constant, mean, std)), *[None] * len(extent)

    def over_calls(
        self,
        xp: Namespace,
        x: Array | Sequence[Array],
        start: Array,
        *data: Term | None,
    ) -> Array:
        """The rule for vmap. `start` is a full one."""
        if isinstance(x, Sequence):
            sources, rank, length = x, x[0].ndim, len(x)
        elif self.has_batch:
            sources, rank, length = [xp.moveaxis(x, 0, 1)], x.ndim - 1, x.shape[1]
        else:
            sources, rank, length = [x], x.ndim - 1, 1
        each, terms = self.mapped(xp, rank, length, start, *data)
        if not self.has_batch:
            return xp.bind(each, *sources, *terms)
        found = xp.bind(replace(each, shape=(1, *self.shape)), *sources, *terms)
        place = self.unpermuted(range(rank))[0]
        shape = (*found.shape[:place], *start.shape[:2], *found.shape[place + 2 :])
        return xp.moveaxis(found.reshape(shape), place, 0)

    def chosen(self, xp: Namespace, windows: Sequence[Array], samples: Term | None) -> Array:
        """In standard operators, from all windows of each array of a list, those that it gives."""
        cells, count = windows[0], len(windows)
        picks = xp.arange(0, count) if samples is None else cast(Array, samples)
        picks = over_features(picks_of(xp, picks, count), cells.ndim)
        for k, other in enumerate(windows[1:], 1):
            cells = xp.where(picks == k, other, cells)
        return cells

    def finished(
        self, xp: Namespace, cells: Array, dtype: ElementType, mean: Term | None, std: Term | None
    ) -> Array:
        """In standard operators, the steps after the windows are taken."""
        mean, std = [self.spread(each, cells.ndim) for each in (mean, std)]
        cells = cells if mean is None else cells - xp.astype(mean, xp.dtype(cells))
        cells = cells if std is None else cells / xp.astype(std, xp.dtype(cells))
        return xp.permute_dims(
            xp.astype(cells, self.dtype or dtype), self.permuted(range(cells.ndim))
        )
