import numpy as np

import pyops
from tests.cases.record import MOVED_DTYPES, Case, Sample
from tests.support.data import random_bits
from tests.support.workload import OnnxNode, Workload, take


def samples(dtype):
    x = random_bits((3, 5, 2, 37), dtype)
    for axis in [(1, 3), None, 0, -1, 2, (), [2, 0], (0, 1, 2)]:
        yield Sample(x, axis)
    yield Sample(random_bits((), dtype))
    yield Sample(random_bits((4, 0, 3), dtype), 1)
    yield Sample(random_bits(1, dtype), 0)
    yield Sample(random_bits((2, 1, 2) * 3 + (3,), dtype), (0, 3, 5, 8))
    yield Sample(random_bits((2, 3) * 4, dtype), range(0, 8, 2))


def workload(row, machine):
    axes = tuple(row["axis"])

    def reference(xp, x):
        for axis in axes:
            x = take(xp, x, axis, x.shape[axis] - 1 - np.arange(x.shape[axis]))
        return x

    each = np.ones(len(axes), np.int64)
    return Workload(
        inputs=[machine.random(machine.shape(row), row["dtype"])],
        ours=lambda x, out=None: pyops.flip(x, axes, out=out),
        reference=reference,
        with_numpy=lambda xp, x: xp.flip(x, axes).copy(),
        with_torch=lambda torch, x: torch.flip(x, axes),
        with_onnx=OnnxNode("Slice", [-each, each * np.iinfo(np.int64).min, axes, -each]),
    )


_X = random_bits((2, 3), "f4")

CASES = [
    Case(
        function=pyops.flip,
        reference=lambda x, axis=None: np.asarray(np.flip(x, axis) if x.ndim else x),
        dtypes=MOVED_DTYPES,
        samples=samples,
        errors=[
            (Sample(_X, 2), np.exceptions.AxisError, "axis 2 is out of bounds"),
            (Sample(_X, (0, -3)), np.exceptions.AxisError, "axis -3 is out of bounds"),
            (Sample(_X, (1, -1)), ValueError, r"axis has a repeated axis: \(1, -1\)"),
            (Sample(_X, 1.0), TypeError, "axis must be of integral type, not 1.0"),
            (Sample(_X, True), TypeError, "axis must be of integral type, not True"),
            (Sample(_X, "0"), TypeError, "axis must be of integral type, not '0'"),
        ],
        lazy=True,
        calls={"flip": lambda a, **k: pyops.flip(a.x, -1, **k)},
        workloads={"flip": workload},
    )
]
