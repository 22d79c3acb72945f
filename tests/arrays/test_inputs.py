"""Inputs that are not plain ndarrays, but for torch's and CUDA's."""

import array

import ml_dtypes
import numpy as np
import pytest

import pyops
from tests.support.data import assert_same_bits, random_bits
from tests.support.libraries import DLPack


@pytest.mark.parametrize("x", [[1, 2, 3], (1, 2, 3), range(1, 4), array.array("q", [1, 2, 3])])
def test_sequences_give_an_ndarray(x):
    assert_same_bits(pyops.flip(x), np.array([3, 2, 1]))


def test_a_scalar_gives_a_0d_array():
    assert_same_bits(pyops.flip(2.5), np.array(2.5))


def test_a_subclass_gives_a_plain_ndarray(tmp_path):
    x = np.memmap(tmp_path / "x", "i2", "w+", shape=3)
    x[:] = 1, 2, 3
    for _ in range(2):
        result = pyops.flip(x)
        assert type(result) is np.ndarray
        assert result.tolist() == [3, 2, 1]


@pytest.mark.parametrize("dtype", [np.dtypes.StringDType(), [("a", "O")]], ids=str)
def test_dtypes_that_hold_references_are_refused(dtype):
    with pytest.raises(TypeError, match="not plain bytes"):
        pyops.flip(np.zeros(2, dtype))


def test_a_dtype_of_no_bytes():
    assert pyops.pad(np.zeros(2, []), 1).shape == (4,)


def test_a_dense_permuted_order_is_kept(library):
    if library.module == "jax":
        pytest.skip("JAX arrays have no strides")
    channels_last = random_bits((2, 4, 5, 3), "f4").transpose(0, 3, 1, 2)
    result = library.get(pyops.pad(library.put(channels_last), 1, "reflect", axes=(2, 3)))
    assert result.transpose(0, 2, 3, 1).flags.c_contiguous
    assert_same_bits(result, np.pad(channels_last, [(0, 0), (0, 0), (1, 1), (1, 1)], "reflect"))


def test_dlpack_views_are_read_in_place():
    x = random_bits((6, 9), "i4")[::-2, 1::3]
    assert_same_bits(pyops.flip(DLPack(x), 0), x[::-1])


@pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) < "2.1.0", reason="it has no such flag")
def test_dlpack_read_only_flag_is_honoured():
    out = np.zeros(2)
    out.flags.writeable = False
    assert pyops.flip(DLPack(out)).tolist() == [0, 0]
    with pytest.raises(ValueError, match="out is read-only"):
        pyops.flip(np.ones(2), out=DLPack(out))


def test_dlpack_on_another_kind_of_device_is_refused():
    class OnMetal(DLPack):
        def __dlpack_device__(self):
            return 8, 0

    with pytest.raises(TypeError, match="x is on DLPack device 8"):
        pyops.flip(OnMetal(np.ones(2)))


@pytest.mark.parametrize("platform", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_jax_bfloat16(platform):
    jax = pytest.importorskip("jax")
    x = np.arange(6).astype(ml_dtypes.bfloat16)
    result = pyops.pad(jax.device_put(x, jax.devices(platform)[0]), 1, constant=0.5)
    assert_same_bits(np.asarray(result), np.pad(x, 1, constant_values=0.5))
