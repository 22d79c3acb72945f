"""No call, first or repeated, escapes one of torch's tracers or modes."""

import itertools
import re

import numpy as np
import pytest

import pyops
from tests.cases import CALLS
from tests.support.arrays import Arrays, random_arrays

torch = pytest.importorskip("torch")
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode  # noqa: E402
from torch.fx.experimental.proxy_tensor import make_fx  # noqa: E402
from torch.utils._python_dispatch import TorchDispatchMode  # noqa: E402

import pyops.torch  # noqa: E402

pytestmark = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning", "ignore::FutureWarning", "ignore::torch.jit.TracerWarning"
)


class Calling(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *tensors):
        return self.function(*tensors)


TRACERS = {
    "make_fx": lambda f, example: make_fx(lambda *a: f(*a))(*example),
    "make_fx, fake": lambda f, example: make_fx(lambda *a: f(*a), tracing_mode="fake")(*example),
    "make_fx, early": lambda f, example: make_fx(lambda *a: f(*a), pre_dispatch=True)(*example),
    "export": lambda f, example: torch.export.export(
        Calling(f), (*example,), strict=False
    ).module(),
    "jit.trace": lambda f, example: torch.jit.trace(Calling(f), tuple(example), check_trace=False),
}

each_tracer = pytest.mark.parametrize("tracer", TRACERS)
each_call = pytest.mark.parametrize("name", [name for name in CALLS if name != "fill_halo"])
first_and_repeated = pytest.mark.parametrize("earlier_calls", [0, 3])

_new_widths = itertools.count(11)


def new_tensors(place):
    """Two sets of inputs, of a shape that no call has had."""
    shape = 2, next(_new_widths)
    return [
        random_arrays(shape, seed=seed).map(lambda a: torch.as_tensor(a, device=place))
        for seed in (0, 1)
    ]


def assert_traced(tracer, function, example, other, may_refuse):
    try:
        traced = TRACERS[tracer](function, [t.clone() for t in example])
    except (NotImplementedError, TypeError) as error:
        if not (may_refuse and re.search(r"trac|\bmode\b|export", str(error))):
            raise
    else:
        results = [f(*[t.clone() for t in other]) for f in (traced, function)]
        torch.testing.assert_close(*results)


@each_tracer
@each_call
@first_and_repeated
def test_the_operator_is_recorded_and_not_its_result(tracer, name, earlier_calls, place):
    example, other = new_tensors(place)
    for _ in range(earlier_calls):
        CALLS[name](example)
    function = lambda *tensors: CALLS[name](Arrays(*tensors))  # noqa: E731
    assert_traced(tracer, function, example, other, may_refuse=tracer in ("export", "jit.trace"))


def _into_out(x, y, mask, index, *_):
    pyops.flip(x, out=y)
    return y + 1


def _halo(x, y, mask, index, *_):
    pyops.fill_halo(x, 1, "wrap", axes=-1)
    return x + 1


def _into_one_of_two(x, y, mask, index, *_):
    return pyops.where_grad(x, mask, out=(y, None))[1] - y


SIDE_DOORS = {
    "out": _into_out,
    "one out of two": _into_one_of_two,
    "fill_halo": _halo,
    "a batch of slices": lambda x, y, mask, index, *_: pyops.pad_batch([x[0], x[1, :1]]),
    "a constant": lambda x, y, mask, index, *_: pyops.pad(x, 1, constant=y.sum().cpu()),
    "constant_values": lambda x, y, mask, index, *_: pyops.pad(x, 1, constant_values=y.sum().cpu()),
    "end_values": lambda x, y, *_: pyops.pad(x, 2, "linear_ramp", end_values=y.sum().cpu()),
    "a scalar side": lambda x, y, mask, index, *_: pyops.where(mask, x, y.sum().cpu()),
    "only the condition": lambda x, y, mask, index, *_: pyops.where(mask, 1.0, 2.0),
    "a list as x": lambda x, y, mask, index, *_: pyops.index_sample(
        [[1.0, 2.0]], index, mode="wrap"
    ),
    "fill_value": lambda x, y, mask, index, *_: pyops.index_sample(
        x, index + 5, mode="fill", fill_value=y.sum().cpu()
    ),
    "alpha": lambda x, y, mask, index, *_: pyops.lrn(x, 3, y.abs().sum().cpu()),
    "a list of 0-d tensors": lambda x, y, mask, index, *_: torch.as_tensor(
        pyops.flip([x.sum().cpu(), y.sum().cpu()])
    ),
}


@pytest.mark.parametrize("tracer", ["make_fx", "make_fx, early", "jit.trace"])
@pytest.mark.parametrize("name", SIDE_DOORS)
@first_and_repeated
def test_writes_and_scalars_are_recorded_or_refused(tracer, name, earlier_calls, place):
    example, other = new_tensors(place)
    for _ in range(earlier_calls):
        SIDE_DOORS[name](*example.map(torch.clone))
    assert_traced(tracer, SIDE_DOORS[name], example, other, may_refuse=True)


@each_call
@first_and_repeated
def test_a_fake_mode_sees_calls_on_real_tensors(name, earlier_calls, place):
    example, _ = new_tensors(place)
    for _ in range(earlier_calls):
        CALLS[name](example)
    with FakeTensorMode(allow_non_fake_inputs=True):
        fake = CALLS[name](example)
    real = CALLS[name](example)
    assert (type(fake), type(real)) == (FakeTensor, torch.Tensor)
    assert (fake.shape, fake.stride(), fake.dtype) == (real.shape, real.stride(), real.dtype)


@each_call
@first_and_repeated
def test_a_dispatch_mode_sees_the_operator(name, earlier_calls, place):
    example, _ = new_tensors(place)
    namespaces = []

    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
            namespaces.append(operator.namespace)
            return operator(*args, **(kwargs or {}))

    for _ in range(earlier_calls):
        CALLS[name](example)
    with Recorder():
        seen = CALLS[name](example)
    assert "pyops" in namespaces
    assert torch.equal(seen, CALLS[name](example))


@each_call
@first_and_repeated
def test_the_default_device_and_functionalize_change_nothing(name, earlier_calls, place):
    example, _ = new_tensors(place)
    for _ in range(earlier_calls):
        CALLS[name](example)
    with torch.device("meta"):
        result = CALLS[name](example)
    torch.testing.assert_close(result, CALLS[name](example))
    functional = torch.func.functionalize(lambda *tensors: CALLS[name](Arrays(*tensors)))
    torch.testing.assert_close(functional(*example), result)


def test_host_arrays_are_computed_under_a_mode():
    with FakeTensorMode():
        assert pyops.flip(np.arange(3)).tolist() == [2, 1, 0]
