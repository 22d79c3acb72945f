import numpy as np

import pyops
from tests.cases.pad import constant_for
from tests.cases.record import (
    COMPLEX_DTYPES,
    FLOAT_DTYPES,
    MOVED_DTYPES,
    Case,
    Operand,
    Sample,
    one_result,
)
from tests.support.data import (
    assert_same_values,
    random_bits,
    random_numbers,
    random_summands,
    widened,
)
from tests.support.workload import OnnxNode, Workload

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
    yield Sample(Operand(random_numbers((2, 50), "f8")), x, x[::-1])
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


def workload(row, machine):
    dtype, scalar = row["dtype"], row.get("scalar", -10000.0)
    inputs = [
        machine.random(machine.shape(row, "cond"), "bool"),
        machine.random(machine.shape(row), dtype),
    ]
    if row["other"] is not None:
        inputs.append(machine.random(machine.shape(row, "other"), dtype))

    def with_library(xp, condition, x, y=scalar):
        return xp.where(condition, x, y)

    return Workload(
        inputs=inputs,
        ours=lambda condition, x, y=scalar, out=None: pyops.where(condition, x, y, out=out),
        reference=with_library,
        with_numpy=with_library,
        with_torch=with_library,
        with_onnx=OnnxNode("Where", [np.array(scalar, dtype)] if row["other"] is None else []),
    )


def grad_workload(row, machine):
    """The gradients of the arrays in `where`'s case; a scalar gets none."""
    shape, dtype = machine.shape(row), row["dtype"]
    other = None if row["other"] is None else machine.shape(row, "other")

    def ours(grad, condition, out=None):
        if other is not None:
            return pyops.where_grad(grad, condition, None, other, out=out)
        return pyops.where_grad(grad, condition, needs=(True, False), out=(out, None))[0]

    def reference(xp, grad, condition):
        dx = xp.where(condition, grad, 0)
        if other is None:
            return dx
        axes = tuple(axis for axis, n in enumerate(shape) if n != other[axis])
        return dx, (grad - dx).sum(axes, keepdims=True, dtype=xp.float64) if axes else grad - dx

    return Workload(
        inputs=[machine.random(shape, dtype), machine.random(machine.shape(row, "cond"), "bool")],
        ours=ours,
        reference=reference,
        tolerance=2e-3 if dtype == "float16" else 1e-4,
    )


_dx_alone = one_result(pyops.where_grad, 0, "dx", needs=(True, False))


def side_case(side, **fields):
    return Case(
        function=one_result(pyops.where_grad, side, f"where_grad_d{'xy'[side]}"),
        reference=lambda *args: where_grad_reference(*args)[side],
        dtypes=FLOAT_DTYPES + COMPLEX_DTYPES,
        samples=where_grad_samples,
        compare=assert_same_values,
        **fields,
    )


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
        lazy=True,
        calls={"where": lambda a, **k: pyops.where(a.mask, a.x, a.y, **k)},
        workloads={"where": workload},
    ),
    side_case(
        0,
        errors=_GRAD_ERRORS,
        calls={"where_grad": lambda a, **k: _dx_alone(a.x, a.mask, **k)},
        workloads={"where_grad": grad_workload},
    ),
    side_case(
        1,
        calls={"where_grad summed": lambda a, **k: _dx_alone(a.x, a.mask, (*a.shape[:-1], 1), **k)},
        repeats_in=("rows",),
    ),
]
