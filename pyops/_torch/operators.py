"""Registers the operators with torch's dispatcher.

They share one schema: the tensors, the result's shape and dtype, and the other arguments as text.
Tensors have the result's rank and axes count from the end, so under ``vmap`` a new first axis
changes nothing else.
"""

import functools
import marshal
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

import pyops
from pyops._arrays.torch_arrays import is_watched
from pyops._torch import gradients

_SCHEMA = "(Tensor[] tensors, SymInt[] shape, ScalarType dtype, str template) -> Tensor"


def _pad_batch(*arguments: Any, at: int, out: Any, **keywords: Any) -> None:
    """`at` is the batch axis, which under ``vmap`` is not the first."""
    *arrays, constant = arguments
    if isinstance(constant, torch.Tensor):
        constant = constant.movedim(at, 0)
    pyops.pad_batch(arrays, constant=constant, out=out.movedim(at, 0), **keywords)


def _pad(x: Any, constant: Any, **keywords: Any) -> None:
    pyops.pad(x, constant=constant, **keywords)


def _where_grad(grad: Any, condition: Any, *, side: int, out: Any) -> None:
    outs = (out, None) if side == 0 else (None, out)
    pyops.where_grad(grad, condition, out.shape, out.shape, needs=(not side, bool(side)), out=outs)


def _index_sample_grad(grad: Any, index: Any, *, out: Any, **keywords: Any) -> None:
    pyops.index_sample_grad(grad, index, out.shape, out=out, **keywords)


def _lrn_scale(x: Any, *, out: Any, **keywords: Any) -> None:
    pyops.lrn(x, return_scale=True, out=(None, out), **keywords)


_KERNELS: dict[str, Callable[..., Any]] = {
    "pad": _pad,
    "pad_computed": _pad,
    "pad_grad": pyops.pad_grad,
    "pad_batch": _pad_batch,
    "flip": pyops.flip,
    "where": lambda x, y, condition, out: pyops.where(condition, x, y, out=out),
    "where_grad": _where_grad,
    "abs": pyops.abs,
    "abs_grad": pyops.abs_grad,
    "index_sample": pyops.index_sample,
    "index_sample_grad": _index_sample_grad,
    "lrn": pyops.lrn,
    "lrn_scale": _lrn_scale,
    "lrn_grad": lambda x, grad, **keywords: pyops.lrn_grad(grad, x, **keywords),
}

# The operators whose gradients read their floats, and not only their shapes.
_SAVES_VALUES = {"abs", "abs_grad", "lrn", "lrn_grad"}


class _Call(NamedTuple):
    name: str
    shape: list[Any]
    dtype: Any
    template: str


def apply(name: str, shape: Sequence[Any], dtype: Any, /, *arguments: Any, **keywords: Any) -> Any:
    """Run an operator. Positional arguments may be tensors; all others are plain values."""
    tensors = [value for value in arguments if isinstance(value, torch.Tensor)]
    places = [... if isinstance(value, torch.Tensor) else value for value in arguments]
    call = _Call(name, list(shape), dtype, marshal.dumps((places, keywords), 2).hex())
    if not is_watched(tensors):
        return _Eager.apply(call, *tensors)
    # A tuple would be taken apart by torch.func.
    return _Function.apply(lambda: call, *tensors)


def repeater(result: Any, arrays: Sequence[Any]) -> Callable[[Sequence[Any]], Any] | None:
    """If `result` came of one eager operator on some of `arrays` themselves, return that call."""
    context: Any = getattr(result, "grad_fn", None)
    position = {id(array): k for k, array in enumerate(arrays)}
    ids = getattr(context, "tensor_ids", [0])
    # The values of any other array would be part of the call.
    tensors = [id(array) for array in arrays if not isinstance(array, int | float | complex)]
    if sorted(tensors) != sorted(ids) or len(set(ids)) < len(ids):
        return None
    call, positions = context.call, [position[each] for each in ids]
    return lambda given: _Eager.apply(call, *[given[k] for k in positions])


@functools.lru_cache(1024)
def _parsed(template: str) -> tuple[list[Any], dict[str, Any]]:
    parsed: tuple[list[Any], dict[str, Any]] = marshal.loads(bytes.fromhex(template))
    return parsed


