"""where, abs and their gradients: special values, promotion, and faults of other libraries."""

import itertools

import ml_dtypes
import numpy as np
import pytest

import pyops
from tests.support.data import assert_same_bits, random_bits, random_numbers
from tests.support.gradients import numeric_gradient

inf, nan = np.inf, np.nan
NUMBERS = ["?", "u1", "i1", ">i2", "u4", "i8", "u8", "f2", "f4", ">f8", "c8", "c16"]


def test_where_keeps_a_negative_zero(device):
    assert_same_bits(pyops.where(True, -0.0, 5.0), np.array(-0.0))
    for zero in 0.0, -0.0:
        result = pyops.where(device.put([True]), zero, 5.0)
        assert_same_bits(device.download(result), np.array([zero]))


@pytest.mark.parametrize(
    "mask",
    [
        np.uint8([0, 2, 128, 255]).view("?"),
        np.int32([0, 256, -1, 2**24]),
        np.float32([-0.0, nan, 1e-45, inf]),
        np.complex64([0, 1j, 1, nan]),
    ],
    ids=lambda mask: str(mask.dtype),
)
def test_any_non_zero_is_true(mask, device):
    result = pyops.where(device.put(np.tile(mask.view("u1"), 40).view(mask.dtype)), 1, 0)
    assert device.download(result).tolist() == [0, 1, 1, 1] * 40


def test_promotion_is_numpys(device):
    mask = random_bits(40, "?")
    for first, second in itertools.product(NUMBERS, repeat=2):
        x, y = random_numbers(40, first), random_numbers(40, second, seed=1)
        result = pyops.where(device.put(mask), device.put(x), device.put(y))
        assert_same_bits(device.download(result), np.where(mask, x, y))
    for dtype, y in itertools.product(NUMBERS, [True, 3, 2.5, 1j, np.float32(2), np.array(3)]):
        x = random_numbers(40, dtype)
        result = pyops.where(device.put(mask), device.put(x), y)
        assert_same_bits(device.download(result), np.where(mask, x, y))


def test_strings_and_times_promote_on_the_host():
    mask = [True, False]
    for x, y in [
        (np.array(["a", "b"]), "long"),
        (np.array([1, 2], "m8[s]"), np.array([3], "m8[ms]")),
    ]:
        assert_same_bits(pyops.where(mask, x, y), np.where(mask, x, y))


