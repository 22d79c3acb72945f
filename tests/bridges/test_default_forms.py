"""Every operator in its default form too, traced on one input and run on others."""

import functools

import numpy as np
import pytest

import pyops
from tests.bridges.test_torch_export import run_onnx
from tests.bridges.test_torch_tracing import Calling
from tests.cases import CALLS, calls_of
from tests.cases.defaults import FROM_DATA, FROM_SHAPES
from tests.support.arrays import Arrays, Traced, random_arrays

torch = pytest.importorskip("torch")
from torch.autograd import forward_ad  # noqa: E402

import pyops.torch  # noqa: E402

pytestmark = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning", "ignore::FutureWarning", "ignore::torch.jit.TracerWarning"
)

WITH_OPTIONS = {
    f"{name}, with options": CALLS[name] for name in calls_of(lambda c: c.differentiable)
}
STATIC = FROM_SHAPES | WITH_OPTIONS
ALL = STATIC | FROM_DATA
GROUPS = {"default": FROM_SHAPES, "from data": FROM_DATA, "with options": WITH_OPTIONS}

each_group = pytest.mark.parametrize("group", GROUPS)

IS_OLDEST = torch.__version__ < "2.8"


@pytest.fixture
def sizes_from_data():
    """Later versions capture them by themselves, where the graph has to be whole."""
    names = "capture_scalar_outputs", "capture_dynamic_output_shape_ops"
    with torch._dynamo.config.patch(dict.fromkeys(names if IS_OLDEST else (), True)):
        yield


SHAPES = (3, 7), (3, 7), (5, 12), (4, 5)


def inputs(place="cpu", dtype="f4"):
    """The first is for tracing."""
    return [
        random_arrays(shape, dtype, seed).map(lambda a: torch.as_tensor(a, device=place))
        for seed, shape in enumerate(SHAPES)
    ]


def module_of(calls):
    return Calling(lambda *tensors: tuple([f(Traced(*tensors)) for f in calls.values()])).eval()


def assert_all_close(calls, actual, expected):
    results = [
        dict(zip(calls, map(torch.as_tensor, each), strict=True)) for each in (actual, expected)
    ]
    torch.testing.assert_close(*results)


def dynamic_shapes(example):
    def own(name, tensor):
        ranks = 1 if name == "starts" else tensor.ndim
        return dict.fromkeys(range(ranks), torch.export.Dim.DYNAMIC)

    return (tuple(map(own, Arrays._fields, example)),)


def test_every_function_has_a_default_form():
    plain = {"abs", "abs_grad", "where", "transpose", "fill_halo", "tile_starts"}
    modules = {name: getattr(getattr(pyops, name), "__module__", "") for name in pyops.__all__}
    functions = {name for name, module in modules.items() if module.startswith("pyops._ops")}
    assert functions - plain <= {*FROM_SHAPES, *FROM_DATA}


@each_group
@pytest.mark.parametrize("strict", [False, True])
def test_export_with_dynamic_shapes(group, strict):
    # torch 2.7 fails in solving for the half of a maximum.
    calls = {k: call for k, call in GROUPS[group].items() if not (IS_OLDEST and "centre" in k)}
    module, (example, *others) = module_of(calls), inputs()
    shapes = dynamic_shapes(example)
    program = torch.export.export(module, (*example,), dynamic_shapes=shapes, strict=strict)
    assert not [node for node in program.graph.nodes if "pyops" in str(node.target)]
    for other in others:
        assert_all_close(calls, program.module()(*other), module(*other))


@each_group
@pytest.mark.parametrize("dynamo", [False, True])
def test_onnx_runtime_with_dynamic_shapes(group, dynamo):
    module, (example, *others) = module_of(GROUPS[group]), inputs()
    axes = {name: {0: "rows", 1: "cells"} for name in Arrays._fields[:4]}
    axes |= {name: {0: "rows"} for name in Arrays._fields[4:]}
    options = {"dynamic_shapes": dynamic_shapes(example)} if dynamo else {"dynamic_axes": axes}
    found = run_onnx(module, (*example,), others, dynamo, input_names=[*axes], **options)
    for actual, other in zip(found, others, strict=True):
        assert_all_close(GROUPS[group], actual, module(*other))


def with_gradients(module, arrays):
    x, y = (each.clone().requires_grad_() for each in arrays[:2])
    results = module(x, y, *arrays[2:])
    loss = sum(each.sin().sum() for each in results if each.requires_grad)
    return [*[each.clone() for each in results], *torch.autograd.grad(loss + 0 * y.sum(), (x, y))]


