"""Functions with the signatures and conventions of `torch.nn.functional`."""

from collections.abc import Sequence
from typing import Any

import pyops

_MODES = "constant", "reflect", "replicate", "circular", "symmetric"


def pad(input: Any, pad: Sequence[int], mode: str = "constant", value: Any = None) -> Any:
    """`torch.nn.functional.pad`, for any rank and width, with a deterministic gradient.

    Parameters
    ----------
    input : Tensor
    pad : sequence of int
        The cells before and after each axis, from the last axis on. A negative number crops.
    mode : {"constant", "reflect", "replicate", "circular", "symmetric"}, optional
    value : scalar, optional
        The value of the new cells in constant mode; by default 0.
    """
    if mode not in _MODES:
        raise ValueError(f"mode is {mode!r}; expected one of {', '.join(_MODES)}")
    if len(pad) % 2 or len(pad) > 2 * input.dim():
        raise ValueError(f"pad has {len(pad)} widths; expected a pair for up to {input.dim()} axes")
    widths = [(pad[k], pad[k + 1]) for k in range(0, len(pad), 2)]
    axes = [-1 - k for k in range(len(widths))]
    # In these modes torch pads first, and so can copy cells that it then crops.
    if mode not in ("constant", "circular") and any(a * b < 0 for a, b in widths):
        input = pyops.pad(
            input, [(max(a, 0), max(b, 0)) for a, b in widths], mode, value, axes=axes
        )
        return pyops.pad(input, [(min(a, 0), min(b, 0)) for a, b in widths], axes=axes)
    return pyops.pad(input, widths, mode, value, axes=axes)


def local_response_norm(
    input: Any, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0
) -> Any:
    """`torch.nn.functional.local_response_norm`, in one pass. The channels are axis 1."""
    return pyops.lrn(input, size, alpha, beta, k, before=size // 2)
