"""cuDNN's LRN on torch tensors, through ctypes."""

import ctypes
import functools
from collections.abc import Callable
from ctypes import byref, c_double, c_float, c_void_p
from typing import Any

_DTYPES = {"torch.float32": 0, "torch.float16": 2}


@functools.cache
def _library() -> Any:
    import torch

    # Asking for the version loads the library, which its name then finds.
    return ctypes.CDLL(f"libcudnn.so.{torch.backends.cudnn.version() // 10000}")


def _call(name: str, *arguments: Any) -> None:
    if status := _library()[name](*arguments):
        raise RuntimeError(f"{name} returned status {status}")


def _create(name: str) -> c_void_p:
    handle = c_void_p()
    _call(name, byref(handle))
    return handle


class Lrn:
    """For dense tensors of rank 4 that are like `x`, on the default stream."""

    def __init__(self, x: Any, axis: int, size: int, *constants: float) -> None:
        self._handle = _create("cudnnCreate")
        self._norm = _create("cudnnCreateLRNDescriptor")
        _call("cudnnSetLRNDescriptor", self._norm, size, *map(c_double, constants))
        self._layout = _create("cudnnCreateTensorDescriptor")
        shape = x.movedim(axis, 1).shape
        _call("cudnnSetTensor4dDescriptor", self._layout, axis == 3, _DTYPES[str(x.dtype)], *shape)

    def bound(self, *inputs: Any) -> Callable[[], Any]:
        """Return the call for ``(x,)``, or for ``(grad, x)`` with the forward result saved."""
        if len(inputs) == 1:
            return self._bind("cudnnLRNCrossChannelForward", *inputs)
        return self._bind("cudnnLRNCrossChannelBackward", self.bound(inputs[1])(), *inputs)

    def _bind(self, name: str, *inputs: Any) -> Callable[[], Any]:
        import torch

        function = _library()[name]
        arguments = [self._handle, self._norm, 0, byref(c_float(1))]
        for tensor in inputs:
            arguments += [self._layout, c_void_p(tensor.data_ptr())]
        arguments += [byref(c_float(0)), self._layout]

        def call() -> Any:
            result = torch.empty_like(inputs[0])
            if status := function(*arguments, c_void_p(result.data_ptr())):
                raise RuntimeError(f"{name} returned status {status}")
            return result

        return call
