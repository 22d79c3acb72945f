"""A converted model still does all that it did."""

import copy
import pickle

import pytest

from tests.bridges.test_torch_export import run_onnx
from tests.support.process import run_python

torch = pytest.importorskip("torch")
import pyops.torch  # noqa: E402

nn, F = torch.nn, torch.nn.functional

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")


@pytest.fixture
def models():
    """A model, and its converted copy."""
    torch.manual_seed(0)
    model = nn.Sequential(
        nn.ReflectionPad2d((1, 2, 0, 1)),
        nn.Conv2d(3, 6, 3, padding=(1, 2), padding_mode="circular"),
        nn.LocalResponseNorm(4, 1.0),
        nn.ConstantPad2d((1, -1, 0, 2), 0.5),
        nn.Conv2d(6, 2, 2, padding=1),
        nn.ReplicationPad2d(1),
        nn.ZeroPad2d(1),
        nn.CircularPad2d(1),
    ).eval()
    return model, pyops.torch.convert(copy.deepcopy(model))


X, LARGER = torch.randn(2, 3, 5, 6), torch.randn(2, 3, 9, 7)


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")
def test_saved_programs_run_without_pyops(models, tmp_path):
    model, converted = models
    sides = {
        2: torch.export.Dim("height", min=4, max=99),
        3: torch.export.Dim("width", min=4, max=99),
    }
    torch.export.save(
        torch.export.export(converted, (X,), dynamic_shapes=[sides]), tmp_path / "a.pt2"
    )
    torch.jit.script(converted).save(tmp_path / "scripted.pt")
    torch.jit.trace(converted, X).save(tmp_path / "traced.pt")
    torch.save((LARGER, model(LARGER)), tmp_path / "values.pt")
    program = f"""
        import os, sys, warnings
        sys.modules["pyops"] = None
        warnings.simplefilter("ignore")
        import torch
        os.chdir({str(tmp_path)!r})
        x, y = torch.load("values.pt")
        scripts = map(torch.jit.load, ["scripted.pt", "traced.pt"])
        for each in torch.export.load("a.pt2").module(), *scripts:
            torch.testing.assert_close(each(x), y)
        print("done")
    """
    assert run_python(program) == "done"
    assert type(converted[0]) is pyops.torch.ReflectionPad2d


def test_fx_records_torchs_functions(models):
    model, converted = models
    traced = torch.fx.symbolic_trace(converted)
    assert "pyops" not in traced.code
    torch.testing.assert_close(traced(X), model(X))


@pytest.mark.parametrize("dynamo", [False, True])
@pytest.mark.filterwarnings("ignore")
def test_onnx(dynamo, models):
    model, converted = models
    [[result]] = run_onnx(converted, (X,), [(-X,)], dynamo, input_names=["x"])
    torch.testing.assert_close(torch.as_tensor(result), model(-X))


@pytest.mark.parametrize(("mode", "width"), [("symmetric", 2), ("reflect", 9), ("circular", 9)])
@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")
def test_pads_that_torch_lacks_are_exported_too(mode, width):
    class Padding(nn.Module):
        def forward(self, x):
            return pyops.torch.pad(x, (width, 1, 0, 1), mode)

    for program in torch.export.export(Padding(), (X,)).module(), torch.jit.trace(Padding(), X):
        assert "pyops." not in program.code
        assert torch.equal(program(-X), Padding()(-X))


def test_the_functions_can_be_scripted():
    def layers(x):
        return pyops.torch.local_response_norm(pyops.torch.pad(x, [1, 2, 0, 1], "reflect"), 3, 1.0)

    torch.testing.assert_close(torch.jit.script(layers)(X), layers(X))


@pytest.mark.filterwarnings("ignore")
def test_what_pyops_does_not_run_is_left_to_torch(models):
    model, converted = models
    assert converted.to("meta")(X.to("meta")).shape == model(X).shape
    quantized = torch.quantize_per_tensor(X, 0.1, 3, torch.qint8)
    for mode in "constant", "reflect":
        assert torch.equal(*[f(quantized, (1, 2, 0, 1), mode) for f in (pyops.torch.pad, F.pad)])
    messages = []
    for function in pyops.torch.pad, F.pad:
        with pytest.raises(RuntimeError) as caught:
            function(X.to_sparse(), (1, 1), "constant")
        messages.append(str(caught.value))
    assert messages[0] == messages[1]


@pytest.mark.parametrize("mode", ["reflect", "replicate", "circular"])
@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize("padding", [2, "same", "valid"])
def test_a_convolutions_own_padding(mode, rank, padding, place):
    options = {"padding": padding, "padding_mode": mode, "groups": 2, "dtype": torch.float64}
    model = getattr(nn, f"Conv{rank}d")(4, 2, (2, 3, 1)[:rank], dilation=2, **options).to(place)
    converted = pickle.loads(pickle.dumps(pyops.torch.convert(copy.deepcopy(model))))
    assert type(converted) is getattr(pyops.torch, f"Conv{rank}d")
    torch.testing.assert_close(converted.state_dict(), model.state_dict())
    for shape in (2, 4, 5, 6, 7)[: 2 + rank], (4, 5, 6, 7)[: 1 + rank]:
        x = torch.randn(shape, dtype=torch.float64, device=place, requires_grad=True)
        results = [(y, *torch.autograd.grad(y.square().sum(), x)) for y in (converted(x), model(x))]
        torch.testing.assert_close(*results)
    converted.padding_mode = model.padding_mode = "zeros"
    torch.testing.assert_close(converted(x), model(x))


def test_revert_undoes_convert(models):
    model, converted = models
    assert [type(m).__module__ == "pyops.torch" for m in converted] == [k != 4 for k in range(8)]
    assert pyops.torch.revert(converted) is converted
    assert [*map(type, converted)] == [*map(type, model)]
    assert b"pyops" not in pickle.dumps(converted)


def test_a_parametrized_convolution(models):
    model = nn.utils.parametrizations.weight_norm(models[0][1])
    converted = pyops.torch.convert(copy.deepcopy(model))
    assert (isinstance(converted, pyops.torch.Conv2d), isinstance(model, pyops.torch.Conv2d)) == (
        True,
        False,
    )
    torch.testing.assert_close(converted(X), model(X))
    assert not isinstance(pyops.torch.revert(converted), pyops.torch.Conv2d)
    torch.testing.assert_close(converted(X), model(X))
