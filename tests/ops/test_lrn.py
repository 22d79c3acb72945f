"""lrn beside torch and finite differences, and faults that other libraries have had."""

import numpy as np
import pytest

import pyops
from tests.cases.lrn import Exact
from tests.kernels.test_lrn_layouts import assert_within, check
from tests.support.data import assert_close, random_numbers
from tests.support.gradients import numeric_gradient


@pytest.mark.parametrize(
    ("x", "options", "expected"),
    [
        (
            np.float32([1e4, 1, 1, 1, 1, 1]),
            {"size": 3, "alpha": 3},
            [0.01, 1e-6, 0.353553, 0.353553, 0.353553, 0.438691],
        ),
        (np.float16([300, 300, 300]), {}, [74.5625] * 3),
        ([1.0, 2, 3], {"size": 2, "alpha": 2, "beta": 1}, [1 / 6, 1 / 7, 0.3]),
        ([1.0, 2, 3], {"size": 2, "alpha": 2, "beta": 1, "before": 1}, [0.5, 1 / 3, 3 / 14]),
        ([1.0, 2], {"size": 7, "alpha": 7, "beta": 1}, [1 / 6, 1 / 3]),
        ([1.0, 2], {"size": 2**62, "alpha": 1, "beta": 1, "average": False}, [1 / 6, 1 / 3]),
        ([1.0, 2, 3], {"size": 3, "alpha": 3, "beta": 1}, [1 / 6, 2 / 15, 3 / 14]),
    ],
)
def test_known_values(x, options, expected, device):
    y = pyops.lrn(device.put(x), axis=0, **options)
    np.testing.assert_allclose(device.download(y), expected, rtol=1e-5)


def test_a_known_gradient(device):
    dx = pyops.lrn_grad(device.put([[1.0, 1, 1]]), device.put([[1.0, 2, 3]]), 3, 3, 1)
    np.testing.assert_allclose(device.download(dx), [[0.093333, -0.141224, -0.073741]], atol=1e-6)


@pytest.mark.parametrize("size", [1, 2, 3, 4, 5, 8, 11, 20])
def test_torch_and_its_autograd_agree(size, device):
    torch = pytest.importorskip("torch")
    x, grad = random_numbers((2, 13, 3, 5), "f8"), random_numbers((2, 13, 3, 5), "f8", 1)
    tensor = torch.tensor(x, requires_grad=True)
    y = torch.nn.functional.local_response_norm(tensor, size, 0.8, 0.7, 1.5)
    y.backward(torch.tensor(grad))
    options = {"size": size, "alpha": 0.8, "beta": 0.7, "k": 1.5, "before": size // 2}
    assert_close(device.download(pyops.lrn(device.put(x), **options)), y.detach().numpy(), 32)
    dx = pyops.lrn_grad(device.put(grad), device.put(x), **options)
    assert_close(device.download(dx), tensor.grad.numpy(), 32)


@pytest.mark.parametrize(("size", "before"), [(3, None), (4, None), (4, 3), (9, 1)])
def test_the_gradient_matches_finite_differences(size, before):
    x, grad = random_numbers((2, 7, 3), "f8"), random_numbers((2, 7, 3), "f8", 1)
    options = {"size": size, "alpha": 1.3, "beta": 0.6, "before": before}
    expected = numeric_gradient(lambda v: pyops.lrn(v, **options), x, grad)
    np.testing.assert_allclose(pyops.lrn_grad(grad, x, **options), expected, atol=1e-7)


@pytest.mark.parametrize(
    "shape", [(2, 96, 55, 55), (2, 256, 27, 27), (1, 64, 56, 56), (1, 192, 56, 56)]
)
@pytest.mark.parametrize("dtype", ["f2", "f4"])
def test_the_layers_of_alexnet_and_googlenet(shape, dtype, device):
    x = np.maximum(random_numbers(shape, dtype), 0)
    check(device, x, alpha=1.0)
    check(device, x.transpose(0, 2, 3, 1), alpha=1.0, axis=-1)


def test_a_tensor_with_channels_last_keeps_its_order(library):
    x = random_numbers((2, 5, 4, 16), "f4").transpose(0, 3, 1, 2)
    for _ in range(2):
        y, scale = map(library.get, pyops.lrn(library.put(x), alpha=1.0, return_scale=True))
        exact = Exact(x, alpha=1.0)
        assert_within(y, exact.y, abs(exact.y))
        assert_within(scale, exact.scale, exact.scale)
        assert not library.writable or y.strides == scale.strides == x.strides


def test_a_broadcast_gradient_of_another_dtype(device):
    x = random_numbers((3, 20, 5), "f4")
    dx = pyops.lrn_grad(device.broadcast(np.float16(1.5), x.shape), device.put(x), alpha=1.0)
    assert_within(device.download(dx), *Exact(x, alpha=1.0).gradient(np.full(x.shape, 1.5)))


def test_a_result_may_not_overlap_an_input(device):
    x = device.put(random_numbers((3, 4), "f4"))
    with pytest.raises(ValueError, match="out may overlap x"):
        pyops.lrn(x, out=x)
    with pytest.raises(ValueError, match="dx may overlap grad"):
        pyops.lrn_grad(x, device.put(np.ones((3, 4), "f4")), out=x)
