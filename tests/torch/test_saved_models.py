"""Models that version 0.1.0 converted and saved still load, and give torch's values."""

import copy
from pathlib import Path

import pytest

torch = pytest.importorskip("torch")
import pyops.torch  # noqa: E402


def load(name, place):
    return torch.load(Path(__file__).with_name(name), place, weights_only=False)


def torchs_own(model):
    model = copy.deepcopy(model)
    for module in model.modules():
        module.__class__ = getattr(torch.nn, type(module).__name__)
    return model


def assert_as_torch(model, x):
    x.requires_grad_()
    results = [
        (y, *torch.autograd.grad(y.square().sum(), x)) for y in (model(x), torchs_own(model)(x))
    ]
    torch.testing.assert_close(*results)


def test_a_saved_model(place):
    saved = load("converted-model.pt", place)
    assert {type(module).__module__ for module in saved["model"]} == {"pyops.torch"}
    torch.testing.assert_close(saved["model"](saved["x"]), saved["y"])
    assert_as_torch(saved["model"], saved["x"])


def test_a_saved_module_of_each_class(place):
    modules = load("converted-modules.pt", place)
    assert len({type(module) for module in modules}) == 16
    torch.manual_seed(0)
    for module in modules:
        assert type(module) is getattr(pyops.torch, type(module).__name__)
        rank = 2 + len(getattr(module, "padding", (0, 0))) // 2
        assert_as_torch(module, torch.randn((2, 5, 3, 4, 5)[:rank], device=place))


def test_a_saved_random_crop_gives_its_result_and_trains():
    saved = load("random-crop.pt", "cpu")
    model = saved["model"]
    torch.testing.assert_close(model(saved["x"]), saved["y"])
    assert not list(model.buffers())
    trained = model.train()(saved["x"].repeat(9, 1, 1, 1))
    assert len(trained.unique(dim=0)) > 2
    trained.sum().backward()
    assert model[1].weight.grad.abs().sum() > 0
