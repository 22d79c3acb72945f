"""pyops.cuda: device memory, and handing it to other libraries."""

import copy
import gc

import ml_dtypes
import numpy as np
import pytest

import pyops
from pyops import cuda
from tests.cases.record import RECORD
from tests.support.data import assert_same_bits, random_bits
from tests.support.memory import Interface

pytestmark = pytest.mark.cuda


@pytest.mark.parametrize("dtype", ["f4", "?", RECORD, ml_dtypes.bfloat16], ids=str)
@pytest.mark.parametrize("shape", [(), (0, 3), (4, 3, 5)])
def test_round_trip(shape, dtype):
    x = random_bits(shape, dtype)
    for view in (x, x.T, x[::-2] if x.ndim else x):
        assert_same_bits(cuda.to_device(view).numpy(), view)


def test_attributes():
    a = cuda.empty((2, 3), "i2")
    assert (a.shape, a.strides, a.dtype, a.device) == ((2, 3), (6, 2), np.int16, 0)
    assert (a.ndim, a.size, a.nbytes) == (2, 6, 12)
    assert repr(a) == "DeviceArray(shape=(2, 3), dtype=int16, device=0)"


@pytest.mark.parametrize(
    ("call", "error", "pattern"),
    [
        (lambda: cuda.empty(-1, "f4"), ValueError, "shape has a negative extent"),
        (lambda: cuda.empty(1, object), TypeError, "not plain bytes"),
        (lambda: cuda.empty(1, "f4", device=99), ValueError, "device is 99"),
        (lambda: cuda.empty(2**62, "f4"), ValueError, "too large"),
        (lambda: cuda.empty(2**45, "f4"), MemoryError, f"allocate {2**47} bytes"),
        (lambda: cuda.to_device(cuda.empty(1, "f4")), TypeError, "a must be in host memory"),
        (lambda: np.asarray(cuda.empty(1, "f4")), TypeError, r"call \.numpy\(\)"),
        (lambda: copy.copy(cuda.empty(1, "f4")), TypeError, "cannot be copied"),
        (lambda: copy.copy(cuda.Stream()), TypeError, "cannot be copied"),
        (cuda.DeviceArray, TypeError, "make a DeviceArray with"),
    ],
)
def test_refusals(call, error, pattern):
    with pytest.raises(error, match=pattern):
        call()
    assert pyops.flip(cuda.to_device([1, 2])).numpy().tolist() == [2, 1]


def test_mixed_devices_are_refused():
    host, device = np.ones(2), cuda.to_device(np.ones(2))
    with pytest.raises(ValueError, match="out is on the CPU, but x is on CUDA device 0"):
        pyops.flip(device, out=host)
    with pytest.raises(ValueError, match="out is on CUDA device 0, but x is on the CPU"):
        pyops.flip(host, out=device)


def test_bad_interfaces_are_refused():
    a, host = cuda.to_device(np.ones(2)), np.ones(2)
    pointer = a.__cuda_array_interface__["data"][0]
    with pytest.raises(ValueError, match="forbidden stream 0"):
        pyops.flip(Interface(a, stream=0))
    with pytest.raises(ValueError, match="points at no CUDA memory"):
        pyops.flip(Interface(a, data=(host.ctypes.data, False)))
    with pytest.raises(ValueError, match="out is read-only"):
        pyops.flip(cuda.to_device(host), out=Interface(a, data=(pointer, True)))


@pytest.mark.parametrize(
    ("module", "take"),
    [
        ("torch", lambda torch, a: torch.from_dlpack(a)),
        ("torch", lambda torch, a: torch.from_dlpack(a.__dlpack__())),
        ("torch", lambda torch, a: torch.as_tensor(a, device="cuda")),
        ("cupy", lambda cupy, a: cupy.from_dlpack(a)),
        ("cupy", lambda cupy, a: cupy.asarray(a)),
    ],
)
def test_consumers_share_the_memory_and_keep_it(module, take):
    x = np.arange(12, dtype="f4").reshape(3, 4).T
    a = cuda.to_device(x)
    taken = take(pytest.importorskip(module), a)
    taken += 1
    assert_same_bits(a.numpy(), x + 1)
    del a
    gc.collect()
    cuda.synchronize()
    cuda.to_device(np.zeros_like(x))  # would take the same memory, had it been freed
    assert taken.tolist() == (x + 1).tolist()


def test_dlpack_refusals():
    with pytest.raises(BufferError, match="cannot describe dtype"):
        cuda.empty(1, "S3").__dlpack__()
    with pytest.raises(BufferError, match="cannot move"):
        cuda.empty(1, "f4").__dlpack__(dl_device=(1, 0))


@pytest.mark.huge
@pytest.mark.parametrize(
    "export", [lambda a: None, lambda a: a.__dlpack__()], ids=["kept", "shared"]
)
def test_memory_is_given_back(export):
    sizes = set()
    for _ in range(400):  # more than any device holds
        a = cuda.empty(2**30, "u1")
        export(a)
        sizes.add(a.nbytes)
    assert sizes == {2**30}
