"""What TorchScript compiles in the place of each drop-in."""

from typing import Any

import torch
from torch import Tensor

from pyops.torch._handover import TORCHS

_overloaded = TORCHS["interpolate"]


def interpolate(
    input: Tensor,
    size: Any = None,  # TorchScript cannot narrow a union of so many types
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    """torch's own has overloads, which TorchScript finds only under the function that it knows."""
    sizes: list[int] | None = None
    factors: list[float] | None = None
    if isinstance(size, int):
        sizes = [size] * (input.dim() - 2)
    elif torch.jit.isinstance(size, list[int]):
        sizes = size
    elif torch.jit.isinstance(size, tuple[int]):
        sizes = [size[0]]
    elif torch.jit.isinstance(size, tuple[int, int]):
        sizes = [size[0], size[1]]
    elif torch.jit.isinstance(size, tuple[int, int, int]):
        sizes = [size[0], size[1], size[2]]
    if isinstance(scale_factor, float):
        factors = [scale_factor] * (input.dim() - 2)
    elif isinstance(scale_factor, int):
        factors = [float(scale_factor)] * (input.dim() - 2)
    elif torch.jit.isinstance(scale_factor, list[float]):
        factors = scale_factor
    elif torch.jit.isinstance(scale_factor, tuple[float]):
        factors = [scale_factor[0]]
    elif torch.jit.isinstance(scale_factor, tuple[float, float]):
        factors = [scale_factor[0], scale_factor[1]]
    elif torch.jit.isinstance(scale_factor, tuple[float, float, float]):
        factors = [scale_factor[0], scale_factor[1], scale_factor[2]]
    return _overloaded(
        input, sizes, factors, mode, align_corners, recompute_scale_factor, antialias
    )


# A saved script then names nothing of pyops.
vars(interpolate)["_jit_override_qualname"] = "__torch__.interpolate"


def script_as_torchs(function: object, name: str) -> None:
    vars(function).update(
        __prepare_scriptable__=lambda: interpolate if name == "interpolate" else TORCHS[name],
        _jit_override_qualname=f"__torch__.{name}",
    )
