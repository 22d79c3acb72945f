"""Eager, traced, differentiated and lazy calls give the same shapes, dtypes, orders and errors."""

import re

import numpy as np
import pytest

from tests import cases
from tests.support.memory import Host

torch = pytest.importorskip("torch")
from torch._subclasses.fake_tensor import FakeTensorMode  # noqa: E402
from torch.fx.experimental.proxy_tensor import make_fx  # noqa: E402

import pyops.torch  # noqa: E402, F401

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")

each_case = pytest.mark.parametrize("case", cases.ALL, ids=lambda case: case.name)


def fake(function, tensors):
    with FakeTensorMode() as mode:
        return function(*map(mode.from_tensor, tensors))


def traced(function, tensors):
    return make_fx(function, tracing_mode="fake")(*tensors)(*tensors)


def compiled(function, tensors):
    torch.compiler.reset()
    return torch.compile(function, fullgraph=True, backend="aot_eager")(*tensors)


def with_gradients(function, tensors):
    return function(*[t.detach().requires_grad_(t.may_have_gradient) for t in tensors])


WAYS = [fake, traced, compiled, with_gradients]


def tensors_of(sample, place, arrangement="dense"):
    def put(values):
        array = Host().put(values, arrangement)
        if array.size == 0:
            return torch.as_tensor(values, device=place)
        given = torch.from_numpy(array)
        moved = torch.empty_strided(given.shape, given.stride(), dtype=given.dtype, device=place)
        return moved.copy_(given)

    tensors = [put(operand.values) for operand in sample.operands]
    for tensor, operand in zip(tensors, sample.operands, strict=True):
        tensor.may_have_gradient = operand.has_gradient
    return tensors


def all_at_once(case, samples, place):
    """One function of all the samples' tensors, so that it is compiled once."""
    calls, tensors = [], []
    for sample, arrangement in samples:
        calls.append((sample, len(tensors)))
        tensors += tensors_of(sample, place, arrangement)
    return lambda *given: [s.on(case.function, given[start:]) for s, start in calls], tensors


def facts(tensor):
    steps = [step for n, step in zip(tensor.shape, tensor.stride(), strict=True) if n > 1]
    return tensor.shape, tensor.dtype, tensor.device, steps if tensor.numel() else None


def chosen_samples(case):
    """Every sample, and the first in other orders and dtypes."""
    usual = [s for s in case.samples(case.dtype_like("f4")) if s.operands and not s.needs_values]
    dtypes = [d for d in ("u1", "i8", "f2", "f8", "c8") if np.dtype(d) in case.dtypes]
    return [
        *((sample, "dense") for sample in usual),
        *((usual[0], lie) for lie in ("fortran", "permuted", "pitched", "every other")),
        *((case.first_sample(dtype), "permuted") for dtype in dtypes),
    ]


@each_case
@pytest.mark.parametrize("way", WAYS)
def test_results_with_torch(case, way, place):
    if way is with_gradients and not case.differentiable:
        pytest.skip("it has no gradient")
    samples = chosen_samples(case)
    function, tensors = all_at_once(case, samples, place)
    for sample, actual, eager in zip(
        samples, way(function, tensors), function(*tensors), strict=True
    ):
        assert facts(actual) == facts(eager), sample
        if way is not fake:
            torch.testing.assert_close(actual, eager, rtol=0, atol=0, equal_nan=True)


def error_of(call):
    try:
        call()
    except Exception as error:
        return error
    return None


def causes(error):
    """The compiler wraps the error in its own."""
    while error is not None:
        yield type(error), str(error)
        error = error.__cause__ or error.__context__


def errors_of(case, takes):
    return [
        (sample, kind, pattern)
        for sample, kind, pattern in case.errors
        if sample.operands and not sample.needs_values
        if all(takes(operand.values.dtype) for operand in sample.operands)
    ]


@each_case
@pytest.mark.parametrize("way", WAYS)
def test_errors_with_torch(case, way, place):
    if way is with_gradients and not case.differentiable:
        pytest.skip("it has no gradient")
    for sample, kind, _ in errors_of(case, lambda dtype: dtype.kind in "biufc" and dtype.isnative):
        if way is compiled and any(map(callable, sample.args)):
            continue  # a function cannot be an argument in a graph
        function, tensors = all_at_once(case, [(sample, "dense")], place)
        eager = error_of(lambda: function(*tensors))  # noqa: B023
        assert isinstance(eager, kind), sample
        other = error_of(lambda: way(function, tensors))  # noqa: B023
        chain = list(causes(other))[: None if way is compiled else 1]
        only_quotes = way is compiled and torch.__version__ >= "2.14"
        assert (type(eager), str(eager)) in chain or (
            only_quotes and repr(eager).replace("\\", "") in str(other).replace("\\", "")
        )


def _refuse(chunk):
    raise AssertionError("a chunk was computed")


@pytest.fixture
def da():
    return pytest.importorskip("dask.array")


def never_computed(da):
    def put(x):
        lazy = da.empty(x.shape, dtype=x.dtype, chunks=2)
        return lazy.map_blocks(_refuse, meta=np.empty((0,) * x.ndim, x.dtype))

    return put


def refused_by_dask(case, sample):
    if case.name == "pad_computed":  # an array without axes has nothing to compute
        return sample.args[2] != "constant" and sample.args[0].ndim > 0
    if case.name in TAKE_ONLY_X:
        has_windows = {"start", "extent", "flip"} & {*sample.kwargs} and "resize" in case.name
        return len(sample.operands) > 1 or has_windows
    return not case.lazy or (case.name in TAKE_ONE_LAZY and len(sample.operands) > 1)


# Their constant or shift cannot be a Dask array.
TAKE_ONE_LAZY = "pad", "pad_to", "roll"
TAKE_ONLY_X = "crop", "crop_normalised", "resize", "resize_nearest"


@each_case
def test_results_with_dask(case, da):
    for sample, _ in chosen_samples(case):
        if refused_by_dask(case, sample):
            with pytest.raises((TypeError, NotImplementedError), match="Dask"):
                sample(case.function, never_computed(da))
            continue
        lazy = sample(case.function, never_computed(da))
        eager = sample(case.function)
        assert (type(lazy), lazy.shape, lazy.dtype) == (da.Array, eager.shape, eager.dtype), sample
        result = sample(case.function, lambda x: da.from_array(x, [n // 2 + 1 for n in x.shape]))
        case.compare(np.asarray(result.compute(scheduler="sync")), eager)


@pytest.mark.parametrize("case", [c for c in cases.ALL if c.lazy], ids=lambda case: case.name)
def test_errors_with_dask(case, da):
    for sample, kind, pattern in errors_of(case, lambda dtype: True):
        error = error_of(lambda: sample(case.function, never_computed(da)))  # noqa: B023
        is_eagers = isinstance(error, kind) and re.search(pattern, str(error))
        assert is_eagers or (isinstance(error, NotImplementedError) and "Dask" in str(error)), (
            sample
        )
