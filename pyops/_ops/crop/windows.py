"""What `crop` and its gradient have in common."""

import struct
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar, cast

from pyops._arguments import holds
from pyops._core.libraries import Array, Namespace, Term
from pyops._core.primitive import Primitive, SharedAxis
from pyops._core.spec import Spec, broadcasts_to, differ, is_empty, require_number
from pyops._native.dtypes import BOOL, COMPLEX64, COMPLEX128, FLOAT32, FLOAT64, ElementType
from pyops._native.layout import Layout, Shape
from pyops._native.records import MODE_CODES, Field, Value
from pyops._ops.modes import period_of, source_cells
from pyops._ops.standard import merged, modulo, over_features, saturated
from pyops._ops.transpose.functions import inverse

_Self = TypeVar("_Self", bound="Windows")
_Item = TypeVar("_Item")


def arithmetic_dtype(*dtypes: ElementType) -> ElementType:
    """That in which cells are normalised, from the source's and the result's."""
    is_wide = any(each.real_part.size == 8 for each in dtypes)
    if any(each.kind == "complex" for each in dtypes):
        return COMPLEX128 if is_wide else COMPLEX64
    return FLOAT64 if is_wide else FLOAT32


def picks_of(xp: Namespace, samples: Array, count: int) -> Array:
    wide = saturated(xp, samples)
    return xp.clip(xp.where(wide < 0, wide + count, wide), 0, count - 1)


