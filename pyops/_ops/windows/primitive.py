"""The axes, the checks and the rule for vmap of any operator on windows."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeAlias, TypeVar, cast

from pyops._arguments import as_permutation, as_worked_axes, holds
from pyops._core.casts import as_dtype
from pyops._core.libraries import Array, Namespace, Saved, Term
from pyops._core.primitive import Primitive, SharedAxis
from pyops._core.spec import Spec, broadcasts_to, differ, require_number
from pyops._native.dtypes import BOOL, COMPLEX64, COMPLEX128, FLOAT32, FLOAT64, ElementType
from pyops._native.layout import Layout, Shape
from pyops._native.records import Value
from pyops._ops.standard import merged, over_features, saturated
from pyops._ops.transpose.functions import inverse

_Windows = TypeVar("_Windows", bound="Windows")
_Item = TypeVar("_Item")

Datum: TypeAlias = Layout | Value | None


def arithmetic_dtype(*dtypes: ElementType) -> ElementType:
    """That in which cells are normalised, from the source's and the result's."""
    is_wide = any(each.real_part.size == 8 for each in dtypes)
    if any(each.kind == "complex" for each in dtypes):
        return COMPLEX128 if is_wide else COMPLEX64
    return FLOAT64 if is_wide else FLOAT32


def widened(xp: Namespace, x: Array) -> Array:
    return xp.astype(x, arithmetic_dtype(xp.dtype(x)))


def picks_of(xp: Namespace, samples: Array, count: int) -> Array:
    wide = saturated(xp, samples)
    return xp.clip(xp.where(wide < 0, wide + count, wide), 0, count - 1)


def by_value(spec: Spec | None) -> ElementType | None:
    return spec.dtype if spec is not None and not spec.shape else None


def value_of(saved: Saved | None) -> Array | None:
    return None if saved is None else saved.value


def as_window_axes(
    rank: int, has_batch: bool, axes: object, permute: object
) -> tuple[tuple[int, ...], bool, tuple[int, ...] | None]:
    """Return the first three fields of `Windows`."""
    chosen = tuple(range(has_batch, rank)) if axes is None else as_worked_axes(axes, rank)
    if has_batch and 0 in chosen:
        raise ValueError(f"axes {axes!r} holds axis 0, the batch; pick from it with samples")
    return chosen, has_batch, None if permute is None else as_permutation(permute, rank, "permute")


def as_result_dtype(own: ElementType, dtype: object, normalises: bool) -> ElementType | None:
    """Return the field `dtype` of `Windows`."""
    is_widened = dtype is None and normalises and own.kind in ("bool", "int")
    wanted = FLOAT32 if is_widened else as_dtype(dtype, own)
    return None if wanted == own else wanted


class Windows(Primitive):
    """The windows' axes are counted as the source's are, before `permute`.

    `values` are the inputs that broadcast to the windows: the constant, the mean and the std.
    `rows` is the shape of a full `start`: (B, k), or without a batch (k,).
    """

    axes: tuple[int, ...]
    has_batch: bool
    permute: tuple[int, ...] | None
    dtype: ElementType | None  # the result's; None for that of the first input
    normalises: bool
    check: bool

    @property
    def checks_values(self) -> bool:
        return self.check

    def converted(self, cls: type[_Windows], **changes: object) -> _Windows:
        """Make another kind of Primitive, with the fields that both have."""
        shared = {
            name: value for name, value in vars(self).items() if name in cls.__dataclass_fields__
        }
        return cast(Callable[..., _Windows], cls)(**shared | changes)

    def permuted(self, items: Sequence[_Item]) -> tuple[_Item, ...]:
        return tuple(items if self.permute is None else [items[k] for k in self.permute])

    def unpermuted(self, items: Sequence[_Item]) -> tuple[_Item, ...]:
        return tuple(items if self.permute is None else [items[k] for k in inverse(self.permute)])

    def in_source_order(self, xp: Namespace, windows: Array) -> Array:
        return xp.permute_dims(windows, self.unpermuted(range(windows.ndim)))

    def with_extents(self, source: Shape, rows: Shape, extents: Shape) -> Shape:
        """The shape of the windows that have these `extents` on `axes`."""
        lengths = [*rows[:-1], *source[self.has_batch :]]
        for axis, length in zip(self.axes, extents, strict=True):
            lengths[axis] = length
        return tuple(lengths)

    def trailing(self, shape: Shape, rank: int) -> int:
        """How many axes of the windows follow the last of a value with this shape."""
        free = self.free_axes(rank)
        return rank - 1 - free[0] if len(shape) == len(free) == 1 else 0

    def free_axes(self, rank: int) -> list[int]:
        """Those that are neither worked on nor the batch, as which axis 0 counts beside others."""
        free = [axis for axis in range(self.has_batch, rank) if axis not in self.axes]
        return free[1:] if len(free) > 1 and free[0] == 0 else free

    def spread(self, value: Term | None, rank: int) -> Term | None:
        """Give a value the windows' rank."""
        if not hasattr(value, "ndim"):
            return value
        cells = cast(Array, value)
        cells = over_features(cells, cells.ndim + self.trailing(cells.shape, rank))
        return cells[(None,) * (rank - cells.ndim)] if 0 < cells.ndim < rank else cells

    def gathered(self, xp: Namespace, gradient: Array, shape: Shape) -> Array:
        """The way back, for the gradient of a value with this shape."""
        return xp.moveaxis(gradient, -1 - self.trailing(shape, gradient.ndim), -1)

    def divided(self, xp: Namespace, windows: Array, std: Term | None) -> Array:
        """Put a gradient into the source's order and a wide dtype, and divide it by `std`."""
        cells = widened(xp, self.in_source_order(xp, windows))
        return cells if std is None else cells / cast(Term, self.spread(std, cells.ndim))

    def require_start(self, start: Spec) -> None:
        if holds(start.shape[-1] != len(self.axes)):
            raise ValueError(
                f"start has shape {start.shape}; expected a column for each of the axes {self.axes}"
            )
        require_number("start", start.dtype, "int")

    def require_windows(
        self, source: Shape, rows: Shape, samples: Spec | None, flip: Spec | None, name: str = "x"
    ) -> None:
        count = rows[:-1]
        if samples is not None:
            require_number("samples", samples.dtype, "int")
            if not count:
                raise ValueError(f"start has shape {rows}, but samples needs a row for each")
            if differ(samples.shape, count):
                raise ValueError(f"samples has shape {samples.shape}; expected {count}")
            if holds(source[0] == 0) and holds(count[0] > 0):
                raise IndexError("samples cannot pick from 0 sources")
        elif count and holds(source[0] != count[0]) and holds(source[0] != 1):
            raise ValueError(
                f"{name} has {source[0]} samples for the {count[0]} rows of start; expected as "
                "many, or 1, or the argument samples"
            )
        if flip is not None:
            require_number("flip", flip.dtype, "bool")
            if not broadcasts_to(flip.shape, rows):
                raise ValueError(
                    f"flip has shape {flip.shape}, and does not broadcast to the windows' {rows}"
                )

    def require_values(self, windows: Shape, **values: Spec | None) -> None:
        for name, value in values.items():
            if value is None:
                continue
            if name != "constant":
                require_number(name, value.dtype, "bool int float")
            free = self.free_axes(len(windows))
            is_vector = len(value.shape) == 1 and not holds(value.shape[0] == 1)
            if is_vector and len(free) > 1 and free[-1] < len(windows) - 1:
                shapes = [value.shape + (1,) * (len(windows) - 1 - axis) for axis in free]
                raise ValueError(
                    f"{name} has shape {value.shape}, and could run along any of the axes "
                    f"{tuple(free)}; pass it with the shape {' or '.join(map(str, shapes))}"
                )
            ones = (1,) * self.trailing(value.shape, len(windows))
            if not broadcasts_to(value.shape + ones, windows):
                raise ValueError(
                    f"{name} has shape {value.shape}, which does not broadcast to the windows' "
                    f"shape {windows}" + f" along axis {len(windows) - 1 - len(ones)}" * bool(ones)
                )

    def laid_out(self, windows: Layout, *values: Datum) -> list[Datum]:
        """For a record: the windows with the source's axes, and values that broadcast to that."""
        shape, strides = self.unpermuted(windows.shape), self.unpermuted(windows.strides)
        spread = [
            each.with_axes(range(-self.trailing(each.shape, len(shape)), 0))
            if isinstance(each, Layout)
            else each
            for each in values
        ]
        return [Layout(shape, strides, windows.dtype), *spread]

    def cuts(self, source: Shape, windows: Shape, **data: Spec | None) -> list[SharedAxis]:
        """Each axis that is not worked on: in the source, the permuted windows, and the `data`."""
        rank, shared = len(windows), []

        def place(name: str, given: Spec | None, axis: int) -> int | None:
            if given is None:
                return None
            if name in ("samples", "start", "extent", "flip"):
                rows = given.shape if name == "samples" else given.shape[:-1]
                return 0 if axis == 0 and self.has_batch and rows == windows[:1] else None
            own = axis - rank + len(given.shape) + self.trailing(given.shape, rank)
            return own if 0 <= own < len(given.shape) and given.shape[own] > 1 else None

        for axis, in_windows in enumerate(self.unpermuted(range(rank))):
            if axis not in self.axes and windows[axis] > 1:
                is_picked = axis == 0 and (data["samples"] is not None or source[0] < 2)
                places = [place(name, given, axis) for name, given in data.items()]
                shared.append((None if is_picked else axis, in_windows, *places))
        return shared

    def mapped(
        self: _Windows, xp: Namespace, rank: int, sources: int, start: Array, *data: Term | None
    ) -> tuple[_Windows, list[Term | None]]:
        """Under vmap, return one call for all windows, and its start, samples, flip and values.

        The sources get the mapped axis as their axis 1, from which a window takes one cell. Single
        windows need only a batch axis. `rank` and `sources` are those of one mapped call.
        """
        samples, flip, *values = data
        count = start.shape[0]
        for k, value in enumerate(values):
            if hasattr(value, "ndim"):
                cells = cast(Array, value)
                values[k] = over_features(cells, cells.ndim + self.trailing(cells.shape[1:], rank))
        axes = tuple([axis + 1 for axis in self.axes])
        if not self.has_batch:
            order = self.permute and (0, *[axis + 1 for axis in self.permute])
            terms = [merged(xp, each, count, 1, rank + 1) for each in values]
            each = replace(self, axes=axes, has_batch=True, permute=order or None)
            return each, [start, None, merged(xp, flip, count, 1, 2), *terms]

        rows, columns = start.shape[1:]
        numbers = xp.broadcast_to(xp.arange(0, count)[:, None, None], (count, rows, 1))
        if xp.dtype(start).name == "uint64" or xp.dtype(start).kind == "float":
            numbers = xp.astype(numbers, max(xp.dtype(start), FLOAT32, key=lambda d: d.size))
        start = xp.concat([numbers, xp.astype(start, xp.dtype(numbers))], 2)
        if flip is not None:
            flips = cast(Array, merged(xp, flip, count, rows, 2))
            flips = xp.full((count * rows, columns), flips, BOOL)
            flip = xp.concat([xp.full((count * rows, 1), False, BOOL), flips], 1)
        if samples is None and not holds(sources == 1):
            samples = xp.broadcast_to(xp.arange(0, rows), (count, rows))
        terms = [merged(xp, each, count, rows, rank) for each in values]
        order = self.permute and tuple(
            [new for axis in self.permute for new in ((0, 1) if axis == 0 else (axis + 1,))]
        )
        return replace(self, axes=(1, *axes), permute=order), [
            start.reshape((count * rows, columns + 1)),
            None if samples is None else cast(Array, samples).reshape((count * rows,)),
            flip,
            *[cast(Array, each)[:, None] if hasattr(each, "ndim") else each for each in terms],
        ]
