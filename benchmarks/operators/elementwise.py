"""where and abs_grad."""

from typing import Any

import numpy as np

import pyops
from benchmarks.machines import Machine
from benchmarks.workload import Case, OnnxNode, Workload

_SCALAR = -10000.0


def where(case: Case, machine: Machine) -> Workload:
    dtype = case["dtype"]
    inputs = [
        machine.random(machine.shape(case, "cond"), "bool"),
        machine.random(machine.shape(case), dtype),
    ]
    if case["other"] is not None:
        inputs.append(machine.random(machine.shape(case, "other"), dtype))

    def with_library(xp: Any, condition: Any, x: Any, y: Any = _SCALAR) -> Any:
        return xp.where(condition, x, y)

    return Workload(
        inputs=inputs,
        ours=lambda condition, x, y=_SCALAR, out=None: pyops.where(condition, x, y, out=out),
        reference=with_library,
        with_numpy=with_library,
        with_torch=with_library,
        with_onnx=OnnxNode("Where", [np.array(_SCALAR, dtype)] if case["other"] is None else []),
    )


def abs_grad(case: Case, machine: Machine) -> Workload:
    shape, dtype = machine.shape(case), case["dtype"]
    real = np.empty(0, dtype).real.dtype.name
    return Workload(
        inputs=[machine.random(shape, real), machine.random(shape, dtype)],
        ours=lambda grad, x, out=None: pyops.abs_grad(grad, x, out=out),
        reference=lambda xp, grad, x: grad * (x / (abs(x) + (x == 0))),
        with_numpy=lambda xp, grad, x: grad * xp.sign(x),
        with_torch=lambda torch, grad, x: grad * torch.sgn(x),
        tolerance=0 if real == dtype else 1e-6,
    )
