import numpy as np

import pyops
from tests.cases.record import COMPLEX_DTYPES, FLOAT_DTYPES, Case, Sample
from tests.support.data import assert_close, random_numbers, widened

SHAPES = [(3, 5, 37), (), (1,), (4, 0), (2, 2048)]


def abs_samples(dtype):
    for shape in SHAPES:
        yield Sample(random_numbers(shape, dtype))


def abs_reference(x):
    exact = np.abs(x) if x.dtype.kind in "iu" else np.abs(widened(x))
    return np.asarray(exact).astype(x.real.dtype.newbyteorder("="))


def abs_grad_samples(dtype):
    real = np.empty(0, dtype).real.dtype
    for shape in SHAPES:
        yield Sample(random_numbers(shape, real, seed=1), random_numbers(shape, dtype))
    yield Sample(random_numbers((7, 1), real), random_numbers((7, 90), dtype))
    yield Sample(2, random_numbers(45, dtype))


def abs_grad_reference(grad, x):
    size = np.abs(widened(x))
    exact = widened(grad) * widened(x) / np.where(size == 0, 1, size)
    return np.asarray(exact).astype(x.dtype.newbyteorder("="))


_X = random_numbers((2, 3), "f4")

ABS = Case(
    function=pyops.abs,
    reference=abs_reference,
    dtypes=FLOAT_DTYPES
    + COMPLEX_DTYPES
    + [np.dtype(f"{k}{n}") for k in "iu" for n in (1, 2, 4, 8)],
    samples=abs_samples,
    errors=[
        (Sample(_X.astype("S2")), TypeError, r"x has dtype \|S2"),
        (Sample(_X > 0), TypeError, "x has dtype bool"),
    ],
    compare=assert_close,
)

ABS_GRAD = Case(
    function=pyops.abs_grad,
    reference=abs_grad_reference,
    dtypes=FLOAT_DTYPES + COMPLEX_DTYPES,
    samples=abs_grad_samples,
    errors=[
        (Sample(_X, _X.T), ValueError, r"do not broadcast: grad \(2, 3\), x \(3, 2\)"),
        (Sample(_X * 1j, _X), TypeError, "grad has dtype complex64"),
        (Sample(_X.view("i4"), _X.view("i4")), TypeError, "cannot make dtype int32"),
    ],
    compare=assert_close,
)