@pytest.mark.parametrize("place", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_promotion_is_torchs_for_tensors(place):
    torch = pytest.importorskip("torch")
    mask = torch.tensor([True, False], device=place)
    dtypes = [torch.uint8, torch.int64, torch.float16, torch.bfloat16, torch.float64]
    tensors = [torch.tensor([3, 100], dtype=dtype, device=place) for dtype in dtypes]
    values = [*tensors, 7, 0.1, torch.tensor(2.5, dtype=torch.float64)]
    try:
        for default in torch.float32, torch.float64:
            torch.set_default_dtype(default)
            for x, y in itertools.product(values, repeat=2):
                torch.testing.assert_close(
                    pyops.where(mask, x, y), torch.where(mask, x, y), rtol=0, atol=0
                )
    finally:
        torch.set_default_dtype(torch.float32)


def test_promotion_is_jaxs_for_its_arrays():
    jax = pytest.importorskip("jax")
    with jax.default_device(jax.devices("cpu")[0]):
        jnp = jax.numpy
        mask = jnp.array([True, False])
        values = [jnp.int32([3, 4]), jnp.float16([5, 6]), jnp.bfloat16([7, 8]), jnp.full(2, 0.5), 9]
        for x, y in itertools.product(values, repeat=2):
            assert_same_bits(np.asarray(pyops.where(mask, x, y)), np.asarray(jnp.where(mask, x, y)))


def test_the_first_array_of_x_y_and_condition_sets_the_kind():
    torch = pytest.importorskip("torch")
    mask, tensor, array = torch.tensor([True]), torch.ones(1), np.ones(1, "f4")
    assert type(pyops.where(mask, array, tensor)) is np.ndarray
    assert type(pyops.where(mask.numpy(), [1.0], tensor)) is torch.Tensor
    assert type(pyops.where(mask, np.float32(1), np.array(2.0))) is torch.Tensor


def test_a_repeated_call_reads_its_own_arguments():
    mask, x, y = np.array([True, False]), np.array([1, 2]), np.array([3, 4])
    for _ in range(3):
        assert pyops.where(mask, x, x).tolist() == [1, 2]
        assert pyops.where(mask, x, y).tolist() == [1, 4]
        for value in 5, 6, np.array(7), np.array(8), True, 1.0:
            assert_same_bits(pyops.where(mask, x, value), np.where(mask, x, value))


@pytest.mark.parametrize("arrangement", ["dense", "offset by an element", "every other"])
def test_in_place(arrangement, device):
    values, mask = random_numbers((9, 333), "f2"), random_bits((9, 333), "?")
    x = device.place(values, arrangement)
    pyops.where(device.put(mask), x.array, -2, out=x.array)
    pyops.abs(x.array, out=x.array)
    assert_same_bits(x.read(), np.abs(np.where(mask, values, -2)))
    for side in 0, 1:
        grad = device.place(values, arrangement)
        out = (grad.array, None) if side == 0 else (None, grad.array)
        other = pyops.where_grad(grad.array, device.put(mask), out=out)[1 - side]
        assert_same_bits(grad.read(), np.where(mask != side, values, 0))
        assert_same_bits(device.download(other), np.where(mask == side, values, 0))


def test_any_other_overlap_is_refused():
    a = np.arange(-4.0, 4)
    for x, out in (a[1:], a[:-1]), (a[::-1], a):
        with pytest.raises(ValueError, match="out may overlap"):
            pyops.abs(x, out=out)
    with pytest.raises(ValueError, match="out may overlap y"):
        pyops.where(True, a, a[:1], out=a)
    with pytest.raises(ValueError, match="dx may overlap dy"):
        pyops.where_grad(np.ones(8), True, out=(a, a))
    assert a.tolist() == list(range(-4, 4))


@pytest.mark.parametrize("shape", [None, ()])
def test_where_grad_selects_and_never_multiplies(shape, device):
    dx, _ = pyops.where_grad(device.put([2, inf]), device.put([True, False]), shape)
    assert device.download(dx).tolist() == ([2, 0] if shape is None else 2)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_where_grad_sums_half_types_widely(dtype, device):
    dx, _ = pyops.where_grad(device.put(np.ones(4096, dtype)), True, ())
    assert device.download(dx) == 4096


def test_where_grad_leaves_out_what_is_not_needed():
    grad, mask = np.array([1.0, 2.0]), np.array([True, False])
    for _ in range(2):
        assert pyops.where_grad(grad, mask, needs=(False, False)) == (None, None)
        dx, dy = pyops.where_grad(grad, mask, needs=(False, True))
        assert (dx, dy.tolist()) == (None, [0, 2])
    with pytest.raises(ValueError, match=r"out\[0\] was given, but needs"):
        pyops.where_grad(grad, mask, needs=(False, True), out=(np.empty(2), None))
    with pytest.raises(TypeError, match="out must be a pair"):
        pyops.where_grad(grad, mask, out=np.empty(2))


def test_where_grad_matches_finite_differences():
    mask, grad = random_bits((3, 1, 4), "?"), random_numbers((3, 2, 4), "f8")
    x, y = random_numbers((2, 4), "f8"), random_numbers((3, 1, 1), "f8")
    dx, dy = pyops.where_grad(grad, mask, x.shape, y.shape)
    np.testing.assert_allclose(
        dx, numeric_gradient(lambda v: pyops.where(mask, v, y), x, grad), atol=1e-7
    )
    np.testing.assert_allclose(
        dy, numeric_gradient(lambda v: pyops.where(mask, x, v), y, grad), atol=1e-7
    )


@pytest.mark.parametrize("dtype", ["f8", "c16"])
def test_abs_grad_matches_finite_differences(dtype):
    grad, x = random_numbers(30, "f8", seed=1), random_numbers(30, dtype)
    np.testing.assert_allclose(
        pyops.abs_grad(grad, x), numeric_gradient(pyops.abs, x, grad), atol=1e-7
    )


def test_abs_of_special_values(device):
    assert_same_bits(device.download(pyops.abs(device.put([-0.0, -inf]))), np.array([0.0, inf]))
    for dtype in "i1", "i2", "i4", "i8":
        least = np.array([np.iinfo(dtype).min], dtype)
        assert_same_bits(device.download(pyops.abs(device.put(least))), least)
    x = np.complex64([complex(inf, nan), complex(nan, -inf), complex(nan, 1)])
    np.testing.assert_equal(device.download(pyops.abs(device.put(x))), [inf, inf, nan])


@pytest.mark.parametrize("dtype", ["c8", "c16"])
def test_complex_magnitudes_over_the_whole_range(dtype, device):
    limits = np.finfo(dtype)
    exponents = np.arange(limits.minexp - limits.nmant, limits.maxexp - 2)
    unit = np.ldexp(1.0, exponents).astype(limits.dtype)
    x = np.stack([3 * unit, -4 * unit], -1).view(dtype).ravel()
    assert_same_bits(device.download(pyops.abs(device.put(x))), 5 * unit)
    dx = device.download(pyops.abs_grad(1, device.put(x)))
    np.testing.assert_allclose(dx, 0.6 - 0.8j, rtol=2 * limits.eps)


def test_abs_grad_of_special_values(device):
    def gradient(grad, x):
        return device.download(pyops.abs_grad(device.put(np.float32(grad)), device.put(x)))

    dx = gradient([nan, -inf, 2, 2, 2], np.float32([0, -0.0, inf, -inf, nan]))
    np.testing.assert_equal(dx, [0, 0, 2, -2, nan])
    x = np.complex64([3e38 + 3e38j, (3 + 4j) * 1e-42, 0, complex(-inf, 5), complex(1, nan)])
    dx = gradient([1, 1, nan, 2, 1], x)
    np.testing.assert_allclose(dx, [0.7071 + 0.7071j, 0.6 + 0.8j, 0, -2, nan], rtol=1e-3)
