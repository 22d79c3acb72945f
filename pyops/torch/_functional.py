"""Functions with the signatures and conventions of `torch.nn.functional`."""

import functools
from collections.abc import Sequence
from typing import SupportsIndex, cast

import torch
from torch import Tensor

import pyops
from pyops._arguments import as_count
from pyops._arrays import torch_internals as internals
from pyops._arrays import torch_state
from pyops._arrays.kind import Number
from pyops._core.options import plain
from pyops._native.layout import MAX_RANK
from pyops._native.plan import CACHE_SIZE
from pyops._ops.modes import IndexMode
from pyops.torch._handover import by_handler, by_torch, has_handler, is_foreign

_MODES = "constant", "reflect", "replicate", "circular", "symmetric"

# The modes that have kernels of their own in torch.
_KERNELS = {"reflect": "reflection_pad", "replicate": "replication_pad"}

_LAST_AXES = tuple(range(-1, -1 - MAX_RANK, -1))
_CHANNELS_LAST = {4: torch.channels_last, 5: torch.channels_last_3d}
HALVES = torch.bfloat16, torch.float16
_PLAIN = frozenset([int])

_Pairs = tuple[tuple[int, int], ...]


def torch_takes(input: Tensor, pad: Sequence[int], mode: str, value: object) -> bool:
    if mode == "constant":
        return not isinstance(value, (Tensor, complex))
    if (
        mode == "symmetric"
        or len(pad) not in (2, 4, 6)
        or input.dim() - len(pad) // 2 not in (1, 2)
    ):
        return False
    extents = torch.ops.aten.sym_size(input)  # jit.trace does not see this form
    return input.dtype is not torch.bool and (
        mode == "replicate"
        or all(
            isinstance(width, Tensor) or width + (mode == "reflect") <= extents[-1 - k // 2]
            for k, width in enumerate(pad)
        )
    )


@functools.cache
def _has_autocast(kernel: str, is_cpu: bool) -> bool:
    return bool(
        internals.has_kernel(f"aten::{kernel}", "AutocastCPU" if is_cpu else "AutocastCUDA")
    )


def autocast_widens(input: Tensor, kernel: str) -> bool:
    """Whether autocast would have this kernel of torch's compute in float32, and return that."""
    return (
        input.dtype in HALVES
        and torch.is_autocast_enabled(input.device.type)
        and _has_autocast(kernel, input.is_cpu)
    )


def looks_channels_last(input: Tensor) -> bool:
    """torch's reading of the strides, which also holds for a slice."""
    shape, strides = input.shape, input.stride()
    least = strides[1]
    for axis in 1, *range(len(shape) - 1, 1, -1), 0:
        if least == 0 or strides[axis] < least or (axis == 0 and least == strides[1]):
            return False
        least = strides[axis] * shape[axis]
    return True


def _in_torchs_order(result: Tensor, input: Tensor, pad: Sequence[int], mode: str) -> Tensor:
    """Programs call `view` on a pad, so they rely on its strides."""
    rank, order = input.dim(), torch.contiguous_format
    if rank in _CHANNELS_LAST and (strides := input.stride())[1] <= strides[-1]:
        if internals.in_transform():  # vmap knows no memory formats
            return result
        has_kernel = mode in _KERNELS and input.is_cpu
        if (has_kernel or mode in ("constant", "symmetric")) and looks_channels_last(input):
            order = _CHANNELS_LAST[rank]
    elif result.is_contiguous():  # a keyword costs more
        return result
    if result.is_contiguous(memory_format=order):
        return result
    only_crops = mode == "constant" and all(width <= 0 for width in pad)
    return result if only_crops else result.contiguous(memory_format=order)


def _width(value: object) -> int:
    is_single = isinstance(value, Tensor) and value.dim() == 1 and len(value) == 1
    return as_count(plain(cast(Tensor, value)[0] if is_single else value, "pad"), "pad")


def _steps(mode: str, *widths: int) -> tuple[_Pairs, tuple[int, ...], _Pairs]:
    """Return the widths, their axes, and those of a crop to follow if one has to."""
    pairs = tuple(zip(widths[::2], widths[1::2], strict=False))
    axes = _LAST_AXES[: len(pairs)]
    # In the other modes torch pads first, and so can copy cells that it then crops.
    if mode in ("constant", "circular") or not any(a * b < 0 for a, b in pairs):
        return pairs, axes, ()
    pads, crops = (tuple([(pick(a, 0), pick(b, 0)) for a, b in pairs]) for pick in (max, min))
    return pads, axes, crops


_remembered_steps = functools.lru_cache(CACHE_SIZE)(_steps)


def pad(
    input: Tensor,
    pad: Sequence[SupportsIndex],
    mode: str = "constant",
    value: Number | Tensor | None = None,
) -> Tensor:
    """`torch.nn.functional.pad`, for any rank and width, with a deterministic gradient.

    Parameters
    ----------
    input : Tensor
    pad : sequence of int
        The cells before and after each axis, from the last axis on. A negative number crops.
    mode : {"constant", "reflect", "replicate", "circular", "symmetric"}, optional
    value : scalar, optional
        The value of the new cells in constant mode; by default 0.

    Examples
    --------
    >>> import torch, pyops.torch
    >>> pyops.torch.pad(torch.tensor([1, 2, 3]), (2, 1), "symmetric")
    tensor([2, 1, 1, 2, 3, 3])
    """
    if mode not in _MODES:
        raise ValueError(f"mode is {mode!r}; expected one of {', '.join(_MODES)}")
    if has_handler(input) and mode != "symmetric":
        return by_handler(globals()["pad"], input, pad, mode, value)
    widths = cast(Sequence[int], pad)
    if (is_foreign(input) and mode != "symmetric") or (
        torch_state.is_exporting() and torch_takes(input, widths, mode, value)
    ):
        return by_torch("pad", input, pad, mode, value)
    if _PLAIN.issuperset(map(type, pad)):
        pairs, axes, crops = _remembered_steps(mode, *widths)
    else:
        widths = [*map(_width, pad)]
        pairs, axes, crops = _steps(mode, *widths)
    if len(pad) != 2 * len(axes) or (isinstance(input, Tensor) and len(axes) > input.dim()):
        raise ValueError(f"pad has {len(pad)} widths; expected a pair for up to {input.dim()} axes")
    x, name = input, cast(IndexMode, mode)
    if (
        mode in _KERNELS
        and 1 <= len(axes) <= 3
        and autocast_widens(x, f"{_KERNELS[mode]}{len(axes)}d")
    ):
        x = x.float()
    x = pyops.pad(x, pairs, name, value, axes=axes)
    if crops:
        x = pyops.pad(x, crops, axes=axes)
    return _in_torchs_order(x, input, widths, mode)


def local_response_norm(
    input: Tensor, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0
) -> Tensor:
    """`torch.nn.functional.local_response_norm`, in one pass. The channels are axis 1.

    Unlike torch's, it keeps a half type under autocast. It computes in float32 all the same.
    """
    if has_handler(input):
        return by_handler(local_response_norm, input, size, alpha, beta, k)
    if is_foreign(input) or (
        torch_state.is_exporting() and input.dim() >= 3 and input.dtype.itemsize >= 4
    ):
        return by_torch("local_response_norm", input, size, alpha, beta, k)
    return pyops.lrn(input, size, alpha, beta, k, before=size // 2)
