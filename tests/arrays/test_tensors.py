"""What is special about torch tensors."""

import numpy as np
import pytest

import pyops
from tests.support.process import run_python

torch = pytest.importorskip("torch")
forward_ad = torch.autograd.forward_ad


def test_lazy_conjugation_and_negation_are_kept(place):
    x = torch.tensor([1 + 2j, 3 + 4j], device=place)
    for _ in range(3):
        assert pyops.flip(x).tolist() == [3 + 4j, 1 + 2j]
    assert pyops.flip(x.conj()).tolist() == [3 - 4j, 1 - 2j]
    for _ in range(3):
        assert pyops.flip(x.imag).tolist() == [4, 2]
    assert pyops.flip(x.conj().imag).tolist() == [-4, -2]
    with pytest.raises(ValueError, match="out is lazily conjugated"):
        pyops.flip(x, out=torch.empty_like(x).conj())


def test_a_gradient_is_never_dropped_silently(place):
    x = torch.nn.Parameter(torch.arange(3.0, device=place))
    for _ in range(2):
        with torch.no_grad():
            assert pyops.flip(x).tolist() == [2, 1, 0]
        assert pyops.flip(x).requires_grad
        with pytest.raises(NotImplementedError, match="out requires a gradient"):
            pyops.flip(x.detach().clone(), out=x)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_a_tangent_is_never_dropped_silently():
    x = torch.arange(3.0)
    for _ in range(3):
        pyops.flip(x)
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(x, -x)
        assert forward_ad.unpack_dual(pyops.flip(dual)).tangent.tolist() == [-2, -1, 0]
        for call in lambda: pyops.pad(dual, 1, "mean"), lambda: pyops.flip(dual, out=x.clone()):
            with pytest.raises(NotImplementedError, match="x requires a gradient"):
                call()


def test_writing_out_invalidates_what_autograd_saved(place):
    x = torch.ones(3, device=place)
    for _ in range(2):
        weight, saved = torch.ones(3, device=place, requires_grad=True), torch.ones_like(x)
        loss = (weight * saved).sum()
        pyops.flip(x, out=saved)
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            loss.backward()


def test_a_repeated_call_notices_every_change(place):
    x = torch.arange(6.0, device=place).reshape(2, 3)
    for other in x.double(), x.T, x.T.contiguous().T, x[:1], x[:, :1], x[None], x.cpu():
        for given in x, x, x, other:
            assert torch.equal(pyops.flip(given, 1), given.flip(1))
            assert torch.equal(pyops.abs_grad(-given, given), -given)
    assert torch.equal(pyops.flip(x, 0), x.flip(0))
    for _ in range(3):
        pyops.abs(x)
    assert pyops.abs(x.requires_grad_()).requires_grad


def test_inference_mode(place):
    with torch.inference_mode():
        x = torch.arange(3, device=place)
        assert pyops.flip(x, out=pyops.flip(x)).tolist() == [2, 1, 0]


@pytest.mark.parametrize("name", ["bfloat16", "float8_e4m3fn", "uint16", "bool"])
def test_dtypes(name, place):
    dtype = getattr(torch, name)
    result = pyops.pad(torch.tensor([0.0, 1.0]).to(place, dtype), 1, constant=1)
    assert result.dtype == dtype
    assert result.cpu().float().tolist() == [1, 0, 1, 1]


def test_bfloat16_needs_no_other_package():
    program = """
        import sys
        sys.modules["ml_dtypes"] = None
        import torch, pyops
        x = torch.ones(1, dtype=torch.bfloat16)
        print(pyops.pad(x, (0, 1), constant=1 + 2.0**-8 + 2.0**-40).tolist())
    """
    assert run_python(program) == str([1.0, 1 + 2.0**-7])


def test_a_0d_host_tensor_is_a_scalar(place):
    result = pyops.pad(torch.ones(1, device=place), 1, constant=torch.tensor(2))
    assert result.tolist() == [2, 1, 2]


@pytest.mark.parametrize(
    ("make", "pattern"),
    [
        (lambda: torch.ones(2, device="meta"), "x is on device 'meta'"),
        (lambda: torch.ones(2).to_sparse(), "x must be a dense tensor"),
    ],
)
def test_tensors_without_plain_memory_are_refused(make, pattern):
    with pytest.raises(TypeError, match=pattern):
        pyops.flip(make())


def test_out_may_be_of_another_library():
    out = np.empty(3, np.float32)
    assert pyops.flip(torch.arange(3.0), out=out) is out
    assert out.tolist() == [2, 1, 0]


def test_a_result_too_large_for_memory(place):
    with pytest.raises(MemoryError):
        pyops.pad(torch.ones(2, device=place), 2**50)