class Windows(Primitive):
    """The windows' axes are counted as the source's are, before `permute`.

    `values` are the inputs that broadcast to the windows: the constant, the mean and the std.
    """

    axes: tuple[int, ...]
    modes: tuple[str, ...]
    permute: tuple[int, ...] | None
    dtype: ElementType | None  # the result's; None for that of the first input
    normalises: bool
    check: bool

    @property
    def checks_values(self) -> bool:
        return self.check

    def permuted(self, items: Sequence[_Item]) -> tuple[_Item, ...]:
        return tuple(items if self.permute is None else [items[k] for k in self.permute])

    def unpermuted(self, items: Sequence[_Item]) -> tuple[_Item, ...]:
        return tuple(items if self.permute is None else [items[k] for k in inverse(self.permute)])

    def in_source_order(self, xp: Namespace, windows: Array) -> Array:
        return xp.permute_dims(windows, self.unpermuted(range(windows.ndim)))

    def trailing(self, shape: Shape, rank: int, start: Shape) -> int:
        """How many axes of the windows follow the last of a value with this shape."""
        free = self.free_axes(rank, start)
        return rank - 1 - free[0] if len(shape) == len(free) == 1 else 0

    def free_axes(self, rank: int, start: Shape) -> list[int]:
        """Those that are neither cropped nor the batch, as which axis 0 counts beside others."""
        free = [axis for axis in range(len(start) - 1, rank) if axis not in self.axes]
        return free[1:] if len(free) > 1 and free[0] == 0 else free

    def spread(self, value: Term | None, rank: int, start: Shape) -> Term | None:
        """Give a value the windows' rank."""
        if not hasattr(value, "ndim"):
            return value
        cells = cast(Array, value)
        cells = over_features(cells, cells.ndim + self.trailing(cells.shape, rank, start))
        return cells[(None,) * (rank - cells.ndim)] if 0 < cells.ndim < rank else cells

    def gathered(self, xp: Namespace, gradient: Array, shape: Shape, start: Shape) -> Array:
        """The way back, for the gradient of a value with this shape."""
        return xp.moveaxis(gradient, -1 - self.trailing(shape, gradient.ndim, start), -1)

    def require_fit(
        self,
        source: Shape,
        windows: Shape,
        start: Spec,
        samples: Spec | None,
        flip: Spec | None,
        **values: Spec | None,
    ) -> None:
        if holds(start.shape[-1] != len(self.axes)):
            raise ValueError(
                f"start has shape {start.shape}; expected a column for each of the axes {self.axes}"
            )
        require_number("start", start.dtype, "int")
        count = start.shape[:-1]
        if samples is not None:
            require_number("samples", samples.dtype, "int")
            if not count:
                raise ValueError(f"start has shape {start.shape}, but samples needs a row for each")
            if differ(samples.shape, count):
                raise ValueError(f"samples has shape {samples.shape}; expected {count}")
            if holds(source[0] == 0) and holds(count[0] > 0):
                raise IndexError("samples cannot pick from 0 sources")
        elif count and holds(source[0] != count[0]) and holds(source[0] != 1):
            raise ValueError(
                f"x has {source[0]} samples for the {count[0]} rows of start; expected as many, "
                "or 1, or the argument samples"
            )
        if flip is not None:
            require_number("flip", flip.dtype, "bool")
            if not broadcasts_to(flip.shape, start.shape):
                raise ValueError(
                    f"flip has shape {flip.shape}, and does not broadcast to start's {start.shape}"
                )
        for name, value in values.items():
            if value is None:
                continue
            if name != "constant":
                require_number(name, value.dtype, "bool int float")
            free = self.free_axes(len(windows), start.shape)
            is_vector = len(value.shape) == 1 and not holds(value.shape[0] == 1)
            if is_vector and len(free) > 1 and free[-1] < len(windows) - 1:
                shapes = [value.shape + (1,) * (len(windows) - 1 - axis) for axis in free]
                raise ValueError(
                    f"{name} has shape {value.shape}, and could run along any of the axes "
                    f"{tuple(free)}; pass it with the shape {' or '.join(map(str, shapes))}"
                )
            ones = (1,) * self.trailing(value.shape, len(windows), start.shape)
            if not broadcasts_to(value.shape + ones, windows):
                raise ValueError(
                    f"{name} has shape {value.shape}, which does not broadcast to the windows' "
                    f"shape {windows}" + f" along axis {len(windows) - 1 - len(ones)}" * bool(ones)
                )

    def require_cells(self, source: Shape, windows: Shape, name: str = "x") -> None:
        for axis, mode in zip(self.axes, self.modes, strict=True):
            if mode != "constant" and holds(source[axis] == 0) and not is_empty(windows):
                raise ValueError(
                    f"axis {axis} of {name} is empty, and only 'constant' extends that"
                )

    def packed(
        self,
        windows: Layout,
        start: Layout,
        samples: Layout | None,
        flip: Layout | Value | None,
        *values: Layout | Value | None,
    ) -> list[Field]:
        """Return the record's fields after the source."""
        shape, strides = self.unpermuted(windows.shape), self.unpermuted(windows.strides)
        spread = [
            each.with_axes(range(-self.trailing(each.shape, len(shape), start.shape), 0))
            if isinstance(each, Layout)
            else each
            for each in values
        ]
        words = struct.Struct(f"{len(self.axes)}i").pack
        tables = words(*self.axes), words(*[MODE_CODES[mode] for mode in self.modes])
        in_order = Layout(shape, strides, windows.dtype)
        return [start, in_order, *tables, samples, flip, *spread, not self.check]

    def cuts(
        self,
        source: Shape,
        windows: Shape,
        start: Spec,
        samples: Spec | None,
        flip: Spec | None,
        *values: Spec | None,
    ) -> list[SharedAxis]:
        """Each axis that is not cropped: in the source, the permuted windows, and the rest."""
        rank, shared = len(windows), []

        def place(value: Spec | None, axis: int) -> int | None:
            if value is None:
                return None
            own = axis - rank + len(value.shape) + self.trailing(value.shape, rank, start.shape)
            return own if 0 <= own < len(value.shape) and value.shape[own] > 1 else None

        for axis, in_windows in enumerate(self.unpermuted(range(rank))):
            if axis in self.axes or windows[axis] < 2:
                continue
            own: list[int | None] = [axis, in_windows, None, None, None]
            if axis == 0 and len(start.shape) == 2:
                by_window = flip is not None and flip.shape[:-1] == windows[:1]
                own[0] = 0 if samples is None and source[0] > 1 else None
                own[2:] = 0, None if samples is None else 0, 0 if by_window else None
            shared.append((*own, *[place(value, axis) for value in values]))
        return shared

    def mapped(
        self: _Self, xp: Namespace, rank: int, sources: int, start: Array, *data: Term | None
    ) -> tuple[_Self, list[Term | None]]:
        """Under vmap, return one call for all windows, and its start, samples, flip and values.

        The sources get the mapped axis as their axis 1, from which a window takes one cell. Single
        windows need only a batch axis. `rank` and `sources` are those of one mapped call.
        """
        samples, flip, *values = data
        count, has_batch = start.shape[0], start.ndim == 3
        for k, value in enumerate(values):
            if hasattr(value, "ndim"):
                cells = cast(Array, value)
                ones = self.trailing(cells.shape[1:], rank, start.shape[1:])
                values[k] = over_features(cells, cells.ndim + ones)
        if not has_batch:
            order = self.permute and (0, *[axis + 1 for axis in self.permute])
            each = replace(
                self, axes=tuple([axis + 1 for axis in self.axes]), permute=order or None
            )
            ranks = [2] + [rank + 1] * len(values)
            terms = [
                merged(xp, v, count, 1, n) for v, n in zip([flip, *values], ranks, strict=True)
            ]
            return each, [start, None, *terms]

        rows, columns = start.shape[1:]
        numbers = xp.broadcast_to(xp.arange(0, count)[:, None, None], (count, rows, 1))
        if xp.dtype(start).name == "uint64":
            numbers = xp.astype(numbers, xp.dtype(start))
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
        axes, modes = (
            (1, *[axis + 1 for axis in self.axes]),
            ("edge" if count else "constant", *self.modes),
        )
        return replace(self, axes=axes, modes=modes, permute=order), [
            start.reshape((count * rows, columns + 1)),
            None if samples is None else cast(Array, samples).reshape((count * rows,)),
            flip,
            *[cast(Array, each)[:, None] if hasattr(each, "ndim") else each for each in terms],
        ]

    def windows_of(
        self,
        xp: Namespace,
        x: Array,
        shape: Shape,
        start: Array,
        flip: Term | None,
        fill: Term,
        dtype: ElementType,
    ) -> Array:
        """In standard operators, the windows of sources that broadcast to the rows of `start`."""
        flips = None if flip is None else xp.full(start.shape, flip, BOOL)
        x = xp.broadcast_to(x, (*start.shape[:-1], *x.shape[start.ndim - 1 :]))
        outside = []
        for k, (axis, mode, length) in enumerate(zip(self.axes, self.modes, shape, strict=True)):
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
            x = xp.where(each, xp.astype(fill, dtype), x)
        return x
