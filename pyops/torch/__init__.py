"""`patch`, drop-ins for torch's resizing, padding and normalisation, and random crops of a batch.

Importing this also lets `torch.compile` keep pyops's functions in its graphs.
"""

import pyops as _pyops
from pyops._arrays.torch_internals import keep_in_graph as _keep_in_graph
from pyops._bridges import torch as _bridge  # noqa: F401  (registers the operators)
from pyops.torch._functional import local_response_norm, pad
from pyops.torch._interpolate import interpolate
from pyops.torch._modules import (
    CircularPad1d,
    CircularPad2d,
    CircularPad3d,
    ConstantPad1d,
    ConstantPad2d,
    ConstantPad3d,
    Conv1d,
    Conv2d,
    Conv3d,
    LocalResponseNorm,
    ReflectionPad1d,
    ReflectionPad2d,
    ReflectionPad3d,
    ReplicationPad1d,
    ReplicationPad2d,
    ReplicationPad3d,
    Upsample,
    UpsamplingBilinear2d,
    UpsamplingNearest2d,
    ZeroPad1d,
    ZeroPad2d,
    ZeroPad3d,
    convert,
    revert,
)
from pyops.torch._patch import PATCHED as _PATCHED
from pyops.torch._patch import patch, unpatch
from pyops.torch._random_crop import RandomCrop
from pyops.torch._random_resized_crop import RandomResizedCrop
from pyops.torch._scripted import script_as_torchs as _script_as_torchs
from pyops.torch._windows import Windows

__all__ = [
    "CircularPad1d",
    "CircularPad2d",
    "CircularPad3d",
    "ConstantPad1d",
    "ConstantPad2d",
    "ConstantPad3d",
    "Conv1d",
    "Conv2d",
    "Conv3d",
    "LocalResponseNorm",
    "RandomCrop",
    "RandomResizedCrop",
    "ReflectionPad1d",
    "ReflectionPad2d",
    "ReflectionPad3d",
    "ReplicationPad1d",
    "ReplicationPad2d",
    "ReplicationPad3d",
    "Upsample",
    "UpsamplingBilinear2d",
    "UpsamplingNearest2d",
    "Windows",
    "ZeroPad1d",
    "ZeroPad2d",
    "ZeroPad3d",
    "convert",
    "interpolate",
    "local_response_norm",
    "pad",
    "patch",
    "revert",
    "unpatch",
]

_DROP_INS = interpolate, pad, local_response_norm, *_PATCHED.values()

for _function in _DROP_INS:
    _script_as_torchs(_function, _function.__name__)

# The compiler then calls them with tensors that have no memory, which they pass to their operators.
for _function in *_DROP_INS, *vars(_pyops).values():
    _is_operator = getattr(_function, "__module__", "").startswith("pyops._ops.")
    if _function in _DROP_INS or (_is_operator and _function is not _pyops.tile_starts):
        _keep_in_graph(_function)  # type: ignore[arg-type]