def _filled(template: str, tensors: Sequence[Any]) -> tuple[list[Any], dict[str, Any]]:
    places, keywords = _parsed(template)
    remaining = iter(tensors)
    return [next(remaining) if value is ... else value for value in places], keywords


def _allocate(tensors: Sequence[Any], shape: Sequence[Any], dtype: Any, template: str) -> Any:
    """A dense permuted first tensor passes on its order."""
    first = tensors[0]
    if first.dim() == len(shape) and not first.is_contiguous():
        order = first.dim_order()
        if first.permute(order).is_contiguous():
            return torch.empty_permuted(shape, order, dtype=dtype, device=first.device)
    return first.new_empty(shape, dtype=dtype)


def _run(name: str, tensors: Sequence[Any], shape: Sequence[Any], dtype: Any, template: str) -> Any:
    out = _allocate(tensors, shape, dtype, template)
    arguments, keywords = _filled(template, tensors)
    _KERNELS[name](*arguments, **keywords, out=out)
    return out


def _save(context: Any, call: _Call, tensors: Sequence[Any]) -> None:
    context.call = call
    context.shapes = [tensor.shape for tensor in tensors]
    context.save_for_backward(
        *[
            None if _is_differentiable(tensor) and call.name not in _SAVES_VALUES else tensor
            for tensor in tensors
        ]
    )


def _is_differentiable(tensor: Any) -> bool:
    return bool(tensor.is_floating_point() or tensor.is_complex())


def _gradients(context: Any, grad: Any, needs: Sequence[bool]) -> list[Any]:
    name, _, _, template = context.call
    records = zip(context.saved_tensors, context.shapes, needs, strict=True)
    inputs, keywords = _filled(template, [gradients.Input(*record) for record in records])
    found = gradients.RULES[name](grad, *inputs, **keywords)
    pairs = zip(inputs, found, strict=True)
    return [result for given, result in pairs if isinstance(given, gradients.Input)]


class _Eager(torch.autograd.Function):
    """Plain autograd goes around the dispatcher, which costs several times as much."""

    @staticmethod
    def forward(context: Any, call: _Call, *tensors: Any) -> Any:
        _save(context, call, tensors)
        context.tensor_ids = list(map(id, tensors))
        return _run(call.name, tensors, *call[1:])

    @staticmethod
    def backward(context: Any, grad: Any) -> tuple[Any, ...]:
        return None, *_gradients(context, grad, context.needs_input_grad[1:])


class _Function(torch.autograd.Function):
    """Serves `torch.func`, which an operator's own autograd does not. It has no `jvp`, so forward
    mode raises where the operator would give zeros.
    """

    generate_vmap_rule = True

    @staticmethod
    def forward(call: Callable[[], _Call], *tensors: Any) -> Any:
        name, *rest = call()
        return _OPERATORS[name](list(tensors), *rest)

    @staticmethod
    def setup_context(context: Any, inputs: Any, output: Any) -> None:
        _save(context, inputs[0](), inputs[1:])

    backward = staticmethod(_Eager.backward)


def _register(name: str) -> Any:
    def run(tensors: list[Any], shape: list[int], dtype: Any, template: str) -> Any:
        with torch.no_grad():
            return _run(name, tensors, shape, dtype, template)

    def batched(info: Any, dims: Any, tensors: list[Any], shape: list[Any], *rest: Any) -> Any:
        moved = [
            tensor.expand(info.batch_size, *tensor.shape) if dim is None else tensor.movedim(dim, 0)
            for tensor, dim in zip(tensors, dims[0], strict=True)
        ]
        return operator(moved, [info.batch_size, *shape], *rest), 0

    def save(ctx: Any, inputs: Any, output: Any) -> None:
        _save(ctx, _Call(name, *inputs[1:]), inputs[0])

    def backward(context: Any, grad: Any) -> tuple[Any, ...]:
        return _gradients(context, grad, context.needs_input_grad[0]), None, None, None

    operator = torch.library.custom_op(f"pyops::{name}", run, mutates_args=(), schema=_SCHEMA)
    operator.register_fake(_allocate)
    operator.register_vmap(batched)
    operator.register_autograd(backward, setup_context=save)
    return getattr(torch.ops.pyops, name).default


_OPERATORS = {name: _register(name) for name in _KERNELS}
