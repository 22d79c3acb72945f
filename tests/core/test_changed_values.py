"""A value that the result's dtype cannot hold is an error, wherever it is given."""

import ml_dtypes
import numpy as np
import pytest

import pyops
from tests.support.process import run_python

# Each puts a value into the first cell of a result of the dtype of x, which has two cells.
PLACES = {
    "constant": lambda x, v: pyops.pad(x, (1, 0), constant=v),
    "a list as constant": lambda x, v: pyops.pad(x, (1, 0), constant=[v, v, v]),
    "an array as constant": lambda x, v: pyops.pad(x, (1, 0), constant=np.array([v])),
    "a 0-d constant": lambda x, v: pyops.pad(x, (1, 0), constant=np.array(v)),
    "a NumPy scalar": lambda x, v: pyops.pad(x, (1, 0), constant=np.array(v)[()]),
    "constant_values": lambda x, v: pyops.pad(x, (1, 0), constant_values=v),
    "a pair of constant_values": lambda x, v: pyops.pad(x, 1, constant_values=(v, type(v)())),
    "pad_to": lambda x, v: pyops.pad_to(x, 3, constant=v, side="before"),
    "pad_batch": lambda x, v: pyops.pad_batch([x], 3, constant=v, side="before"),
    "fill_halo": lambda x, v: pyops.fill_halo(pyops.flip(x), (1, 0), constant=v),
    "fill_value": lambda x, v: pyops.index_sample(x, [5], mode="fill", fill_value=v),
}
NUMBER_PLACES = PLACES | {
    "end_values": lambda x, v: pyops.pad(x, (1, 0), "linear_ramp", end_values=v),
    "where's x": lambda x, v: pyops.where([True, False], v, x),
    "where's y": lambda x, v: pyops.where([False, True], x, v),
}


@pytest.mark.parametrize("put", NUMBER_PLACES.values(), ids=NUMBER_PLACES)
@pytest.mark.parametrize(
    ("dtype", "fits", "too_large"),
    [
        ("f2", -65504.0, -1e9),
        ("f2", 65519.0, 65520.0),
        ("f2", 60000, 70000),
        ("f4", 3e38, 1e39),
        ("c8", 3e38j, 1 + 1e39j),
    ],
)
def test_a_finite_number_never_becomes_infinite(put, dtype, fits, too_large, device):
    x = device.put(np.ones(2, dtype))
    for _ in range(3):
        assert device.download(put(x, fits)).flat[0] == np.array(fits).astype(dtype)
    with pytest.raises((OverflowError, ValueError), match=np.dtype(dtype).name):
        put(x, too_large)


@pytest.mark.parametrize("put", PLACES.values(), ids=PLACES)
def test_narrow_floats_and_infinity_itself(put, device):
    x = device.put(np.ones(2, ml_dtypes.bfloat16))
    assert device.download(put(x, -np.inf)).flat[0] == -np.inf
    with pytest.raises((OverflowError, ValueError), match="bfloat16"):
        put(x, 3.4e38)


@pytest.mark.parametrize("name", ["float16", "float8_e4m3fn", "float8_e5m2"])
def test_a_mask_value_for_a_tensor(name, place):
    torch = pytest.importorskip("torch")
    x = torch.ones(2, device=place).to(getattr(torch, name))
    for value in -1e9, torch.tensor(-1e9):
        with pytest.raises((OverflowError, ValueError), match=name):
            pyops.pad(x, 1, constant=value)
    with pytest.raises((OverflowError, ValueError), match=name):
        pyops.where([True, False], x, -1e9)


def test_a_scalar_gradient():
    with pytest.raises((OverflowError, ValueError), match="float16"):
        pyops.abs_grad(1e9, np.float16([1]))


@pytest.mark.parametrize("put", PLACES.values(), ids=PLACES)
@pytest.mark.parametrize(
    ("dtype", "fits", "too_long"), [("U3", "pad", "[PAD]"), ("S2", b"ab", b"abc")]
)
def test_a_string_is_never_cut(put, dtype, fits, too_long, device):
    x = device.put(np.zeros(2, dtype))
    for _ in range(3):
        assert device.download(put(x, fits)).flat[0] == fits
    with pytest.raises((OverflowError, ValueError), match=dtype):
        put(x, too_long)


@pytest.mark.parametrize(
    ("dtype", "value"),
    [
        ("U3", 12345),
        ("U3", 0.125),
        ("u1,S2", (1, b"abc")),
        ("u1,f2", (1, 1e9)),
        ("u1,f2", (300, 1)),
    ],
    ids=str,
)
def test_nor_is_a_number_as_text_or_a_field(dtype, value):
    with pytest.raises((OverflowError, ValueError), match="constant"):
        pyops.pad(np.zeros(1, dtype), 1, constant=value)


def test_jax_without_64_bits_cuts_nothing():
    pytest.importorskip("jax")
    program = """
        import jax.numpy as jnp, numpy as np, pyops
        index, mask = jnp.array([0, 1]), jnp.array([True, False])
        for values in [2**40 + 7, 1], [1e300, 1.0]:
            for call in (
                lambda: pyops.index_sample(values, index),
                lambda: pyops.index_sample(np.array(values), index),
                lambda: pyops.where(mask, values, 1),
                lambda: pyops.where(mask, values[0], 1),
                lambda: pyops.where(mask, np.array(values), index),
                lambda: pyops.where(~mask, index, np.array(values)),
                lambda: pyops.pad_batch([index, values])[1],
            ):
                try:
                    result = call().tolist()
                except (OverflowError, ValueError, TypeError):
                    continue
                assert result[0] == values[0], (call.__code__.co_firstlineno, result)
        print(pyops.index_sample([5, 1], index).tolist())
    """
    assert run_python(program, JAX_ENABLE_X64="0", JAX_PLATFORMS="cpu") == "[5, 1]"
