"""What an operator's benchmark has to provide."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

Case = dict[str, Any]
Function = Callable[..., Any]


@dataclass
class OnnxNode:
    op_type: str
    constants: list[Any] = field(default_factory=list)  # inputs after the workload's own
    attributes: dict[str, Any] = field(default_factory=dict)


@dataclass
class Workload:
    """One case. Every function takes the inputs, as arrays of its own library."""

    inputs: list[Any]  # ndarrays on the CPU, torch tensors on CUDA
    ours: Function  # also takes out=
    reference: Function  # takes numpy or torch, and then the inputs
    with_numpy: Function | None = None  # takes numpy, cupy or jax.numpy, and then the inputs
    with_torch: Function | None = None  # takes torch, and then the inputs
    with_jax: Function | None = None  # takes jax.numpy, where `with_numpy` cannot be traced
    with_onnx: OnnxNode | None = None
    with_cudnn: Function | None = None  # takes the inputs, and returns the call
    tolerance: float = 0.0  # relative to the largest value of the result
    peer_tolerance: float = 0.0  # where other libraries are less exact than that
    bytes_read: Function | None = None  # takes the inputs, where it need not read them whole
    #: Each takes the workload and the machine, and returns the call to time, or None.
    own_peers: dict[str, Function] = field(default_factory=dict)


def on_host(function: Function) -> Function:
    """Turn a function of ndarrays into a reference for either machine."""

    def reference(xp: Any, *inputs: Any) -> Any:
        result = function(*[a if xp is np else a.cpu().numpy() for a in inputs])
        return xp.asarray(result, device=inputs[0].device)

    return reference


def take(xp: Any, x: Any, axis: int, sources: Any) -> Any:
    """Pick cells along an axis; -1 picks a zero."""
    result = x[(slice(None),) * axis + (xp.asarray(sources, device=x.device),)]
    result[(slice(None),) * axis + (xp.asarray(sources < 0, device=x.device),)] = 0
    return result
