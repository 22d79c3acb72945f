"""Drop-ins for torch's padding and local response normalisation, and `RandomCrop`.

Importing this also lets `torch.compile` keep pyops's functions in its graphs.
"""

import torch as _torch

import pyops as _pyops
from pyops._arrays.torch_internals import keep_compiler_out as _keep_compiler_out
from pyops._bridges import torch as _bridge  # noqa: F401  (registers the operators)
from pyops.torch._functional import local_response_norm, pad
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
    ZeroPad1d,
    ZeroPad2d,
    ZeroPad3d,
    convert,
    revert,
)
from pyops.torch._random_crop import RandomCrop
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
    "ReflectionPad1d",
    "ReflectionPad2d",
    "ReflectionPad3d",
    "ReplicationPad1d",
    "ReplicationPad2d",
    "ReplicationPad3d",
    "Windows",
    "ZeroPad1d",
    "ZeroPad2d",
    "ZeroPad3d",
    "convert",
    "local_response_norm",
    "pad",
    "revert",
]

# The compiler then calls them with tensors that have no memory, which they pass to their operators.
for _function in pad, local_response_norm, *vars(_pyops).values():
    if getattr(_function, "__module__", "").startswith(("pyops._ops.", "pyops.torch.")):
        _torch.compiler.allow_in_graph(_function)
        _keep_compiler_out(_function.__code__)
