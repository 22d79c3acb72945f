from functools import partial

import numpy as np

import pyops
from tests.cases.record import FLOAT_DTYPES, Case, Sample
from tests.support.cudnn import Lrn
from tests.support.data import assert_close, random_numbers, widened
from tests.support.workload import OnnxNode, Workload


def window_sums(values, axis, before, after):
    values = np.moveaxis(values, axis, 0)
    sums = values.copy()
    for distance in range(1, min(before + 1, len(values))):
        sums[distance:] += values[:-distance]
    for distance in range(1, min(after + 1, len(values))):
        sums[:-distance] += values[distance:]
    return np.moveaxis(sums, 0, axis)


class Exact:
    """lrn and its gradient in float64, straight from their definitions."""

    def __init__(self, x, size=5, alpha=1e-4, beta=0.75, k=1, *, axis=1, average=True, before=None):
        self.x, self.axis, self.beta = widened(x), axis, beta
        self.before = (size - 1) // 2 if before is None else before
        self.after = size - 1 - self.before
        self.a = alpha / size if average else alpha
        with np.errstate(all="ignore"):
            self.scale = k + self.a * window_sums(self.x**2, axis, self.before, self.after)
            self.power = np.power(self.scale, -beta)
            self.y = self.x * self.power

    def gradient(self, grad):
        """Return dx, and the sum of the sizes of its terms."""
        mirrored = partial(window_sums, axis=self.axis, before=self.after, after=self.before)
        with np.errstate(all="ignore"):
            own = widened(grad) * self.power
            terms = own * self.x / self.scale
            factor = 2 * self.a * self.beta * self.x
            return own - factor * mirrored(terms), abs(own) + abs(factor) * mirrored(abs(terms))


def reference(x, *args, **kwargs):
    return Exact(x, *args, **kwargs).y.astype(x.dtype.newbyteorder("="))


def grad_reference(grad, x, *args, **kwargs):
    return Exact(x, *args, **kwargs).gradient(grad)[0].astype(x.dtype.newbyteorder("="))


# At the default alpha the identity would pass.
_CALLS = [
    ((2, 19, 7), (5, 1.0), {}),
    ((3, 5, 16), (4, 0.9, 0.6, 2.0), {"axis": -1}),
    ((2, 3, 21, 2), (9, 0.3, 0.5), {"axis": 2, "average": False}),
    ((6, 4), (30, 20.0, 1.0), {"before": 2}),
    ((37,), (14, 5.0, -0.4), {"axis": 0}),
    ((3, 1, 4), (3, 2.0), {}),
    ((5, 3), (1, 1.0), {"axis": 0}),
    ((2, 0, 3), (), {}),
    ((0, 4), (), {}),
]


def samples(dtype):
    for shape, args, kwargs in _CALLS:
        yield Sample(random_numbers(shape, dtype), *args, **kwargs)


def grad_samples(dtype):
    for sample in samples(dtype):
        yield Sample(random_numbers(sample.args[0].shape, dtype, 1), *sample.args, **sample.kwargs)


def compare(actual, expected):
    assert_close(actual, expected, roundings=1 if expected.itemsize == 2 else 32)


ALPHA, BETA, K = 0.1, 0.75, 1.0


