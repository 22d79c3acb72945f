"""torch's own functions, for a Primitive's rules. Both of its ONNX exporters know each of them."""

from collections.abc import Callable, Sequence
from typing import Any, cast

import torch
from torch import Tensor

from pyops._arguments import holds
from pyops._arrays import torch_internals as internals
from pyops._arrays.torch_arrays import element_type_of, torch_dtype
from pyops._bridges.torch.terms import Term, as_tensor
from pyops._core.invoke import bind
from pyops._core.libraries import Operator
from pyops._core.primitive import Primitive
from pyops._native.dtypes import ElementType
from pyops._native.layout import Shape


class TorchNamespace:
    abs = staticmethod(torch.abs)
    floor = staticmethod(torch.floor)
    round = staticmethod(torch.round)
    sin = staticmethod(torch.sin)
    matmul = staticmethod(torch.matmul)

    def __init__(self, device: torch.device) -> None:
        self.device = device

    @property
    def drops_unused(self) -> bool:
        """The compiler sees both passes of a transform's gradient at once."""
        return bool(internals.in_transform() and internals.dispatch_mode_count())

    def bind(self, primitive: Operator, *inputs: Term | None) -> Tensor:
        return self.bind_all(primitive, *inputs)

    def bind_all(self, primitive: Operator, *inputs: Term | None) -> Any:
        if not any(isinstance(each, Tensor) for each in inputs):  # it would give an ndarray
            inputs = as_tensor(inputs[0], None, primitive.name), *inputs[1:]
        return bind(cast(Primitive, primitive), *inputs)

    def transposed(
        self, linear: Callable[[Tensor], Sequence[Tensor]], like: Tensor, values: Sequence[Tensor]
    ) -> Tensor:
        keeps_graph = torch.is_grad_enabled()
        with torch.enable_grad():
            origin = torch.zeros(
                like.shape, dtype=like.dtype, device=like.device, requires_grad=True
            )
            pairs = [
                pair for pair in zip(linear(origin), values, strict=True) if pair[0].requires_grad
            ]
            if not pairs:
                return torch.zeros_like(like)
            ends, weights = [end for end, _ in pairs], [v.to(end.device) for end, v in pairs]
            return torch.autograd.grad(ends, origin, weights, create_graph=keeps_graph)[0]

    def sum_at(self, indices: Tensor, terms: Tensor, length: int) -> Tensor:
        return terms.new_zeros((length,)).scatter_add(0, indices, terms)

    def extreme_at(self, indices: Tensor, terms: Tensor, initial: Tensor, which: str) -> Tensor:
        return initial.scatter_reduce(0, indices, terms, f"a{which}")

    def dtype(self, x: Tensor) -> ElementType:
        return element_type_of(x.dtype)

    def astype(self, x: Term, dtype: ElementType) -> Tensor:
        if isinstance(x, Tensor):
            return x if x.dtype is torch_dtype(dtype) else x.to(torch_dtype(dtype))
        number = int(x) if type(x) is bool else x  # jit.trace cannot record a bool here
        return torch.full((), number, dtype=torch_dtype(dtype), device=self.device)

    def full(self, shape: Shape, value: Term, dtype: ElementType) -> Tensor:
        cell = self.astype(value, dtype)
        return (cell if cell.device == self.device else cell.to(self.device)).expand(shape)

    def arange(self, start: int, stop: int) -> Tensor:
        return torch.arange(start, stop, dtype=torch.int64, device=self.device)

    def broadcast_to(self, x: Tensor, shape: Shape) -> Tensor:
        return x.expand(shape)

    def permute_dims(self, x: Tensor, axes: Sequence[int]) -> Tensor:
        return x.permute([axis % x.ndim for axis in axes])

    def moveaxis(self, x: Tensor, source: int, destination: int) -> Tensor:
        axes = list(range(x.ndim))
        axes.insert(destination % x.ndim, axes.pop(source))
        return x.permute(axes)

    def concat(self, arrays: Sequence[Tensor], axis: int) -> Tensor:
        return torch.cat(list(arrays), axis)

    def stack(self, arrays: Sequence[Tensor], axis: int = 0) -> Tensor:
        return torch.stack(list(arrays), axis)

    def unstack(self, x: Tensor) -> Sequence[Tensor]:
        return list(x.unbind())

    def flip(self, x: Tensor, axes: Sequence[int]) -> Tensor:
        return x.flip([axis % x.ndim for axis in axes]) if axes else x

    def take(self, x: Tensor, indices: Tensor, axis: int) -> Tensor:
        axis %= x.ndim
        if indices.ndim == 1:
            return x.index_select(axis, indices.long())
        picked = x.index_select(axis, indices.reshape(-1).long())
        return picked.reshape((*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]))

    def take_along_axis(self, x: Tensor, indices: Tensor, axis: int) -> Tensor:
        axis %= x.ndim
        shape = [m if holds(n == 1) else n for n, m in zip(x.shape, indices.shape, strict=True)]
        shape[axis] = x.shape[axis]
        source = x.expand(shape)
        shape[axis] = indices.shape[axis]
        return source.gather(axis, indices.long().expand(shape))

    def where(self, condition: Tensor, x: Term, y: Term) -> Tensor:
        return torch.where(condition, x, y)

    def clip(self, x: Tensor, low: float | None, high: float | Tensor | None) -> Tensor:
        if not isinstance(low, Tensor) and not isinstance(high, Tensor):
            return x.clamp(low, high)
        # Under jit.trace an extent is a tensor on the host.
        x = x if low is None else x.maximum(self._like(x, low))
        return x if high is None else x.minimum(self._like(x, high))

    def remainder(self, x: Tensor, divisor: int | Tensor) -> Tensor:
        """onnxscript takes no symbolic number as a divisor."""
        return x % (divisor if type(divisor) is int else self._like(x, divisor))

    def _like(self, x: Tensor, value: Term) -> Tensor:
        return self.astype(value, self.dtype(x)).to(self.device)

    def max(self, x: Tensor) -> Tensor:
        return x.max()

    def sign(self, x: Tensor) -> Tensor:
        return x.sgn() if x.is_complex() else x.sign()

    def sum(self, x: Tensor, axes: Sequence[int], keepdims: bool = False) -> Tensor:
        return x.sum(list(axes), keepdims) if axes else x

    def cumulative_sum(self, x: Tensor, axis: int) -> Tensor:
        return x.cumsum(axis)
