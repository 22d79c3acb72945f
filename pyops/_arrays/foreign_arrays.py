"""Any other producer of DLPack or ``__cuda_array_interface__``."""

import ctypes
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from pyops._arrays import dlpack
from pyops._arrays.device_array import DeviceArray, allocate
from pyops._arrays.kind import HostArray, Kind, Memory
from pyops._arrays.numpy_arrays import NUMPY_ARRAYS, address
from pyops._native.devices import checked_device
from pyops._native.dtypes import element_type
from pyops._native.layout import Layout
from pyops._native.plan import CPU
from pyops._native.status import fetch
from pyops._native.streams import DEFAULT_STREAM, LEGACY_STREAM, StreamRef, plain_handle


def _result_pointer(result: HostArray | DeviceArray) -> int:
    return result._pointer if isinstance(result, DeviceArray) else address(result)


class ForeignArrays(Kind[Any]):
    """Results are ndarrays or DeviceArrays. On CUDA they go on the default stream."""

    needs_keeping = True

    def __init__(self) -> None:
        self.pointer = _result_pointer

    def describe(self, array: Any, name: str, stream: StreamRef | None) -> Memory:
        if hasattr(array, "__dlpack__"):
            try:
                return self._from_dlpack(array, name, stream)
            except (BufferError, TypeError):
                # Arrow, for one, exports only some of its arrays.
                if not hasattr(array, "__cuda_array_interface__"):
                    if not hasattr(array, "__array__"):
                        raise
                    copy = NUMPY_ARRAYS.describe(np.asarray(array), name, None)
                    return copy._replace(kind=self, writable=False)
        return self._from_interface(array, name)

    def _from_dlpack(self, array: dlpack.Producer, name: str, stream: StreamRef | None) -> Memory:
        device_type, number = array.__dlpack_device__()
        if device_type in (dlpack.HOST, dlpack.CUDA_HOST):
            device, handle = CPU, None
        elif device_type in (dlpack.CUDA, dlpack.CUDA_MANAGED):
            device, handle = checked_device(number), (stream or DEFAULT_STREAM).handle
        else:
            raise TypeError(f"{name} is on DLPack device {device_type}; expected the CPU or CUDA")
        ready_on = LEGACY_STREAM if handle == 0 else handle
        capsule, pointer, layout, writable = dlpack.borrow(array, name, ready_on)
        return Memory(name, self, (array, capsule), pointer, layout, device, handle, writable)

    def _from_interface(self, array: Any, name: str) -> Memory:
        interface = array.__cuda_array_interface__
        if interface.get("mask") is not None:
            raise TypeError(f"{name} is a masked array; pass its data and its mask separately")
        stream = interface.get("stream")
        if stream == 0:
            raise ValueError(f"{name}'s __cuda_array_interface__ has the forbidden stream 0")
        numpy_dtype = np.dtype(interface["typestr"])
        if numpy_dtype.kind == "V" and "descr" in interface:
            numpy_dtype = np.lib.format.descr_to_dtype(interface["descr"])
        shape, dtype = tuple(interface["shape"]), element_type(numpy_dtype, name)
        strides = interface.get("strides")
        layout = (
            Layout.dense(shape, dtype) if strides is None else Layout(shape, (*strides,), dtype)
        )

        pointer, read_only = interface["data"]
        device = checked_device(None)
        if layout.nbytes > 0:
            device = fetch(ctypes.c_int32, "pyops_private_cuda_device_of", pointer)
            if device == CPU:
                raise ValueError(f"{name}'s __cuda_array_interface__ points at no CUDA memory")
        stream = None if stream is None else plain_handle(stream)
        return Memory(name, self, array, pointer or 0, layout, device, stream, not read_only)

    def allocator(
        self, layout: Layout, device: int, stream: StreamRef | None
    ) -> Callable[[], object]:
        if device == CPU:
            return NUMPY_ARRAYS.allocator(layout, device, None)
        return partial(allocate, layout, device, stream or DEFAULT_STREAM)

    def stream_getter(self, memory: Memory) -> Callable[[], int]:
        # Not the producer's stream, which may be destroyed while our result lives.
        return int

    def on_host(self, array: Any) -> HostArray:
        return np.asarray(array) if hasattr(array, "__array__") else np.from_dlpack(array)


FOREIGN_ARRAYS = ForeignArrays()
