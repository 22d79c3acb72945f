"""The route for tensors that need torch's dispatcher: see `pyops._ops.routes`.

Each function brings its arguments into the form that the operators take, and finds the result's
shape and dtype. The operator's kernel makes the remaining checks.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from pyops._arrays.torch_arrays import element_type_of, made_current
from pyops._native.dim_info import WRAP
from pyops._ops.arguments import as_axes, as_axis, as_pair_of_needs, as_sequence, as_shape
from pyops._ops.index_sample import picked_shape
from pyops._ops.lrn import checked_window
from pyops._ops.pad import pads_to
from pyops._ops.pad_arguments import AxisPad, padded_shape, parse_pads
from pyops._ops.pad_batch import batch_geometry
from pyops._ops.pad_keywords import given_keywords
from pyops._ops.scalars import encode_array
from pyops._torch.operators import apply
from pyops._torch.operators import repeater as repeater
from pyops.cuda._streams import as_stream


def run(function: Callable[..., Any], arguments: tuple[Any, ...], out: Any, stream: Any) -> Any:
    if out is not None:
        raise NotImplementedError(
            "out cannot be given where an input requires a gradient, or is traced or transformed"
        )
    if stream is None:
        return function(*arguments)
    device = _device(*arguments)
    if device.type == "cpu":
        raise ValueError("stream was given, but the tensors are on the CPU")
    with made_current(as_stream(stream), device.index):
        return function(*arguments)


def _device(*values: Any) -> Any:
    flat = [v for value in values for v in (value if isinstance(value, list) else [value])]
    devices = [value.device for value in flat if isinstance(value, torch.Tensor)]
    return next((device for device in devices if device.type != "cpu"), devices[0])


def _plain(value: Any) -> Any:
    """A value that `marshal` keeps."""
    items = as_sequence(value)
    if items is not None:
        return [_plain(item) for item in items]
    if isinstance(value, torch.SymInt | torch.SymFloat):
        return int(value) if isinstance(value, torch.SymInt) else float(value)
    return value.item() if hasattr(value, "item") else value


def _operands(*values: Any, scalars: bool = False) -> list[Any]:
    """Make tensors on one device of all values but, with `scalars`, Python's numbers."""
    device = _device(*values)

    def convert(value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return value.to(device) if value.dim() == 0 else value
        if scalars and isinstance(value, int | float | complex | torch.SymInt | torch.SymFloat):
            return _plain(value)
        return torch.as_tensor(np.asarray(value) if type(value) is list else value, device=device)

    return [convert(value) for value in values]


def _at_rank(value: Any, rank: int) -> Any:
    is_lower = isinstance(value, torch.Tensor) and value.dim() < rank
    return value[(None,) * (rank - value.dim())] if is_lower else value


def _broadcast_shape(*values: Any) -> Any:
    shapes = [value.shape for value in values if isinstance(value, torch.Tensor)]
    try:
        return torch.broadcast_shapes(*shapes)
    except RuntimeError:
        raise ValueError(f"shapes do not broadcast: {', '.join(map(str, shapes))}") from None


def _constant(constant: Any, like: Any, rank: int) -> Any:
    if isinstance(constant, list | tuple | np.ndarray) and np.ndim(constant) > 0:
        encode_array(constant, element_type_of(like.dtype), "constant")
        constant = torch.tensor(constant, dtype=like.dtype)
    if not isinstance(constant, torch.Tensor):
        return _plain(constant)
    if constant.device.type == "cpu":
        # It stays on the host, which a graph capture allows, unless its gradient has to come back.
        device = like.device if constant.requires_grad else constant.device
        constant = constant.to(device, like.dtype)
    return _at_rank(constant, rank)


def _from_end(axes: Any, rank: int, name: str = "axes") -> list[int]:
    return [axis - rank for axis in as_axes(_plain(axes), rank, name)]


def _pad_keywords(pads: list[AxisPad], mode: Any, axes: Any) -> dict[str, Any]:
    chosen = _from_end(axes, len(pads))
    widths = [(int(pads[axis].before), int(pads[axis].after)) for axis in chosen]
    return {"pad_width": widths, "mode": _plain(mode), "axes": chosen}


def _padded(x: Any, constant: Any, pads: list[AxisPad], mode: Any, axes: Any, **more: Any) -> Any:
    keywords = _pad_keywords(pads, mode, axes) | {name: _plain(v) for name, v in more.items()}
    shape = padded_shape(x.shape, pads)
    is_computed = any(pad.mode > WRAP for pad in pads) or more.get("reflect_type") == "odd"
    name = "pad_computed" if is_computed or mode == "empty" else "pad"
    if name == "pad_computed" and x.requires_grad and torch.is_grad_enabled():
        raise NotImplementedError("x requires a gradient, which pad has only in its index modes")
    return apply(name, shape, x.dtype, x, _constant(constant, x, x.dim()), **keywords)


def pad(x: Any, constant: Any, pad_width: Any, mode: Any, axes: Any, *keywords: Any) -> Any:
    x = x if isinstance(x, torch.Tensor) else _operands(x, constant)[0]
    pads = parse_pads(x.dim(), pad_width, mode, axes, computed=True)
    return _padded(x, constant, pads, mode, axes, **given_keywords(mode, keywords))


def pad_to(x: Any, constant: Any, shape: Any, mode: Any, axes: Any, side: Any) -> Any:
    x = x if isinstance(x, torch.Tensor) else _operands(x, constant)[0]
    return _padded(x, constant, pads_to(x.shape, shape, mode, axes, side), mode, axes)


def pad_grad(grad: Any, pad_width: Any, mode: Any, axes: Any) -> Any:
    pads = parse_pads(grad.dim(), pad_width, mode, axes)
    shape = padded_shape(grad.shape, pads, -1)
    return apply("pad_grad", shape, grad.dtype, grad, **_pad_keywords(pads, mode, axes))


def pad_batch(
    arrays: list[Any], constant: Any, shape: Any, mode: Any, axes: Any, side: Any, multiple_of: Any
) -> Any:
    arrays = _operands(*arrays)
    rank = arrays[0].dim()
    if ranks := {array.dim() for array in arrays} - {rank}:
        raise ValueError(f"one of arrays has rank {ranks.pop()}, but arrays[0] has {rank}")
    shapes = np.array([[int(n) for n in array.shape] for array in arrays], np.int64)
    lengths = batch_geometry(shapes, shape, mode, axes, side, multiple_of).lengths
    chosen = _from_end(axes, rank)
    keywords = {"shape": [lengths[k] for k in chosen], "mode": _plain(mode), "side": _plain(side)}
    arguments = *arrays, _constant(constant, arrays[0], rank + 1)
    result = (len(arrays), *lengths), arrays[0].dtype
    return apply("pad_batch", *result, *arguments, **keywords, axes=chosen, at=-rank - 1)


def flip(x: Any, axis: Any) -> Any:
    return apply("flip", x.shape, x.dtype, x, axis=_from_end(axis, x.dim(), "axis"))


def _mask(condition: Any, rank: int) -> Any:
    """A condition of floats would not be saved for the gradient."""
    if isinstance(condition, torch.Tensor) and condition.dtype != torch.bool:
        condition = condition != 0
    return _at_rank(condition, rank)


def where(condition: Any, x: Any, y: Any) -> Any:
    condition, x, y = _operands(condition, x, y, scalars=True)
    shape, dtype = _broadcast_shape(condition, x, y), torch.result_type(x, y)
    x, y = (_at_rank(v.to(dtype), len(shape)) if torch.is_tensor(v) else v for v in (x, y))
    return apply("where", shape, dtype, x, y, _mask(condition, len(shape)))


def where_grad(grad: Any, condition: Any, x_shape: Any, y_shape: Any, needs: Any) -> Any:
    grad, condition = _operands(grad, condition, scalars=True)
    mask = _mask(condition, grad.dim())

    def gradient(side: int, given: Any) -> Any:
        shape = grad.shape if given is None else _as_shape(given)
        full = (1,) * (grad.dim() - len(shape)) + tuple(shape)
        return apply("where_grad", full, grad.dtype, grad, mask, side=side).reshape(shape)

    wanted = as_pair_of_needs(needs)
    return tuple(gradient(k, s) if wanted[k] else None for k, s in enumerate((x_shape, y_shape)))


def _as_shape(shape: Any) -> Sequence[Any]:
    """Symbolic lengths stay so."""
    return shape if isinstance(shape, torch.Size) else as_shape(shape, "a shape")


def abs(x: Any) -> Any:
    return apply("abs", x.shape, x.dtype.to_real(), x)


def abs_grad(grad: Any, x: Any) -> Any:
    grad, x = _operands(grad, x, scalars=True)
    shape, dtype = _broadcast_shape(grad, x), torch.result_type(x, grad)
    if isinstance(grad, complex) or (torch.is_tensor(grad) and grad.is_complex()):
        raise TypeError("grad has a complex dtype; expected a real one")
    device = _device(grad, x)
    grad, x = (
        value.to(kind)
        if torch.is_tensor(value)
        else torch.full((), value, dtype=kind, device=device)
        for value, kind in ((grad, dtype.to_real()), (x, dtype))
    )
    return apply("abs_grad", shape, dtype, grad.expand(shape), x.expand(shape))


def _index_keywords(rank: int, axis: Any, mode: Any, ignored: Any) -> dict[str, Any]:
    return {"axis": as_axis(axis, rank) - rank, "mode": mode, "ignore_index": _plain(ignored)}


def index_sample(x: Any, index: Any, axis: Any, mode: Any, fill: Any, ignored: Any) -> Any:
    x, index = _operands(x, index)
    _, shape = picked_shape("x", x.shape, index.shape, axis)
    keywords = _index_keywords(x.dim(), axis, mode, ignored)
    return apply("index_sample", shape, x.dtype, x, index, **keywords, fill_value=_plain(fill))


def index_sample_grad(
    grad: Any, index: Any, x_shape: Any, axis: Any, mode: Any, ignored: Any, fixed: Any
) -> Any:
    grad, index = _operands(grad, index)
    shape = x_shape if isinstance(x_shape, tuple) else as_shape(x_shape, "x_shape")
    keywords = _index_keywords(len(shape), axis, mode, ignored) | {"deterministic": bool(fixed)}
    return apply("index_sample_grad", shape, grad.dtype, grad, index, **keywords)


def _window_keywords(rank: int, options: tuple[Any, ...]) -> dict[str, Any]:
    window = checked_window(rank, *map(_plain, options))
    return window._replace(axis=window.axis - rank)._asdict()


def lrn(x: Any, *options: Any) -> Any:
    return apply("lrn", x.shape, x.dtype, x, **_window_keywords(x.dim(), options))


def lrn_with_scale(x: Any, *options: Any) -> Any:
    dtype = torch.promote_types(x.dtype, torch.float32)
    scale = apply("lrn_scale", x.shape, dtype, x.detach(), **_window_keywords(x.dim(), options))
    return lrn(x, *options), scale


def lrn_grad(grad: Any, x: Any, *options: Any) -> Any:
    grad, x = _operands(grad, x)
    dtype, keywords = torch.result_type(x, grad), _window_keywords(x.dim(), options)
    return apply("lrn_grad", x.shape, dtype, x.to(dtype), grad.to(dtype), **keywords)