@each_group
@pytest.mark.parametrize("dynamic", [None, True])
def test_compiled_whole(group, dynamic, place, sizes_from_data):
    torch.compiler.reset()
    module = module_of(GROUPS[group])
    compiled = torch.compile(module, fullgraph=True, dynamic=dynamic, backend="aot_eager")
    for arrays in inputs(place)[: None if dynamic else 2]:
        torch.testing.assert_close(with_gradients(compiled, arrays), with_gradients(module, arrays))


def test_extents_from_data_compile_with_the_default_settings(place):
    torch.compiler.reset()
    module = module_of(FROM_DATA)
    compiled = torch.compile(module, backend="aot_eager")
    for arrays in inputs(place)[:2]:
        assert_all_close(FROM_DATA, compiled(*arrays), module(*arrays))


@pytest.mark.cuda
@each_group
def test_compiled_into_cuda_graphs(group):
    torch.compiler.reset()
    module = module_of(GROUPS[group])
    compiled = torch.compile(module, mode="reduce-overhead")
    for seed in range(5):
        arrays = random_arrays((3, 7), seed=seed).map(lambda a: torch.as_tensor(a, device="cuda"))
        assert_all_close(GROUPS[group], compiled(*arrays), module(*arrays))


@pytest.mark.parametrize("way", ["export", "compile"])
@pytest.mark.skipif(IS_OLDEST, reason="torch 2.7 asks whether such a count is 1")
def test_operators_take_rows_whose_count_follows_from_data(way):
    calls = {
        name: call for name, call in STATIC.items() if "list" not in name and "batch" not in name
    }
    inner = module_of(calls)
    module = Calling(
        lambda keep, *tensors: inner(*[t[rows] for rows in [keep.nonzero()[:, 0]] for t in tensors])
    )
    example, other = (random_arrays((6, 7), seed=k).map(torch.as_tensor) for k in (0, 1))
    keeps = torch.tensor([[1, 0, 1, 1, 0, 1], [1, 1, 1, 0, 1, 1]], dtype=torch.bool)
    if way == "export":
        traced = torch.export.export(module, (keeps[0], *example), strict=False).module()
    else:
        torch.compiler.reset()
        traced = torch.compile(module, fullgraph=True, backend="aot_eager")
    assert_all_close(calls, traced(keeps[1], *other), module(keeps[1], *other))


@pytest.fixture(
    params=[
        name
        for name in ALL
        if name not in ("sequence_mask", "sequence_positions", "pack's offsets")
    ]
)
def smooth(request, place):
    """A function of one tensor that is not linear, and a tensor for it."""
    arrays = inputs(place, "f8")[0]
    call = ALL[request.param]
    return lambda x: call(arrays._replace(x=x.sin(), y=x.cos())).sin(), arrays.x + 0.3


def test_forward_over_reverse(smooth):
    function, x = smooth
    tangent = torch.randn_like(x)
    expected = torch.autograd.functional.hvp(lambda v: function(v).sum(), x, tangent)[1]
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(x.requires_grad_(), tangent)
        [gradient] = torch.autograd.grad(function(dual).sum(), dual)
        torch.testing.assert_close(forward_ad.unpack_dual(gradient).tangent, expected)


@pytest.mark.parametrize("strategy", ["reverse-mode", "forward-mode"])
def test_batched_derivatives(smooth, strategy):
    jacobian = functools.partial(torch.autograd.functional.jacobian, *smooth)
    torch.testing.assert_close(jacobian(vectorize=True, strategy=strategy), jacobian())


@pytest.mark.parametrize("name", STATIC)
@pytest.mark.parametrize("mapped", ["all", "cells", "integers"])
def test_vmap_is_one_call(name, mapped, place):
    each = [random_arrays((3, 7), seed=k) for k in range(9)]
    is_mapped = [mapped != "integers"] * 3 + [mapped != "cells"] * 3
    columns = zip(zip(*each, strict=True), is_mapped, strict=True)
    given = [torch.as_tensor(np.stack(own) if m else own[0], device=place) for own, m in columns]
    call = lambda *tensors: STATIC[name](Arrays(*tensors))  # noqa: E731
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        result = torch.vmap(call, tuple([0 if m else None for m in is_mapped]))(*given)
    assert sum(event.name.startswith("pyops::") for event in profile.events()) < 2 * len(each)
    for k in range(len(each)):
        own = [t[k] if m else t for t, m in zip(given, is_mapped, strict=True)]
        torch.testing.assert_close(result[k], call(*own))


@pytest.mark.parametrize("name", FROM_DATA)
def test_vmap_names_the_extent_to_give(name):
    arrays = random_arrays((2, 3, 7)).map(torch.as_tensor)
    with pytest.raises(TypeError, match=r"by passing (total|length)"):
        torch.vmap(FROM_DATA[name])(arrays)
