import numpy as np

import pyops
from tests.cases.elementwise import SHAPES
from tests.cases.record import COMPLEX_DTYPES, FLOAT_DTYPES, Case, Sample
from tests.support.data import assert_close, random_numbers, widened
from tests.support.workload import Workload


def samples(dtype):
    real = np.empty(0, dtype).real.dtype
    for shape in SHAPES:
        yield Sample(random_numbers(shape, real, seed=1), random_numbers(shape, dtype))
    yield Sample(random_numbers((7, 1), real), random_numbers((7, 90), dtype))
    yield Sample(2, random_numbers(45, dtype))


def reference(grad, x):
    size = np.abs(widened(x))
    exact = widened(grad) * widened(x) / np.where(size == 0, 1, size)
    return np.asarray(exact).astype(x.dtype.newbyteorder("="))


def workload(row, machine):
    shape, dtype = machine.shape(row), row["dtype"]
    real = np.empty(0, dtype).real.dtype.name
    return Workload(
        inputs=[machine.random(shape, real), machine.random(shape, dtype)],
        ours=lambda grad, x, out=None: pyops.abs_grad(grad, x, out=out),
        reference=lambda xp, grad, x: grad * (x / (abs(x) + (x == 0))),
        with_numpy=lambda xp, grad, x: grad * xp.sign(x),
        with_torch=lambda torch, grad, x: grad * torch.sgn(x),
        tolerance=0 if real == dtype else 1e-6,
    )


_X = random_numbers((2, 3), "f4")

CASES = [
    Case(
        function=pyops.abs_grad,
        reference=reference,
        dtypes=FLOAT_DTYPES + COMPLEX_DTYPES,
        samples=samples,
        errors=[
            (Sample(_X, _X.T), ValueError, r"do not broadcast: grad \(2, 3\), x \(3, 2\)"),
            (Sample(_X * 1j, _X), TypeError, "grad has dtype complex64"),
            (Sample(_X.view("i4"), _X.view("i4")), TypeError, "cannot make dtype int32"),
        ],
        compare=assert_close,
        lazy=True,
        calls={"abs_grad": lambda a, **k: pyops.abs_grad(a.y, a.x, **k)},
        workloads={"abs_grad": workload},
    )
]
