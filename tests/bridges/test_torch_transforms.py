"""Forward mode, transforms within transforms, symbolic shapes, schemas and the profiler."""

import gc
import weakref

import pytest

import pyops
from pyops._core.primitive import PRIMITIVES
from tests.cases import CALLS, calls_of
from tests.support.arrays import random_arrays

torch = pytest.importorskip("torch")
from torch.autograd import forward_ad  # noqa: E402
from torch.fx.experimental.proxy_tensor import make_fx  # noqa: E402

import pyops.torch  # noqa: E402

func = torch.func

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")


@pytest.fixture(params=calls_of(lambda case: case.differentiable))
def operator(request, place):
    """A function of one tensor that is not linear, and a tensor for it."""
    arrays = random_arrays((2, 5), "f8").map(lambda a: torch.as_tensor(a, device=place))
    function = lambda x: CALLS[request.param](arrays._replace(x=x.sin(), y=x.cos()))  # noqa: E731
    return function, arrays.x + 0.3


def test_forward_mode_agrees_with_reverse_mode(operator):
    function, x = operator
    jacobian, tangent = torch.autograd.functional.jacobian(function, x), torch.randn_like(x)
    expected = (jacobian * tangent).sum((-2, -1))
    torch.testing.assert_close(func.jacfwd(function)(x), jacobian)
    for each in function, make_fx(function)(x), func.functionalize(function):
        torch.testing.assert_close(func.jvp(each, (x,), (tangent,)), (function(x), expected))
    with forward_ad.dual_level():
        dual = function(forward_ad.make_dual(x, tangent))
        torch.testing.assert_close(forward_ad.unpack_dual(dual).tangent, expected)
    torch.testing.assert_close(func.linearize(function, x)[1](tangent), expected)


def test_second_derivatives_in_each_order_of_the_modes(operator):
    function, x = operator
    loss = lambda v: function(v).sin().sum()  # noqa: E731
    expected = torch.autograd.functional.hessian(loss, x)
    for outer in func.jacfwd, func.jacrev:
        for inner in func.jacfwd, func.jacrev:
            torch.testing.assert_close(outer(inner(loss))(x), expected)


def test_functionalize_around_a_gradient(operator):
    function, x = operator
    gradient = func.grad(lambda v: function(v).sin().sum())
    torch.testing.assert_close(func.functionalize(gradient)(x), gradient(x))


def test_a_linear_operator_saves_nothing(place):
    for _ in range(4):
        x = torch.ones(3, device=place, requires_grad=True) * 2
        alive, y = weakref.ref(x), pyops.pad(x, 1, "reflect")
        del x
        gc.collect(0)
        assert alive() is None
        y.sum().backward()


def test_writes_under_the_compiler(place):
    def writes(x, y):
        pyops.fill_halo(x, 1, "wrap")
        return pyops.flip(x, out=y) + 1

    torch.compiler.reset()
    results = []
    for version in writes, torch.compile(writes, fullgraph=True, backend="aot_eager"):
        x, y = torch.arange(5.0, device=place), torch.zeros(5, device=place)
        results.append((version(x, y), x, y))
    torch.testing.assert_close(*results)


SYMBOLIC = {
    "pad": lambda x: pyops.torch.pad(x, (0, -x.shape[-1] % 32)),
    "reflect": lambda x: pyops.torch.pad(x, (0, -x.shape[-1] % 32), "reflect"),
    "pad_to": lambda x: pyops.pad_to(x, (x.shape[-1] + 31) // 32 * 32, axes=-1, side="center"),
    "pad_to a multiple": lambda x: pyops.pad_to(x, axes=-1, multiple_of=32),
    "pad_batch": lambda x: pyops.pad_batch([x[0], x[1, 3:]], multiple_of=8),
}


@pytest.mark.parametrize("name", SYMBOLIC)
def test_twenty_lengths_compile_at_most_twice(name, place):
    graphs = []

    def backend(graph, inputs):
        graphs.append(graph)
        return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)

    torch.compiler.reset()
    compiled = torch.compile(SYMBOLIC[name], fullgraph=True, dynamic=True, backend=backend)
    for length in range(22, 162, 7):
        x = torch.randn(2, length, device=place, requires_grad=True)
        results = [
            (y, *torch.autograd.grad(y.square().sum(), x)) for y in (compiled(x), SYMBOLIC[name](x))
        ]
        torch.testing.assert_close(*results)
    assert len(graphs) <= 2


def test_schemas_name_and_type_their_arguments():
    for name, cls in PRIMITIVES.items():
        arguments = getattr(torch.ops.pyops, name).default._schema.arguments
        names = {each.name for each in arguments}
        assert names >= {
            *(each.lstrip("*") for each in cls.inputs),
            *cls.__dataclass_fields__,
        } - set(vars(cls))
    schema = str(torch.ops.pyops.pad.default._schema)
    assert schema.startswith("pyops::pad(Tensor x, Tensor? constant, Scalar? constant_scalar, ")
    assert "SymInt[] before, SymInt[] after, str[] modes" in schema


@pytest.mark.parametrize("requires_grad", [False, True])
def test_the_profiler_shows_each_call_once(requires_grad, place):
    x = torch.ones(2, 3, device=place, requires_grad=requires_grad)
    for _ in range(3):
        pyops.pad(x, 1, "edge")
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        for _ in range(4):
            y = pyops.pad(x, 1, "edge")
            if requires_grad:
                y.sum().backward()
        assert pyops.flip([torch.tensor(1), torch.tensor(2)]).tolist() == [2, 1]
    names = [event.name for event in profile.events()]
    assert (names.count("pyops::pad"), names.count("pyops::pad_grad")) == (4, 4 * requires_grad)
