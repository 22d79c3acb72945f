"""pyops.torch beside torch, on torch's own samples."""

import copy
import pickle

import pytest

torch = pytest.importorskip("torch")
import pyops.torch  # noqa: E402

nn = torch.nn

_OURS = {
    "nn.functional.pad": pyops.torch.pad,
    "nn.functional.local_response_norm": pyops.torch.local_response_norm,
    "flip": lambda x, dims: pyops.flip(x, dims if x.dim() else ()),
    "abs": pyops.abs,
    "where": lambda x, condition, y: pyops.where(condition, x, y),
}


@pytest.mark.parametrize("name", _OURS)
@pytest.mark.filterwarnings("ignore")
def test_torchs_own_samples(name, place):
    pytest.importorskip("expecttest")
    from torch.testing._internal.common_methods_invocations import op_db

    count = 0
    for info in (each for each in op_db if each.name == name):
        for sample in info.sample_inputs(place, torch.float64, requires_grad=True):
            arguments = sample.input, *sample.args
            leaves = [a for a in arguments if torch.is_tensor(a) and a.requires_grad]
            results = []
            for function in _OURS[name], info.op:
                y = function(*arguments, **sample.kwargs)
                weights = torch.arange(y.numel(), device=place).reshape(y.shape).double().cos()
                results.append((y, *torch.autograd.grad(y, leaves, weights)))
            torch.testing.assert_close(*results, msg=lambda text, s=sample: f"{s}: {text}")
            count += 1
    assert count > 0


@pytest.mark.parametrize("mode", ["constant", "reflect", "replicate", "circular"])
def test_crops_follow_torch(mode, place):
    x = torch.randn(1, 2, 5, 6, device=place)
    for widths in (-2, 3, 0, 0), (3, -3, -1, 2), (-1, -2, 1, 1):
        assert torch.equal(pyops.torch.pad(x, widths, mode), nn.functional.pad(x, widths, mode))


def test_symmetric_and_bad_arguments():
    x = torch.tensor([1, 2, 3])
    assert pyops.torch.pad(x, (2, 1), "symmetric").tolist() == [2, 1, 1, 2, 3, 3]
    with pytest.raises(ValueError, match="pad has 4 widths"):
        pyops.torch.pad(x, (1, 1, 1, 1))
    with pytest.raises(ValueError, match="mode is 'mean'"):
        pyops.torch.pad(x, (1, 1), "mean")


@pytest.mark.parametrize("name", [n for n in pyops.torch.__all__ if "Pad" in n or "Norm" in n])
def test_convert_switches_each_module(name, place):
    is_norm = name == "LocalResponseNorm"
    arguments = (4, 1.0) if is_norm else (2, 1.5) if name.startswith("Constant") else (2,)
    model = nn.Sequential(nn.Sequential(getattr(nn, name)(*arguments)), nn.Tanh())
    converted = pyops.torch.convert(copy.deepcopy(model))
    assert type(converted[0][0]) is getattr(pyops.torch, name)
    x = torch.randn((2, 5, 3, 4, 5)[: 4 if is_norm else 2 + int(name[-2])], device=place)
    torch.testing.assert_close(converted(x), model(x))
    saved = pickle.dumps(converted)
    assert b"pyops.torch._" not in saved
    torch.testing.assert_close(pickle.loads(saved)(x), model(x))
