"""Conversions between NumPy and each kind of array that pyops takes."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module

import numpy as np

import pyops
from tests.support.memory import Interface


@dataclass
class Library:
    name: str
    module: str | None
    on_cuda: bool
    put: Callable  # keeps a dense permuted order, if the library has such a thing
    get: Callable  # also checks that a result is of the right kind, on the right device
    writable: bool = True
    read_back: Callable | None = None  # for an array from `put`, where `get` does not serve


class DLPack:
    """A producer of DLPack and nothing else."""

    def __init__(self, owner):
        self.owner = owner

    def __dlpack_device__(self):
        return self.owner.__dlpack_device__()

    def __dlpack__(self, **arguments):
        return self.owner.__dlpack__(**arguments)


class LegacyDLPack(DLPack):
    def __dlpack__(self, stream=None):
        return self.owner.__dlpack__(stream=stream)


def _copy(array):
    return array.copy(order="K")


def _get_numpy(array):
    assert type(array) is np.ndarray
    return array


def _get_device_array(array):
    assert type(array) is pyops.cuda.DeviceArray
    return array.numpy()


def _torch(device):
    def put(array):
        return import_module("torch").from_numpy(_copy(array)).to(device)

    def get(tensor):
        assert type(tensor) is import_module("torch").Tensor
        assert tensor.device.type == device
        return tensor.cpu().numpy()

    return Library(f"torch-{device}", "torch", device == "cuda", put, get)


def _cupy():
    def put(array):
        cupy = import_module("cupy")
        order = np.argsort(array.strides, kind="stable")[::-1]
        return cupy.asarray(array.transpose(order), order="C").transpose(np.argsort(order).tolist())

    def get(array):
        assert type(array) is import_module("cupy").ndarray
        host = np.ndarray(array.shape, array.dtype, strides=array.strides)
        host[...] = array.get()
        return host

    return Library("cupy", "cupy", True, put, get)


def _jax(platform):
    def put(array):
        jax = import_module("jax")
        jax.config.update("jax_enable_x64", True)
        return jax.device_put(array, jax.devices(platform)[0])

    def get(array):
        jax = import_module("jax")
        assert isinstance(array, jax.Array)
        assert array.devices() == {jax.devices(platform)[0]}
        return np.asarray(array)

    return Library(f"jax-{platform}", "jax", platform == "cuda", put, get, writable=False)


def _wrapped(name, wrapper, on_cuda):
    put, get = (pyops.cuda.to_device, _get_device_array) if on_cuda else (_copy, _get_numpy)
    return Library(
        name, None, on_cuda, lambda a: wrapper(put(a)), get, read_back=lambda a: get(a.owner)
    )


ALL = [
    Library("numpy", None, False, _copy, _get_numpy),
    Library("device-array", None, True, pyops.cuda.to_device, _get_device_array),
    _torch("cpu"),
    _torch("cuda"),
    _cupy(),
    _jax("cpu"),
    _jax("cuda"),
    _wrapped("dlpack-cpu", DLPack, False),
    _wrapped("dlpack-cuda", DLPack, True),
    _wrapped("legacy-dlpack-cpu", LegacyDLPack, False),
    _wrapped("legacy-dlpack-cuda", LegacyDLPack, True),
    _wrapped("cuda-interface", Interface, True),
]
