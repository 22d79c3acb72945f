"""index_sample and its gradient."""

import math
from typing import Any

import pyops
from benchmarks.machines import Machine
from benchmarks.workload import Case, OnnxNode, Workload

SECTOR_BYTES = 32


def _mode(case: Case, machine: Machine) -> str:
    # On CUDA no peer waits for its bounds check.
    return str(case.get("mode", "fill" if machine.on_cuda else "raise"))


def _indices(case: Case, machine: Machine) -> Any:
    rows, width = machine.shape(case)
    return machine.indices((rows, case["picks"]), case.get("distinct", width))


def _torch_gather(torch: Any, x: Any, index: Any) -> Any:
    return torch.gather(x, 1, index)


def forward(case: Case, machine: Machine) -> Workload:
    mode, xp = _mode(case, machine), machine.xp

    def bytes_read(x: Any, index: Any) -> int:
        """Of x, only the sectors that are picked from."""
        places = index + x.shape[1] * xp.arange(len(x), device=x.device)[:, None]
        touched = xp.zeros(x.nbytes // SECTOR_BYTES + 1, dtype=bool, device=x.device)
        touched[places * x.itemsize // SECTOR_BYTES] = True
        return int(xp.count_nonzero(touched) * SECTOR_BYTES + index.nbytes)

    return Workload(
        inputs=[machine.random(machine.shape(case), case["dtype"]), _indices(case, machine)],
        ours=lambda x, index, out=None: pyops.index_sample(x, index, mode=mode, out=out),
        reference=lambda xp, x, index: x[xp.arange(len(x), device=x.device)[:, None], index],
        with_numpy=lambda xp, x, index: xp.take_along_axis(x, index, 1),
        with_torch=_torch_gather,
        with_onnx=OnnxNode("GatherElements", [], {"axis": 1}),
        bytes_read=bytes_read,
    )


def gradient(case: Case, machine: Machine) -> Workload:
    shape, index = machine.shape(case), _indices(case, machine)
    mode, deterministic = _mode(case, machine), case.get("deterministic", True)

    def ours(grad: Any, index: Any, out: Any = None) -> Any:
        return pyops.index_sample_grad(
            grad, index, shape, mode=mode, deterministic=deterministic, out=out
        )

    def reference(xp: Any, grad: Any, index: Any) -> Any:
        slots = index + shape[1] * xp.arange(shape[0], device=index.device)[:, None]
        terms = xp.asarray(grad, dtype=xp.float64).ravel()
        return xp.bincount(slots.ravel(), terms, minlength=math.prod(shape)).reshape(shape)

    def with_numpy(xp: Any, grad: Any, index: Any) -> Any:
        dx, where = xp.zeros(shape, grad.dtype), (xp.arange(shape[0])[:, None], index)
        if hasattr(dx, "at"):
            return dx.at[where].add(grad)
        xp.add.at(dx, where, grad)
        return dx

    def with_torch(torch: Any, grad: Any, index: Any) -> Any:
        return grad.new_zeros(shape).scatter_add_(1, index, grad)

    def with_deterministic_torch(torch: Any, grad: Any, index: Any) -> Any:
        torch.use_deterministic_algorithms(True)
        try:
            return with_torch(torch, grad, index)
        finally:
            torch.use_deterministic_algorithms(False)

    return Workload(
        inputs=[machine.random(tuple(index.shape), case["dtype"]), index],
        ours=ours,
        reference=reference,
        with_numpy=with_numpy,
        with_torch=with_deterministic_torch if case.get("deterministic_torch") else with_torch,
        tolerance=2e-3 if case["dtype"] == "float16" else 1e-4,
    )
