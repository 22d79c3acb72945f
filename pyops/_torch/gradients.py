"""The gradient of each operator, in terms of others, so that it has a gradient too.

A rule takes the incoming gradient and the operator's arguments, with an `Input` for each tensor,
and returns one entry for each positional argument.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch

import pyops
from pyops._native.dim_info import CONSTANT
from pyops._ops.pad import pads_to


class Input(NamedTuple):
    value: Any  # None for floats, unless the rule reads them
    shape: Any
    needed: bool


def _wanted(argument: Any) -> bool:
    return isinstance(argument, Input) and argument.needed


def _side(grad: Any, condition: Any, argument: Any, side: int) -> Any:
    if not _wanted(argument):
        return None
    needs = not side, bool(side)
    return pyops.where_grad(grad, condition, argument.shape, argument.shape, needs=needs)[side]


def _no_pads(grad: Any, shape: Any) -> Any:
    """Padded with True, this shows the cells that a constant gave."""
    return torch.zeros((), dtype=torch.bool, device=grad.device).expand(shape)


def _pad(
    grad: Any, x: Input, constant: Any, pad_width: Any, mode: Any, axes: Any, **_: Any
) -> tuple[Any, Any]:
    keywords = {"pad_width": pad_width, "mode": mode, "axes": axes}
    dx = pyops.pad_grad(grad, **keywords) if x.needed else None
    if not _wanted(constant):
        return dx, None
    mask = pyops.pad(_no_pads(grad, x.shape), constant=True, **keywords)
    return dx, _side(grad, mask, constant, 0)


def _none(*arguments: Any, **keywords: Any) -> Any:
    raise NotImplementedError("pad has a gradient only in its index modes")


def _pad_batch(grad: Any, *arguments: Any, at: int, **keywords: Any) -> list[Any]:
    *arrays, constant = arguments
    grad = grad.movedim(at, 0)
    mode, axes = keywords["mode"], keywords["axes"]

    def unpadded(part: Any, shape: Any) -> Any:
        pads = pads_to(shape, keywords["shape"], mode, axes, keywords["side"])
        if all(pad.mode == CONSTANT and min(pad[:2]) >= 0 for pad in pads):
            return part[
                tuple(slice(p.before, p.before + n) for p, n in zip(pads, shape, strict=True))
            ]
        return pyops.pad_grad(part, [pads[axis][:2] for axis in axes], mode, axes=axes)

    pairs = zip(grad.unbind(), arrays, strict=True)
    found = [unpadded(part, array.shape) if array.needed else None for part, array in pairs]
    if not _wanted(constant):
        return [*found, None]
    mask = pyops.pad_batch([_no_pads(grad, a.shape) for a in arrays], constant=True, **keywords)
    return [*found, _side(grad.movedim(0, at), mask.movedim(0, at), constant, 0)]


def _where(grad: Any, x: Any, y: Any, condition: Any) -> tuple[Any, ...]:
    mask = _value(condition)
    return _side(grad, mask, x, 0), _side(grad, mask, y, 1), None


def _where_grad(outer: Any, grad: Input, condition: Any, side: int) -> tuple[Any, None]:
    sides = (outer.expand(grad.shape), 0) if side == 0 else (0, outer.expand(grad.shape))
    return pyops.where(_value(condition), *sides), None


def _value(argument: Any) -> Any:
    return argument.value if isinstance(argument, Input) else argument


def _abs_grad(outer: Any, grad: Input, x: Input) -> tuple[Any, Any]:
    if not x.value.is_complex():
        return pyops.abs_grad(outer, x.value), torch.zeros_like(outer)
    # Only the part of `outer` across the direction of x turns it.
    direction, size = pyops.abs_grad(1.0, x.value), pyops.abs(x.value)
    along = (outer.conj() * direction).real
    rate = pyops.where(size == 0, 0, grad.value / pyops.where(size == 0, 1, size))
    return along, rate * (outer - along * direction)


def _checked(keywords: dict[str, Any]) -> dict[str, Any]:
    """The indices have been checked once, so the gradient need not wait for the stream."""
    mode = "fill" if keywords["mode"] == "raise" else keywords["mode"]
    return {"axis": keywords["axis"], "mode": mode, "ignore_index": keywords["ignore_index"]}


def _index_sample(grad: Any, x: Input, index: Input, **keywords: Any) -> tuple[Any, None]:
    return pyops.index_sample_grad(grad, index.value, x.shape, **_checked(keywords)), None


def _lrn_grad(outer: Any, given: Input, grad: Input, **keywords: Any) -> tuple[Any, Any]:
    """The derivatives of ``sum(outer * lrn_grad(grad, x))``, in torch's own arithmetic."""
    size, beta, axis = keywords["size"], keywords["beta"], keywords["axis"]
    a = keywords["alpha"] / (size if keywords["average"] else 1)
    wide = torch.promote_types(outer.dtype, torch.float32)
    v, g, x = outer.to(wide), grad.value.to(wide), given.value.to(wide)
    if x.numel() == 0:
        return outer, outer
    reach = [min(n, x.shape[axis] - 1) for n in (keywords["before"], size - 1 - keywords["before"])]

    def sums(cells: Any, widths: list[int]) -> Any:
        padded = pyops.pad(cells, widths, axes=axis)
        return sum(padded.narrow(axis, k, x.shape[axis]) for k in range(sum(reach) + 1))

    scale = keywords["k"] + a * sums(x * x, reach)
    power = scale**-beta
    slope = -2 * a * beta * power / scale
    moved = sums(x * v, reach)
    bent = g * slope * (v - 2 * a * (beta + 1) * x * moved / scale)
    dx = x * sums(bent, reach[::-1]) + g * slope * moved + v * sums(g * x * slope, reach[::-1])
    return dx.to(outer.dtype), (v * power + x * slope * moved).to(outer.dtype)


RULES: dict[str, Callable[..., Any]] = {
    "pad": _pad,
    "pad_computed": _none,
    "pad_grad": lambda outer, grad, **keywords: [pyops.pad(outer, **keywords)],
    "pad_batch": _pad_batch,
    "flip": lambda grad, x, axis: [pyops.flip(grad, axis)],
    "where": _where,
    "where_grad": _where_grad,
    "abs": lambda grad, x: [pyops.abs_grad(grad, x.value)],
    "abs_grad": _abs_grad,
    "index_sample": _index_sample,
    "index_sample_grad": lambda outer, grad, index, **keywords: [
        pyops.index_sample(outer, index.value, **_checked(keywords)),
        None,
    ],
    "lrn": lambda grad, x, **keywords: [pyops.lrn_grad(grad, x.value, **keywords)],
    "lrn_grad": _lrn_grad,
}
