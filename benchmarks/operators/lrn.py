"""lrn and its gradient."""

from functools import partial
from typing import Any

import pyops
from benchmarks.cudnn import Lrn
from benchmarks.machines import Machine
from benchmarks.workload import Case, OnnxNode, Workload

ALPHA, BETA, K = 0.1, 0.75, 1.0


class _Formulas:
    """For NumPy, CuPy, jax.numpy and torch alike."""

    def __init__(self, case: Case, dtype: str) -> None:
        self.size, self.axis, self.dtype = case["window"], case["channel_axis"], dtype

    def sums(self, xp: Any, values: Any, before: int) -> Any:
        def channels(array: Any, start: int, stop: int) -> Any:
            return array[(slice(None),) * self.axis + (slice(start, stop),)]

        zeros = [xp.zeros_like(channels(values, 0, 1))]
        padded = xp.concatenate(
            [*zeros * before, values, *zeros * (self.size - 1 - before)], self.axis
        )
        return sum(channels(padded, k, k + values.shape[self.axis]) for k in range(self.size))

    def __call__(self, xp: Any, *inputs: Any) -> Any:
        *grad, x = [xp.asarray(array, dtype=getattr(xp, self.dtype)) for array in inputs]
        scale = K + ALPHA / self.size * self.sums(xp, x * x, (self.size - 1) // 2)
        result = (grad[0] if grad else x) * scale**-BETA
        if grad:
            terms = self.sums(xp, result * x / scale, self.size // 2)
            result = result - 2 * ALPHA / self.size * BETA * x * terms
        return xp.asarray(result, dtype=inputs[0].dtype)


def _torch_forward(case: Case, torch: Any, x: Any) -> Any:
    axis = case["channel_axis"]
    y = torch.nn.functional.local_response_norm(x.movedim(axis, 1), case["window"], ALPHA, BETA, K)
    return y.movedim(1, axis)


def _workload(case: Case, machine: Machine, function: Any, input_count: int) -> Workload:
    size, axis = case["window"], case["channel_axis"]
    return Workload(
        inputs=[machine.random(machine.shape(case), case["dtype"]) for _ in range(input_count)],
        ours=lambda *inputs, out=None: function(*inputs, size, ALPHA, BETA, K, axis=axis, out=out),
        reference=_Formulas(case, "float64"),
        with_numpy=_Formulas(case, "float32"),
        with_cudnn=lambda *inputs: Lrn(inputs[-1], axis, size, ALPHA, BETA, K).bound(*inputs),
        tolerance=2e-3 if case["dtype"] == "float16" else 1e-5,
    )


def forward(case: Case, machine: Machine) -> Workload:
    work = _workload(case, machine, pyops.lrn, 1)
    work.with_torch = partial(_torch_forward, case)
    if case["channel_axis"] == 1:
        attributes = {"size": case["window"], "alpha": ALPHA, "beta": BETA, "bias": K}
        work.with_onnx = OnnxNode("LRN", [], attributes)
    return work


def gradient(case: Case, machine: Machine) -> Workload:
    work = _workload(case, machine, pyops.lrn_grad, 2)
    work.with_torch = work.with_numpy
    return work
