"""What `crop` and its gradient have in common."""

import struct
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar, cast

from pyops._core.libraries import Array, Namespace, Term
from pyops._core.primitive import Primitive, SharedAxis
from pyops._core.spec import Spec, broadcasts_to, largest, require_number
from pyops._native.dtypes import BOOL, ElementType
from pyops._native.layout import Layout, Shape
from pyops._native.records import MODE_CODES, Field, Value
from pyops._ops.lengths import modulo, over_features, saturated
from pyops._ops.pad_widths import source_cells
from pyops._ops.transpose import inverse

_Self = TypeVar("_Self", bound="Windows")
_Item = TypeVar("_Item")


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
        free = [axis for axis in range(len(start) - 1, rank) if axis not in self.axes]
        return rank - 1 - free[0] if len(shape) == len(free) == 1 else 0

    def spread(self, value: Term | None, rank: int, start: Shape) -> Term | None:
        """Make a value broadcast to the windows by the usual rule."""
        if not hasattr(value, "ndim"):
            return value
        cells = cast(Array, value)
        return over_features(cells, cells.ndim + self.trailing(cells.shape, rank, start))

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
        require_number("start", start.dtype, "int")
        count = start.shape[:-1]
        if samples is not None:
            require_number("samples", samples.dtype, "int")
            if not count:
                raise ValueError(f"start has shape {start.shape}, but samples needs a row for each")
            if samples.shape != count:
                raise ValueError(f"samples has shape {samples.shape}; expected {count}")
            if source[0] == 0 and count[0] > 0:
                raise IndexError("samples cannot pick from 0 sources")
        elif count and source[0] != count[0] and source[0] != 1:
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
            ones = (1,) * self.trailing(value.shape, len(windows), start.shape)
            if not broadcasts_to(value.shape + ones, windows):
                raise ValueError(
                    f"{name} has shape {value.shape}, which does not broadcast to the windows' "
                    f"shape {windows}" + f" along axis {len(windows) - 1 - len(ones)}" * bool(ones)
                )

    def require_cells(self, source: Shape, windows: Shape, name: str = "x") -> None:
        for axis, mode in zip(self.axes, self.modes, strict=True):
            if mode != "constant" and source[axis] == 0 and 0 not in windows:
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

    def with_batch_axis(self: _Self) -> _Self:
        order = self.permute and (0, *[axis + 1 for axis in self.permute])
        return replace(self, axes=tuple([axis + 1 for axis in self.axes]), permute=order or None)

    def over_samples(
        self, rank: int, start: Array, flip: Term | None, *values: Term | None
    ) -> list[Term | None]:
        """Fit the mapped flip and values of single windows to a call with a batch axis."""

        def fitted(term: Term | None, full: int, is_value: bool) -> Term | None:
            if not hasattr(term, "ndim"):
                return term
            cells = cast(Array, term)
            ones = self.trailing(cells.shape[1:], rank, start.shape[1:]) * is_value
            middle = [None] * (full - cells.ndim - ones)
            return cells[(slice(None), *middle, ..., *[None] * ones)]

        return [fitted(flip, 2, False), *[fitted(each, rank + 1, True) for each in values]]

    def windows_of(
        self, xp: Namespace, x: Array, shape: Shape, start: Array, flip: Term | None, fill: Term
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
                periods = {"wrap": extent, "reflect": 2 * extent - 2, "symmetric": 2 * extent}
                first = modulo(xp, first, largest(periods[mode], 1))
            cells = over_features(xp.arange(0, length), x.ndim - axis)
            if flips is not None:
                cells = xp.where(over_features(flips[..., k], x.ndim), length - 1 - cells, cells)
            positions = first + cells
            if mode == "constant":
                outside.append((positions < 0) | (positions >= extent))
            if extent == 0:
                x = xp.full(lengths, 0, xp.dtype(x))
            else:
                sources = source_cells(xp, positions, extent, mode)
                x = xp.take_along_axis(x, xp.broadcast_to(sources, lengths), axis)
        for each in outside:
            x = xp.where(each, xp.astype(fill, xp.dtype(x)), x)
        return x
