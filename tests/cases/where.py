import numpy as np

import pyops
from tests.cases.pad import constant_for
from tests.cases.record import COMPLEX_DTYPES, FLOAT_DTYPES, MOVED_DTYPES, Case, Sample
from tests.support.data import (
    assert_same_values,
    random_bits,
    random_numbers,
    random_summands,
    widened,
)

# Of the condition, x and y.
SHAPES = [
    ((3, 5, 37), (3, 5, 37), (3, 5, 37)),
    ((3, 1, 37), (3, 5, 37), (5, 1)),
    ((4, 1), (1, 130), ()),
    ((), (6,), (2, 1)),
    ((), (), ()),
    ((3, 0), (3, 1), (1,)),
    ((2, 1) * 4, (1, 3) * 4, (2, 3) * 4),
    ((64, 64), (64, 64), (64, 64)),
]


def where_samples(dtype):
    for condition, x, y in SHAPES:
        yield Sample(random_bits(condition, "?"), random_bits(x, dtype), random_bits(y, dtype, 1))
    mask, x = random_bits((2, 50), "?"), random_bits((2, 50), dtype)
    yield Sample(mask, x, np.array([constant_for(dtype)], dtype)[0])
    yield Sample(mask.tolist(), x, x[::-1])
    yield Sample(random_numbers((2, 50), "f8"), x, x[::-1])
    yield Sample(False, x, x[0])


def where_reference(condition, x, y):
    return np.where(condition, x, y)


def summed_to(values, shape):
    values = values.sum(tuple(range(values.ndim - len(shape))))
    return values.sum(tuple(k for k, n in enumerate(shape) if n == 1), keepdims=True)


def where_grad_reference(grad, condition, x_shape=None, y_shape=None):
    sides = np.where(condition, widened(grad), 0), np.where(condition, 0, widened(grad))
    return tuple(
        np.asarray(summed_to(side, grad.shape if shape is None else shape)).astype(
            grad.dtype.newbyteorder("=")
        )
        for side, shape in zip(sides, (x_shape, y_shape), strict=True)
    )


def where_grad_samples(dtype):
    for condition, x, y in SHAPES:
        grad = random_summands(np.broadcast_shapes(condition, x, y), dtype)
        yield Sample(grad, random_bits(condition, "?"), x, y)
        yield Sample(grad, random_bits(condition, "?"), y, x)
    yield Sample(random_summands((5, 4), dtype), True, (4,), (5, 1))


def one_side(side):
    """The generic tests take one result, so they see each of the two in turn."""

    def function(*args, out=None, **kwargs):
        outs = (out, None) if side == 0 else (None, out)
        return pyops.where_grad(*args, out=None if out is None else outs, **kwargs)[side]

    function.__name__ = f"where_grad_d{'xy'[side]}"
    return function


_MASK, _X = random_bits((2, 3), "?"), random_numbers((2, 3), "f4")

_GRAD_ERRORS = [
    (Sample(_X, _MASK.T), ValueError, r"condition has shape \(3, 2\), which does not broadcast"),
    (Sample(_X, _MASK, (2,)), ValueError, r"x_shape \(2,\) does not broadcast"),
    (Sample(_X, _MASK, None, (1, 2, 3)), ValueError, r"y_shape \(1, 2, 3\) does not broadcast"),
    (Sample(_X.view("i4"), _MASK), TypeError, "grad has dtype int32"),
    (Sample(_X, _MASK, needs=True), TypeError, "needs must be a pair"),
]

CASES = [
    Case(
        function=pyops.where,
        reference=where_reference,
        dtypes=MOVED_DTYPES,
        samples=where_samples,
        errors=[
            (Sample(_MASK, _X, _X.T), ValueError, r"condition \(2, 3\), x \(2, 3\), y \(3, 2\)"),
            (Sample(_MASK, _MASK.view("u1"), 300), OverflowError, "y is 300, out of range"),
            (Sample(_MASK, _X, _X.view("i4").astype("M8[s]")), TypeError, "no common dtype"),
            (Sample(_X.astype("S2"), _X, _X), TypeError, r"condition has dtype \|S2"),
        ],
    ),
    *(
        Case(
            function=one_side(side),
            reference=lambda *args, side=side: where_grad_reference(*args)[side],
            dtypes=FLOAT_DTYPES + COMPLEX_DTYPES,
            samples=where_grad_samples,
            errors=_GRAD_ERRORS if side == 0 else [],
            compare=assert_same_values,
        )
        for side in (0, 1)
    ),
]
