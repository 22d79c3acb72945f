"""pad's computed modes, its gradient, fill_halo and pad_batch."""

from typing import Any

import numpy as np

import pyops
from benchmarks.machines import Machine
from benchmarks.workload import Case, Workload


def _on_host(function: Any) -> Any:
    """Turn a function of ndarrays into a reference for either machine."""

    def reference(xp: Any, *inputs: Any) -> Any:
        result = function(*[a if xp is np else a.cpu().numpy() for a in inputs])
        return xp.asarray(result, device=inputs[0].device)

    return reference


def computed(case: Case, machine: Machine) -> Workload:
    pads, mode, keywords = tuple(map(tuple, case["pads"])), case["mode"], case.get("keywords", {})
    return Workload(
        inputs=[machine.random(machine.shape(case), case["dtype"])],
        ours=lambda x, out=None: pyops.pad(x, pads, mode, **keywords, out=out),
        reference=_on_host(lambda x: np.pad(x, pads, mode, **keywords)),
        with_numpy=lambda xp, x: xp.pad(x, pads, mode, **keywords),
        tolerance=1e-6,
    )


def gradient(case: Case, machine: Machine) -> Workload:
    pads, mode, shape = tuple(map(tuple, case["pads"])), case["mode"], machine.shape(case)
    padded = [n + sum(pair) for n, pair in zip(shape, pads, strict=True)]

    def folded(xp: Any, grad: Any) -> Any:
        """Crops each axis, and adds its pads' slices one by one."""
        for axis, (before, after) in enumerate(pads):
            if not before + after:
                continue
            outer, n = (slice(None),) * axis, shape[axis]
            sums = xp.asarray(grad[(*outer, slice(before, before + n))], copy=True)
            sources = np.pad(np.arange(n), (before, after), mode).tolist()
            for position in (*range(before), *range(before + n, len(sources))):
                where, terms = (*outer, sources[position]), grad[(*outer, position)]
                if hasattr(sums, "at"):
                    sums = sums.at[where].add(terms)
                else:
                    sums[where] += terms
            grad = sums
        return grad

    def reference(xp: Any, grad: Any) -> Any:
        """Takes each axis's positions in the order of their sources, and differences the sums."""
        sums = xp.asarray(grad, dtype=xp.float64)
        for axis, pair in enumerate(pads):
            if not any(pair):
                continue
            sources = np.pad(np.arange(1, shape[axis] + 1), pair, mode)
            order, ends = np.argsort(sources), np.cumsum(np.bincount(sources))
            rows = xp.moveaxis(sums, axis, 0)[xp.asarray(order, device=grad.device)].cumsum(0)
            rows = xp.concatenate([0 * rows[:1], rows])[xp.asarray(ends, device=grad.device)]
            sums = xp.moveaxis(rows[1:] - rows[:-1], 0, axis)
        return sums

    def with_torch(torch: Any, grad: Any) -> Any:
        name = {"reflect": "reflection", "edge": "replication"}[mode]
        backward = getattr(torch.ops.aten, f"{name}_pad2d_backward")
        return backward(grad, grad.new_empty(()).expand(shape), [*pads[-1], *pads[-2]])

    return Workload(
        inputs=[machine.random(padded, case["dtype"])],
        ours=lambda grad, out=None: pyops.pad_grad(grad, pads, mode, out=out),
        reference=reference,
        with_numpy=folded,
        with_torch=with_torch,
        tolerance=2e-3 if case["dtype"] == "float16" else 1e-6,
    )


def halo(case: Case, machine: Machine) -> Workload:
    width, mode, shape = case["width"], case["mode"], machine.shape(case)
    grid = machine.random([n + 2 * width for n in shape], case["dtype"])
    interior = machine.xp.asarray(grid[(slice(width, -width),) * len(shape)], copy=True)
    return Workload(
        inputs=[grid, interior],
        ours=lambda grid, interior, out=None: pyops.fill_halo(grid, width, mode),
        reference=_on_host(lambda grid, interior: np.pad(interior, width, mode)),
        with_pad=lambda grid, interior: pyops.pad(interior, width, mode),
    )


def batch(case: Case, machine: Machine) -> Workload:
    shortest, longest = case["lengths"]
    lengths: Any = np.random.default_rng(0).integers(shortest, longest + 1, case["count"])

    def stacked(*arrays: Any) -> Any:
        return np.stack([np.pad(a, (0, lengths.max() - len(a))) for a in arrays])

    return Workload(
        inputs=[machine.indices([n], 50_000) for n in lengths.tolist()],
        ours=lambda *arrays, out=None: pyops.pad_batch(arrays, out=out),
        reference=_on_host(stacked),
        with_torch=lambda torch, *arrays: torch.nn.utils.rnn.pad_sequence(arrays, batch_first=True),
    )