class _Formulas:
    """For NumPy, CuPy, jax.numpy and torch alike."""

    def __init__(self, row, dtype):
        self.size, self.axis, self.dtype = row["window"], row["channel_axis"], dtype

    def sums(self, xp, values, before):
        def channels(array, start, stop):
            return array[(slice(None),) * self.axis + (slice(start, stop),)]

        zeros = [xp.zeros_like(channels(values, 0, 1))]
        padded = xp.concatenate(
            [*zeros * before, values, *zeros * (self.size - 1 - before)], self.axis
        )
        return sum(channels(padded, k, k + values.shape[self.axis]) for k in range(self.size))

    def __call__(self, xp, *inputs):
        *grad, x = [xp.asarray(array, dtype=getattr(xp, self.dtype)) for array in inputs]
        scale = K + ALPHA / self.size * self.sums(xp, x * x, (self.size - 1) // 2)
        result = (grad[0] if grad else x) * scale**-BETA
        if grad:
            terms = self.sums(xp, result * x / scale, self.size // 2)
            result = result - 2 * ALPHA / self.size * BETA * x * terms
        return xp.asarray(result, dtype=inputs[0].dtype)


def _torch_forward(row, torch, x):
    axis = row["channel_axis"]
    y = torch.nn.functional.local_response_norm(x.movedim(axis, 1), row["window"], ALPHA, BETA, K)
    return y.movedim(1, axis)


def _workload(row, machine, function, input_count):
    size, axis = row["window"], row["channel_axis"]
    return Workload(
        inputs=[machine.random(machine.shape(row), row["dtype"]) for _ in range(input_count)],
        ours=lambda *inputs, out=None: function(*inputs, size, ALPHA, BETA, K, axis=axis, out=out),
        reference=_Formulas(row, "float64"),
        with_numpy=_Formulas(row, "float32"),
        with_cudnn=lambda *inputs: Lrn(inputs[-1], axis, size, ALPHA, BETA, K).bound(*inputs),
        tolerance=2e-3 if row["dtype"] == "float16" else 1e-5,
    )


def workload(row, machine):
    work = _workload(row, machine, pyops.lrn, 1)
    work.with_torch = partial(_torch_forward, row)
    if row["channel_axis"] == 1:
        attributes = {"size": row["window"], "alpha": ALPHA, "beta": BETA, "bias": K}
        work.with_onnx = OnnxNode("LRN", [], attributes)
    return work


def grad_workload(row, machine):
    work = _workload(row, machine, pyops.lrn_grad, 2)
    work.with_torch = work.with_numpy
    return work


_X = random_numbers((2, 3), "f4")

_ERRORS = [
    (Sample(_X, 0), ValueError, "size is 0"),
    (Sample(_X, 2**64 + 3), ValueError, "size is 18446744073709551619"),
    (Sample(_X, 2.5), TypeError, "size must be of integral type"),
    (Sample(_X, 3, before=3), ValueError, "before is 3, outside a window of 3"),
    (Sample(_X, before=-1), ValueError, "before is -1"),
    (Sample(_X, axis=2), np.exceptions.AxisError, "axis 2"),
    (Sample(_X, alpha="1"), TypeError, "alpha must be a real number"),
    (Sample(_X, beta=np.nan), ValueError, "beta is nan"),
    (Sample(_X.view("i4")), TypeError, "x has dtype int32"),
    (Sample(_X * 1j), TypeError, "x has dtype complex64"),
]

_GRAD_ERRORS = [
    *((Sample(_X, *sample.args, **sample.kwargs), *rest) for sample, *rest in _ERRORS),
    (Sample(_X[:1], _X), ValueError, r"grad has shape \(1, 3\), but x has shape \(2, 3\)"),
    (Sample(_X.view("i4"), _X), TypeError, "grad has dtype int32"),
]

CASES = [
    Case(
        pyops.lrn,
        reference,
        FLOAT_DTYPES,
        samples,
        _ERRORS,
        compare,
        lazy=True,
        calls={"lrn": lambda a, **k: pyops.lrn(a.x, 5, 0.1, axis=-1, **k)},
        workloads={"lrn": workload},
    ),
    Case(
        pyops.lrn_grad,
        grad_reference,
        FLOAT_DTYPES,
        grad_samples,
        _GRAD_ERRORS,
        compare,
        lazy=True,
        calls={"lrn_grad": lambda a, **k: pyops.lrn_grad(a.y, a.x, 5, 0.1, axis=-1, **k)},
        workloads={"lrn_grad": grad_workload},
    ),
]
