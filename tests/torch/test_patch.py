"""A patched model still does all that it did."""

import contextlib
import io
import itertools
import pickle

import pytest

torch = pytest.importorskip("torch")
from torch import nn  # noqa: E402
from torch.nn import functional  # noqa: E402
from torch.utils.checkpoint import CheckpointError, checkpoint  # noqa: E402

import pyops.torch  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(3, 4, 3, padding=1, padding_mode="reflect")
        self.rest = nn.Sequential(nn.LocalResponseNorm(3), nn.Upsample(scale_factor=2.0))

    def forward(self, x):
        y = functional.interpolate(self.conv(x), size=(40, 50), mode="bicubic", antialias=True)
        y = functional.pad(self.rest(y), (2, 1, 0, 3), "replicate")
        return functional.interpolate(y, scale_factor=1.5, mode="bilinear", align_corners=True)


@pytest.fixture
def deterministic():
    """Then the patch takes small calls too."""
    torch.use_deterministic_algorithms(True)
    yield
    torch.use_deterministic_algorithms(False)


def operators_in(call):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        call()
    return {event.name for event in profile.events()}


def test_it_nests_and_leaves_torch_as_it_was():
    before = dict(vars(functional))
    with contextlib.suppress(ZeroDivisionError), pyops.torch.patch():
        pyops.torch.patch()
        pyops.torch.unpatch()
        assert functional.pad is not before["pad"]
        raise ZeroDivisionError
    pyops.torch.unpatch()
    assert vars(functional) == before


def test_it_takes_large_calls_and_says_so(place, caplog):
    small, large = [torch.ones(n, 4, 32, 32, device=place) for n in (1, 1024)]
    pyops.torch._patch._note.cache_clear()
    with pyops.torch.patch(), caplog.at_level("INFO", "pyops"):
        for x in small, large, large:
            names = operators_in(lambda x=x: functional.interpolate(x, 33, mode="bilinear"))
            assert ("pyops::interpolate" in names) == (x is large)
    assert caplog.messages == [
        "interpolate in mode 'bilinear' runs in torch: it is small",
        "interpolate in mode 'bilinear' runs in pyops: it is large",
    ]


@pytest.mark.parametrize(
    ("x", "size", "options", "is_taken"),
    [
        (torch.ones(2, 64, 32, 32), 64, {"mode": "bilinear"}, True),
        (torch.ones(2, 64, 32, 32), 16, {"mode": "bilinear"}, True),
        (torch.ones(2, 3, 256, 256), 128, {"mode": "bilinear"}, False),
        (torch.ones(2, 3, 256, 256), 128, {"mode": "bilinear", "antialias": True}, True),
        (torch.ones(1, 1024, 64).mT.reshape(1, 64, 32, 32), 64, {"mode": "bilinear"}, True),
        (torch.ones(2, 32, 32, 64).permute(0, 3, 1, 2), 64, {"mode": "nearest"}, False),
        (torch.ones(2, 32, 32, 64).permute(0, 3, 1, 2), 64, {"mode": "bicubic"}, True),
        (torch.ones(2, 32, 32, 64).permute(0, 3, 1, 2), 256, {"mode": "bilinear"}, True),
        (torch.ones(2, 1, 16000), 48000, {"mode": "linear"}, False),
    ],
)
def test_on_a_cpu_torch_keeps_the_simple_resizes_that_fit_the_cache(x, size, options, is_taken):
    with pyops.torch.patch():
        names = operators_in(lambda: functional.interpolate(x, size, **options))
    assert ("pyops::interpolate" in names) == is_taken


@pytest.mark.cuda
@pytest.mark.parametrize(
    ("rows", "place", "is_taken"), [(8, "cpu", True), (8, "cuda", False), (64, "cuda", True)]
)
def test_a_pad_that_waits_for_its_width_has_to_be_larger(rows, place, is_taken):
    x, width = torch.randn(rows, 1 << 20, device="cuda"), torch.tensor(3, device=place)
    expected = functional.pad(x, (2, 3), "reflect")
    with pyops.torch.patch():
        assert torch.equal(functional.pad(x, (2, width), "reflect"), expected)
        names = operators_in(lambda: functional.pad(x, (2, width), "reflect"))
    assert ("aten::reflection_pad1d" not in names) == is_taken


