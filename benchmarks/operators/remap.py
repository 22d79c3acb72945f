"""pad and flip."""

from typing import Any

import numpy as np

import pyops
from benchmarks.machines import Machine
from benchmarks.workload import Case, OnnxNode, Workload

_TORCH_MODES = {
    "constant": "constant",
    "edge": "replicate",
    "reflect": "reflect",
    "wrap": "circular",
}


def _take(xp: Any, x: Any, axis: int, sources: Any) -> Any:
    """Pick cells along an axis; -1 picks a zero."""
    result = x[(slice(None),) * axis + (xp.asarray(sources, device=x.device),)]
    result[(slice(None),) * axis + (xp.asarray(sources < 0, device=x.device),)] = 0
    return result


def _torch_pad(pads: list[list[int]], mode: str) -> Any:
    """F.pad takes the last axis first and, but for constants, needs one or two unpadded axes."""
    if mode not in _TORCH_MODES:
        return None
    padded = [axis for axis, pair in enumerate(pads) if any(pair)]
    first = padded[0] if padded else len(pads) - 1
    widths = [width for pair in reversed(pads[first:]) for width in pair]
    if first == 0 and mode != "constant":
        return lambda torch, x: torch.nn.functional.pad(x[None], widths, _TORCH_MODES[mode])[0]
    return lambda torch, x: torch.nn.functional.pad(x, widths, _TORCH_MODES[mode])


def pad(case: Case, machine: Machine) -> Workload:
    pads, mode = tuple(map(tuple, case["pads"])), case["mode"]

    def reference(xp: Any, x: Any) -> Any:
        for axis, pair in enumerate(pads):
            if any(pair):
                x = _take(xp, x, axis, np.pad(np.arange(1, x.shape[axis] + 1), pair, mode) - 1)
        return x

    onnx_pad = OnnxNode("Pad", [np.array(pads).T.ravel()], {"mode": mode})
    return Workload(
        inputs=[machine.random(machine.shape(case), case["dtype"])],
        ours=lambda x, out=None: pyops.pad(x, pads, mode, out=out),
        reference=reference,
        with_numpy=lambda xp, x: xp.pad(x, pads, mode),
        with_torch=_torch_pad(case["pads"], mode),
        with_onnx=None if mode == "symmetric" else onnx_pad,
    )


def flip(case: Case, machine: Machine) -> Workload:
    axes = tuple(case["axis"])

    def reference(xp: Any, x: Any) -> Any:
        for axis in axes:
            x = _take(xp, x, axis, x.shape[axis] - 1 - np.arange(x.shape[axis]))
        return x

    each = np.ones(len(axes), np.int64)
    return Workload(
        inputs=[machine.random(machine.shape(case), case["dtype"])],
        ours=lambda x, out=None: pyops.flip(x, axes, out=out),
        reference=reference,
        with_numpy=lambda xp, x: xp.flip(x, axes).copy(),
        with_torch=lambda torch, x: torch.flip(x, axes),
        with_onnx=OnnxNode("Slice", [-each, each * np.iinfo(np.int64).min, axes, -each]),
    )
