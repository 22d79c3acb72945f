"""where, abs and their gradients."""

from typing import Any

import numpy as np

import pyops
from benchmarks.machines import Machine
from benchmarks.workload import Case, OnnxNode, Workload


def where(case: Case, machine: Machine) -> Workload:
    dtype, scalar = case["dtype"], case.get("scalar", -10000.0)
    inputs = [
        machine.random(machine.shape(case, "cond"), "bool"),
        machine.random(machine.shape(case), dtype),
    ]
    if case["other"] is not None:
        inputs.append(machine.random(machine.shape(case, "other"), dtype))

    def with_library(xp: Any, condition: Any, x: Any, y: Any = scalar) -> Any:
        return xp.where(condition, x, y)

    return Workload(
        inputs=inputs,
        ours=lambda condition, x, y=scalar, out=None: pyops.where(condition, x, y, out=out),
        reference=with_library,
        with_numpy=with_library,
        with_torch=with_library,
        with_onnx=OnnxNode("Where", [np.array(scalar, dtype)] if case["other"] is None else []),
    )


def where_grad(case: Case, machine: Machine) -> Workload:
    """The gradients of the arrays in `where`'s case; a scalar gets none."""
    shape, dtype = machine.shape(case), case["dtype"]
    other = None if case["other"] is None else machine.shape(case, "other")

    def ours(grad: Any, condition: Any, out: Any = None) -> Any:
        if other is not None:
            return pyops.where_grad(grad, condition, None, other, out=out)
        return pyops.where_grad(grad, condition, needs=(True, False), out=(out, None))[0]

    def reference(xp: Any, grad: Any, condition: Any) -> Any:
        dx = xp.where(condition, grad, 0)
        if other is None:
            return dx
        axes = tuple(axis for axis, n in enumerate(shape) if n != other[axis])
        return dx, (grad - dx).sum(axes, keepdims=True, dtype=xp.float64) if axes else grad - dx

    return Workload(
        inputs=[machine.random(shape, dtype), machine.random(machine.shape(case, "cond"), "bool")],
        ours=ours,
        reference=reference,
        tolerance=2e-3 if dtype == "float16" else 1e-4,
    )


def absolute(case: Case, machine: Machine) -> Workload:
    return Workload(
        inputs=[machine.random(machine.shape(case), case["dtype"])],
        ours=pyops.abs,
        reference=lambda xp, x: abs(x),
        tolerance=1e-6 if "complex" in case["dtype"] else 0,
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
