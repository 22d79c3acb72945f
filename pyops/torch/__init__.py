"""Drop-ins for torch's padding and local response normalisation.

Importing this also lets `torch.compile` keep pyops's functions in its graphs.
"""

import torch as _torch

import pyops as _pyops
from pyops._torch import functions as _functions  # noqa: F401  (registers the operators)
from pyops.torch._functional import local_response_norm, pad
from pyops.torch._modules import (
    CircularPad1d,
    CircularPad2d,
    CircularPad3d,
    ConstantPad1d,
    ConstantPad2d,
    ConstantPad3d,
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
)

__all__ = [
    "CircularPad1d",
    "CircularPad2d",
    "CircularPad3d",
    "ConstantPad1d",
    "ConstantPad2d",
    "ConstantPad3d",
    "LocalResponseNorm",
    "ReflectionPad1d",
    "ReflectionPad2d",
    "ReflectionPad3d",
    "ReplicationPad1d",
    "ReplicationPad2d",
    "ReplicationPad3d",
    "ZeroPad1d",
    "ZeroPad2d",
    "ZeroPad3d",
    "convert",
    "local_response_norm",
    "pad",
]

# The compiler then calls them with tensors that have no memory, which they pass to their operators.
_torch.compiler.allow_in_graph(
    [
        _pyops.abs,
        _pyops.abs_grad,
        _pyops.flip,
        _pyops.index_sample,
        _pyops.index_sample_grad,
        _pyops.lrn,
        _pyops.lrn_grad,
        _pyops.pad,
        _pyops.pad_batch,
        _pyops.pad_grad,
        _pyops.pad_to,
        _pyops.where,
        _pyops.where_grad,
    ]
)
