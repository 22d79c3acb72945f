import numpy as np

import pyops
from tests.cases.record import MOVED_DTYPES, Case, Sample
from tests.support.data import as_bytes, random_bits, random_numbers
from tests.support.workload import OnnxNode, Workload


def reference(x, axes=None, *, dtype=None):
    if dtype is not None:
        return np.transpose(x, axes).astype(dtype, order="C")
    return np.transpose(as_bytes(x), axes).copy().view(x.dtype)


def samples(dtype):
    x = random_bits((3, 5, 2, 37), dtype)
    for axes in [(0, 3, 1, 2), None, (0, 1, 2, 3), [-1, 0, 2, 1], (1, 0, 2, 3)]:
        yield Sample(x, axes)
    yield Sample(random_bits((), dtype))
    yield Sample(random_bits((4, 0, 3), dtype), (2, 0, 1))
    yield Sample(random_bits((2, 3) * 4, dtype))
    if dtype.kind in "biuf":
        yield Sample(random_numbers((7, 9), dtype), dtype="float64")


def workload(row, machine):
    axes = tuple(row["permute"])
    return Workload(
        inputs=[machine.random(machine.shape(row), row["dtype"])],
        ours=lambda x, out=None: pyops.transpose(x, axes, out=out),
        reference=lambda xp, x: x.transpose(axes) if xp is np else x.permute(axes),
        with_numpy=lambda xp, x: xp.transpose(x, axes).copy(),
        with_torch=lambda torch, x: x.permute(axes).contiguous(),
        with_onnx=OnnxNode("Transpose", [], {"perm": axes}),
    )


_X = random_bits((2, 3), "f4")

CASES = [
    Case(
        function=pyops.transpose,
        reference=reference,
        dtypes=MOVED_DTYPES,
        samples=samples,
        errors=[
            (Sample(_X, (0, 2)), np.exceptions.AxisError, "axis 2 is out of bounds"),
            (Sample(_X, (1, -1)), ValueError, "axes has a repeated axis"),
            (Sample(_X, (1,)), ValueError, "expected each of 2 once"),
            (Sample(_X, dtype="int32"), TypeError, "that would drop fractions"),
            (Sample(_X.view("i4"), dtype="uint32"), TypeError, "its values could wrap"),
            (Sample(_X, dtype="floot"), TypeError, "dtype is 'floot'"),
        ],
        keeps_order=False,
        lazy=True,
        calls={"transpose": lambda a, **k: pyops.transpose(a.x, **k)},
        repeats_in=(),
        workloads={"transpose": workload},
    )
]