@pytest.mark.cuda
@pytest.mark.filterwarnings("ignore")
def test_the_compilers_cache_keeps_patched_graphs_apart():
    x = torch.randn(64, 4, 64, 64, device="cuda", requires_grad=True)
    compiled = torch.compile(lambda x: functional.interpolate(x, 300, mode="bilinear"))
    for is_patched in False, True:
        with pyops.torch.patch() if is_patched else contextlib.nullcontext():
            compiled(x).sum().backward()
            assert ("pyops::interpolate" in operators_in(lambda: compiled(x))) == is_patched


def test_a_deterministic_step_repeats(place, deterministic):
    model, x = Net().to(place), torch.randn(2, 3, 70, 60, device=place, requires_grad=True)
    with pyops.torch.patch():
        first, second = [torch.autograd.grad(model(x).square().sum(), x)[0] for _ in range(2)]
        assert {"pyops::interpolate", "pyops::pad", "pyops::lrn"} <= operators_in(lambda: model(x))
    assert torch.equal(first, second)


def through_onnx(model, x):
    onnxruntime = pytest.importorskip("onnxruntime")
    program = torch.onnx.export(model.eval(), (x,), dynamo=True, verbose=False)
    session = onnxruntime.InferenceSession(program.model_proto.SerializeToString())
    return lambda x: torch.from_numpy(session.run(None, {"x": x.numpy()})[0])


def without_pyops(module):
    assert "pyops" not in str(module.graph) + module.code
    return module


def reloaded(model, x):
    torch.save(model, file := io.BytesIO())
    assert b"pyops" not in file.getvalue() + pickle.dumps(functional.interpolate)
    return torch.load(io.BytesIO(file.getvalue()), weights_only=False)


WAYS = {
    "compile": lambda model, x: torch.compile(model, fullgraph=True, backend="aot_eager"),
    "dynamic": lambda model, x: torch.compile(
        model, fullgraph=True, dynamic=True, backend="aot_eager"
    ),
    "export": lambda model, x: without_pyops(torch.export.export(model, (x,)).module()),
    "strict export": lambda model, x: without_pyops(
        torch.export.export(model, (x,), strict=True).module()
    ),
    "onnx": through_onnx,
    "script": lambda model, x: without_pyops(torch.jit.script(model)),
    "trace": lambda model, x: without_pyops(torch.jit.trace(model, x)),
    "fx": lambda model, x: without_pyops(torch.fx.symbolic_trace(model)),
    "vmap": lambda model, x: lambda x: torch.vmap(model)(x[:, None])[:, 0],
    "checkpoint": lambda model, x: lambda x: checkpoint(model, x, use_reentrant=False),
    "pickle": reloaded,
}


@pytest.mark.parametrize("way", WAYS)
def test_a_patched_model(way, deterministic):
    torch.compiler.reset()
    model, x = Net(), torch.randn(2, 3, 30, 20)
    expected = model(x)
    with pyops.torch.patch():
        found = WAYS[way](model, x)(x)
        torch.testing.assert_close(found, expected, rtol=0, atol=0.5 if way == "onnx" else 1e-4)
        if way in ("compile", "dynamic", "vmap", "checkpoint"):
            gradients = [torch.autograd.grad(y.sum(), model.conv.bias) for y in (found, expected)]
            torch.testing.assert_close(*gradients, rtol=1e-3, atol=0)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, n: functional.pad(x, (n, n), "reflect"),  # as in transformers' EnCodec
        lambda x, n: functional.interpolate(x, (n,), mode="linear"),
        lambda x, n: functional.interpolate(x, 8, mode="linear").view(-1, n),
        lambda x, n: pyops.flip(x).view(-1, n),
    ],
)
def test_a_graph_with_a_tensor_for_an_extent_still_runs(function, deterministic):
    x = torch.randn(2, 3, 10)
    torch.compiler.reset()
    compiled = torch.compile(function, backend="aot_eager")
    for n in torch.tensor([2, 3]):
        expected = function(x, n)
        with pyops.torch.patch():
            torch.testing.assert_close(compiled(x, n), expected)


def test_a_compiled_function_follows_the_patch(deterministic):
    x = torch.randn(2, 3, 10, requires_grad=True)
    compiled = torch.compile(
        lambda x: functional.interpolate(x, 23, mode="linear"), backend="aot_eager"
    )
    for is_patched in True, False, True:
        with pyops.torch.patch() if is_patched else contextlib.nullcontext():
            compiled(x)
            assert ("pyops::interpolate" in operators_in(lambda: compiled(x))) == is_patched


