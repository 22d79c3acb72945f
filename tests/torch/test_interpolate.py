"""The drop-in of interpolate, beside torch's own."""

import itertools

import numpy as np
import pytest

torch = pytest.importorskip("torch")
from torch.nn import functional  # noqa: E402

import pyops.torch  # noqa: E402

MODES = {1: ["linear"], 2: ["bilinear", "bicubic"], 3: ["trilinear"]}


def strides(tensor):
    return [step for n, step in zip(tensor.shape, tensor.stride(), strict=True) if n > 1]


def assert_alike(x, *args, **options):
    ours, theirs = (
        pyops.torch.interpolate(x, *args, **options),
        functional.interpolate(x, *args, **options),
    )
    tolerance = (
        0 if "nearest" in options.get("mode", "nearest") else 1e-4 if x.itemsize > 2 else 5e-2
    )
    torch.testing.assert_close(
        ours, theirs, rtol=0, atol=tolerance, msg=lambda m: f"{args} {options}: {m}"
    )
    assert (strides(ours), type(ours)) == (strides(theirs), type(theirs)), (
        x.stride(),
        args,
        options,
    )
    return ours, theirs


def test_torchs_own_samples(place):
    pytest.importorskip("expecttest")
    from torch.testing._internal.common_methods_invocations import op_db

    for info in [each for each in op_db if each.name == "nn.functional.interpolate"]:
        for sample in info.sample_inputs(place, torch.float64, requires_grad=True):
            found = assert_alike(sample.input, *sample.args, **sample.kwargs)
            grad = torch.rand_like(found[0])
            torch.testing.assert_close(*[torch.autograd.grad(y, sample.input, grad) for y in found])


@pytest.mark.parametrize("rank", MODES)
@pytest.mark.parametrize("channels", [3, 16])
def test_every_option(place, rank, channels):
    planes = torch.randn(2, channels, *[10, 7, 4][:rank], device=place)
    targets = [{"size": n} for n in (1, 7, 23)] + [
        {"scale_factor": factor, "recompute_scale_factor": recomputes}
        for factor, recomputes in itertools.product((0.6, 1.05, 1.7, 2, 2.04), (None, True))
    ]
    for x, target in itertools.product(
        [planes, planes.movedim(1, -1).contiguous().movedim(-1, 1)], targets
    ):
        for mode in "nearest", "nearest-exact":
            assert_alike(x, **target, mode=mode)
        for mode, corners, antialias in itertools.product(
            MODES[rank], (False, True), {False, rank == 2}
        ):
            assert_alike(x, **target, mode=mode, align_corners=corners, antialias=antialias)


@pytest.mark.parametrize("mode", ["nearest", "nearest-exact"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.uint8])
def test_nearest_picks_torchs_very_cell(place, mode, dtype):
    for cells, length in itertools.product(range(1, 60, 3), range(1, 150)):
        x = torch.arange(cells, device=place).to(dtype).expand(1, 1, 2, cells)
        found = [
            f(x, (2, length), mode=mode) for f in (pyops.torch.interpolate, functional.interpolate)
        ]
        assert torch.equal(*found), (cells, length)


@pytest.mark.parametrize("recomputes", [False, True])
def test_a_factor_in_single_precision(place, recomputes):
    x, factor = torch.randn(1, 2, 10, 20, device=place), np.float32(1.3)
    assert_alike(x, scale_factor=factor, mode="bilinear", recompute_scale_factor=recomputes)


def test_antialiasing_of_one_column(place):
    """On a CPU torch gives the first cell five times."""
    x = torch.tensor([0.0, 4, 8], device=place).view(1, 1, 3, 1)
    found = pyops.torch.interpolate(x, (5, 1), mode="bilinear", antialias=True)
    assert found.flatten().tolist() == pytest.approx([0, 1.6, 4, 6.4, 8])


def test_strides_that_say_little(place):
    x = torch.randn(2, 5, 4, 6, device=place)
    pooled = x.contiguous(memory_format=torch.channels_last).mean((2, 3), keepdim=True)
    for each in (
        x.transpose(2, 3),
        x[..., :1, :1],
        x[:, :1],
        pooled,
        pooled.as_strided(pooled.shape, (5, 1, 5, 5)),
    ):
        assert_alike(each, (3, 9), mode="bilinear")


@pytest.mark.parametrize("mode", ["nearest", "bilinear", "bicubic"])
def test_autocast_and_subclasses(place, mode):
    x = torch.randn(1, 2, 4, 4, device=place, dtype=torch.bfloat16, requires_grad=True)
    with torch.autocast(place, torch.bfloat16):
        ours, _ = assert_alike(x, 8, mode=mode)
    assert torch.autograd.grad(ours.sum(), x)[0].dtype == torch.bfloat16
    assert_alike(x.detach().as_subclass(type("Image", (torch.Tensor,), {})), 8, mode=mode)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"size": 2, "scale_factor": 2},
        {"size": (2, 2, 2)},
        {"size": (2.0, 2.0)},
        {"size": 0},
        {"scale_factor": -1.0},
        {"size": 2, "recompute_scale_factor": True},
        {"size": 2, "align_corners": False},
        {"size": 2, "antialias": True},
        {"size": 2, "mode": "linear"},
    ],
    ids=str,
)
def test_it_refuses_what_torch_does(options):
    x = torch.ones(1, 1, 3, 3)
    with pytest.raises(Exception, match=r".") as theirs:
        functional.interpolate(x, **options)
    with pytest.raises(theirs.type):
        pyops.torch.interpolate(x, **options)


def test_convert_switches_upsampling_and_says_so(caplog):
    model = torch.nn.Sequential(torch.nn.UpsamplingBilinear2d(5), torch.nn.Upsample(None, 2.0))
    x = torch.randn(1, 2, 3, 3, requires_grad=True)
    expected = model(x)
    with caplog.at_level("INFO", "pyops"):
        found = pyops.torch.convert(model)(x)
    assert "switched 0 (UpsamplingBilinear2d), 1 (Upsample)" in caplog.text
    assert "Upsample" not in found.grad_fn.name()
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(torch.jit.script(model)(x), expected)
