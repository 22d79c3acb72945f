"""The rules that `crop_grad` and `resize_grad` share."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from pyops._core.libraries import Array, Namespace, Saved, Term
from pyops._core.primitive import SharedAxis
from pyops._core.spec import Spec, differ, require_number
from pyops._native.dtypes import ElementType
from pyops._native.layout import Shape
from pyops._ops.windows.primitive import Windows, by_value, value_of, widened
from pyops._ops.windows.taking import Taking


class Returning(Windows):
    """The gradient of a `Taking`. Its inputs are grad, start, samples, flip, std and any extent."""

    x_shape: tuple[int, ...]

    @property
    def linear_in(self) -> tuple[str, ...]:  # type: ignore[override]
        return () if self.normalises else ("grad",)

    def forwards(self, windows: Shape, dtype: ElementType, check: bool = False) -> Taking:
        raise NotImplementedError

    def extents(self, windows: Shape) -> Shape:
        return tuple([windows[axis] for axis in self.axes])

    def result(
        self, grad: Spec, rows: Shape, samples: Spec | None, flip: Spec | None, std: Spec | None
    ) -> Spec:
        require_number("grad", grad.dtype, "float complex")
        windows = self.unpermuted(grad.shape)
        expected = self.with_extents(self.x_shape, rows, self.extents(windows))
        if differ(windows, expected):
            raise ValueError(
                f"grad has shape {grad.shape}, but start of shape {rows} and x_shape "
                f"{self.x_shape} give {self.permuted(expected)}"
            )
        self.require_windows(self.x_shape, rows, samples, flip)
        self.require_values(windows, std=std)
        order = grad.order if self.permute is None else None
        return Spec(self.x_shape, self.dtype or grad.dtype, order)

    def read_as(self, grad: Spec, *data: Spec | None) -> Sequence[ElementType | None]:
        return None, *map(by_value, data)

    def shared_axes(
        self, results: Sequence[Spec | None], grad: Spec, *data: Spec | None
    ) -> Sequence[SharedAxis]:
        named = dict(zip(self.inputs[1:], data, strict=True))
        return self.cuts(self.x_shape, self.unpermuted(grad.shape), **named)

    def saves(self, needed: Collection[str]) -> Collection[str]:
        return self.inputs if "std" in needed else self.inputs[1:]

    def vjp(
        self, xp: Namespace, outer: Array, grad: Saved, *data: Saved | None
    ) -> Sequence[Array | None]:
        check, std, values = self.check and xp.drops_unused, data[3], [*map(value_of, data)]
        take = self.forwards(self.unpermuted(grad.shape), grad.dtype, check)
        of_grad = xp.bind(take, outer, *values[:3], None, None, *values[3:])
        found: list[Array | None] = [of_grad, *[None] * len(data)]
        if std is not None and std.needed:
            product = widened(xp, of_grad) * widened(xp, grad.value).conj()
            found[4] = self.gathered(xp, -self.divided(xp, product, std.value), std.shape)
        return found

    def over_calls(self, xp: Namespace, grad: Array, start: Array, *data: Term | None) -> Array:
        """The rule for vmap. `start` is a full one."""
        count, rank, (length, *rest) = start.shape[0], grad.ndim - 1, self.x_shape or (1,)
        each, terms = self.mapped(xp, rank, length, start, *data)
        if not self.has_batch:
            return xp.bind(replace(each, x_shape=(count, *self.x_shape)), grad, *terms)
        place = self.unpermuted(range(rank))[0]
        shape = (*grad.shape[1 : place + 1], count * start.shape[1], 1, *grad.shape[place + 2 :])
        windows = xp.moveaxis(grad, 0, place).reshape(shape)
        found = xp.bind(replace(each, x_shape=(length, count, *rest)), windows, *terms)
        return xp.moveaxis(found, 1, 0)