def test_distributed_data_parallel(tmp_path, deterministic):
    torch.distributed.init_process_group("gloo", f"file://{tmp_path}/store", rank=0, world_size=1)
    try:
        model = nn.parallel.DistributedDataParallel(Net())
        with pyops.torch.patch():
            model(torch.randn(2, 3, 9, 9)).sum().backward()
        assert model.module.conv.weight.grad.any()
    finally:
        torch.distributed.destroy_process_group()


CALLS = {
    "interpolate": lambda module, x: module.interpolate(x, 32, mode="bilinear"),
    "pad": lambda module, x: module.pad(x, (1, 1, 1, 1), "reflect"),
    "local_response_norm": lambda module, x: module.local_response_norm(x, 3),
}


@pytest.mark.parametrize("module", [functional, pyops.torch], ids=["patched", "drop-in"])
@pytest.mark.parametrize("name", CALLS)
def test_a_subclass_or_a_mode_keeps_its_own_version(name, module):
    own = {getattr(functional, name)}

    def handle(otherwise, func, args, kwargs):
        return (args[1:], kwargs) if func in own else otherwise(*args, **kwargs or {})

    class Subclass(torch.Tensor):
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            plain = super().__torch_function__
            return handle(lambda *a, **k: plain(func, types, a, k), func, args, kwargs)

    class Mode(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, func, types, args=(), kwargs=None):
            return handle(func, func, args, kwargs)

    x, call = torch.ones(64, 8, 16, 16), CALLS[name]
    expected = call(functional, x.as_subclass(Subclass))
    with pyops.torch.patch():
        assert call(module, x.as_subclass(Subclass)) == expected
        with Mode():
            assert call(module, x) == expected
        own.clear()
        with Mode(), torch.device("cpu"):
            names = operators_in(lambda: call(module, x.as_subclass(Subclass)))
            assert type(call(module, x.as_subclass(Subclass))) is Subclass
        assert any(name.startswith("pyops::") for name in names)


@pytest.mark.parametrize("name", CALLS)
def test_a_checkpoint_whose_backward_pass_follows_the_patch(name, monkeypatch):
    for work in pyops.torch._patch._LEAST_CELLS:
        monkeypatch.setitem(pyops.torch._patch._LEAST_CELLS, work, (0, 0))
    x = (30 * torch.randn(2, 8, 16, 16)).requires_grad_()
    function = lambda x: CALLS[name](functional, x).square()  # noqa: E731
    with pyops.torch.patch():
        y = checkpoint(function, x, use_reentrant=False)
    found, expected = [torch.autograd.grad(each.sum(), x) for each in (y, function(x))]
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("name", ["pad", "local_response_norm"])
def test_a_deterministic_checkpoint_raises_after_the_patch(name, deterministic):
    x = torch.randn(2, 8, 16, 16, requires_grad=True)
    with pyops.torch.patch():
        y = checkpoint(lambda x: CALLS[name](functional, x).square(), x, use_reentrant=False)
    with pytest.raises(CheckpointError):
        y.sum().backward()


def outcome(function, *args):
    try:
        return function(*args)
    except Exception as error:
        return type(error)


@pytest.mark.parametrize("mode", ["constant", "reflect", "replicate", "circular", "symmetric"])
def test_pad_takes_and_refuses_what_torchs_does(mode, monkeypatch):
    monkeypatch.setitem(pyops.torch._patch._LEAST_CELLS, "constant", (0, 0))
    monkeypatch.setitem(pyops.torch._patch._LEAST_CELLS, "copied", (0, 0))
    shapes = [(4,), (2, 4), (0, 2, 4), (2, 3, 4), (1, 2, 3, 4)]
    widths = [(), (1,), (1, 2), (4, 0), (5, 0), (-1, 2), (-4, 1), (-2, -2), (1, 1, 2, 0), (1.0, 1)]
    widths.append((1, torch.tensor(2)))
    for shape, pad, value in itertools.product(shapes, widths, (None, 0, 1.5, 1e39)):
        x = torch.randn(shape)
        expected = outcome(functional.pad, x, pad, mode, value)
        with pyops.torch.patch():
            found = outcome(functional.pad, x, pad, mode, value)
        if isinstance(expected, type):
            assert found is expected, (shape, pad)
        elif mode != "circular" or min(pad) >= 0:  # where torch leaves cells unwritten
            assert torch.equal(found, expected), (shape, pad)
