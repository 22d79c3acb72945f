import numpy as np

import pyops
from tests.cases import pad
from tests.cases.record import COMPLEX_DTYPES, FLOAT_DTYPES, Case, Sample
from tests.support.data import assert_same_values, random_numbers, random_summands, widened
from tests.support.workload import Workload


def reference(grad, pad_width, mode="constant", *, axes=None):
    """Pads the cells' own numbers, to learn where each cell of `grad` came from."""
    shape = np.array(grad.shape, int)
    chosen = np.arange(grad.ndim) if axes is None else np.atleast_1d(axes)
    shape[chosen] -= np.broadcast_to(pad_width, (len(chosen), 2)).sum(1)
    numbers = np.arange(1, shape.prod() + 1).reshape(shape)
    sources = pad.reference(numbers, pad_width, mode, axes=axes)
    sums = np.zeros(numbers.size + 1, widened(grad).dtype)
    np.add.at(sums, sources.ravel(), widened(grad).ravel())
    return sums[1:].reshape(shape).astype(grad.dtype)


def sample_for(shape, dtype, pad_width, mode="constant", **axes):
    padded = pad.reference(np.zeros(shape, "u1"), pad_width, mode, **axes)
    return Sample(random_summands(padded.shape, dtype), pad_width, mode, **axes)


def samples(dtype):
    shape = 3, 4, 19
    for mode in reversed(pad.MODES):
        yield sample_for(shape, dtype, [(1, 0), (2, 3), (4, 1)], mode)
        yield sample_for(shape, dtype, [(0, 0), (9, 14), (45, 3)], mode)
        yield sample_for(shape, dtype, [(-1, 2), (1, -2), (-3, -4)], mode)
        yield sample_for(shape, dtype, (2, 1), mode, axes=1)
        yield sample_for((1, 2, 1), dtype, 3, mode)
    yield sample_for(shape, dtype, 2, ["wrap", "constant", "edge"])
    yield sample_for(shape, dtype, [(-5, 4), (0, 0), (1, 1)], ["constant", "edge", "edge"])
    yield sample_for(shape, dtype, [(0, 0), (0, 0), (-12, -7)])
    yield sample_for(shape, dtype, 0, "edge")
    yield sample_for((), dtype, 2)
    yield sample_for((0, 3), dtype, 2)
    yield sample_for((2,) * 7, dtype, (1, 0), "reflect")


def workload(row, machine):
    pads, mode, shape = tuple(map(tuple, row["pads"])), row["mode"], machine.shape(row)
    padded = [n + sum(pair) for n, pair in zip(shape, pads, strict=True)]

    def folded(xp, grad):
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

    def summed(xp, grad):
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

    def with_torch(torch, grad):
        name = {"reflect": "reflection", "edge": "replication"}[mode]
        backward = getattr(torch.ops.aten, f"{name}_pad2d_backward")
        return backward(grad, grad.new_empty(()).expand(shape), [*pads[-1], *pads[-2]])

    return Workload(
        inputs=[machine.random(padded, row["dtype"])],
        ours=lambda grad, out=None: pyops.pad_grad(grad, pads, mode, out=out),
        reference=summed,
        with_numpy=folded,
        with_torch=with_torch,
        tolerance=2e-3 if row["dtype"] == "float16" else 1e-6,
    )


_X = random_numbers((2, 3), "f4")

CASES = [
    Case(
        function=pyops.pad_grad,
        reference=reference,
        dtypes=FLOAT_DTYPES + COMPLEX_DTYPES,
        samples=samples,
        errors=[
            (Sample(_X.view("i4"), 0), TypeError, "grad has dtype int32"),
            (Sample(_X, 2), ValueError, "leaves axis 0 of length 2 a negative length"),
            (Sample(_X, 1, "edge"), ValueError, "can't extend empty axis 0"),
            (Sample(_X, 0, "mean"), ValueError, "mode 'mean' is not supported here"),
        ],
        compare=assert_same_values,
        calls={"pad_grad": lambda a, **k: pyops.pad_grad(a.x, (2, 1), "reflect", axes=-1, **k)},
        workloads={"pad_grad": workload},
    )
]
