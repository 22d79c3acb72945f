"""An array in device memory."""

import ctypes
import math
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.typing import DTypeLike, NDArray

from pyops._arguments import as_shape
from pyops._arrays import dlpack
from pyops._native.devices import checked_device
from pyops._native.dtypes import NumpyDType, element_type
from pyops._native.layout import Layout
from pyops._native.library import function
from pyops._native.status import call
from pyops._native.streams import DEFAULT_STREAM, LEGACY_STREAM, StreamRef, order_streams


class DeviceArray:
    """A dense array in CUDA memory, made by `to_device`, by `empty` or by an operator.

    It belongs to the stream that last wrote it: operators that are given no `stream` run there,
    and `numpy` waits for it. Other libraries take it without a copy, through DLPack or
    ``__cuda_array_interface__``.
    """

    __module__ = "pyops.cuda"

    _layout: Layout
    _dtype: NumpyDType
    _device: int
    _stream: StreamRef
    _shared: bool  # other streams may be using the memory
    _pointer: int
    _buffer: int | None = None
    _release: Callable[..., object]

    def __init__(self) -> None:
        raise TypeError("make a DeviceArray with pyops.cuda.to_device or pyops.cuda.empty")

    def __del__(self) -> None:
        if self._buffer is not None:
            only_stream = self._stream.stays_valid and not self._shared
            self._release(self._buffer, self._stream.handle, only_stream)

    @property
    def shape(self) -> tuple[int, ...]:
        return self._layout.shape

    @property
    def strides(self) -> tuple[int, ...]:
        """In bytes."""
        return self._layout.strides

    @property
    def dtype(self) -> NumpyDType:
        return self._dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self._layout.nbytes

    @property
    def device(self) -> int:
        """The number of the CUDA device."""
        return self._device

    def numpy(self) -> NDArray[Any]:
        """Wait for the array's stream, and return a copy in host memory."""
        host: NDArray[Any] = np.ndarray(self.shape, self._dtype, strides=self.strides)
        self._copy(host.ctypes.data, self._pointer)
        return host

    def _copy(self, to: int, source: int) -> None:
        call("pyops_private_cuda_copy", self._device, self._stream.handle, to, source, self.nbytes)

    def __repr__(self) -> str:
        return f"DeviceArray(shape={self.shape}, dtype={self._dtype}, device={self._device})"

    def __array__(self, dtype: object = None, copy: object = None) -> NoReturn:
        raise TypeError("a DeviceArray is in CUDA memory; call .numpy() to copy it to the host")

    def __reduce__(self) -> NoReturn:
        raise TypeError("a DeviceArray cannot be copied or pickled; use its .numpy()")

    @property
    def __cuda_array_interface__(self) -> dict[str, object]:
        # An AttributeError makes consumers go on to DLPack.
        if self._dtype.isbuiltin == 2:
            raise AttributeError(f"__cuda_array_interface__ cannot describe {self._dtype}")
        self._shared = True
        interface: dict[str, object] = {
            "version": 3,
            "shape": self.shape,
            "strides": self.strides,
            "typestr": self._dtype.str,
            "data": (self._pointer, False),
            "stream": self._stream.handle or LEGACY_STREAM,
        }
        if self._dtype.names is not None:
            interface["descr"] = self._dtype.descr
        return interface

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack.CUDA, self._device

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        if dl_device is not None and tuple(dl_device) != self.__dlpack_device__():
            raise BufferError(f"a DeviceArray cannot move to DLPack device {dl_device}")
        if copy:
            raise BufferError("a DeviceArray is exported without a copy; copy it afterwards")
        versioned = max_version is not None and max_version[0] >= 1
        capsule = dlpack.export(self._buffer, self._pointer, self._layout, self._device, versioned)
        self._shared = True
        if stream != -1:
            order_streams(self._device, self._stream.handle, stream or 0)
        return capsule


def allocate(layout: Layout, device: int, stream: StreamRef) -> DeviceArray:
    """Return a new array with a dense layout."""
    if layout.dtype.numpy is None:
        raise TypeError(f"a DeviceArray of {layout.dtype} needs the ml_dtypes package")
    array = DeviceArray.__new__(DeviceArray)
    array._layout = layout
    array._dtype = layout.dtype.numpy
    array._device = device
    array._stream = stream
    array._shared = False
    array._release = function("pyops_private_buffer_release")
    buffer, data = ctypes.c_void_p(), ctypes.c_void_p()
    call(
        "pyops_private_buffer_create",
        device,
        stream.handle,
        layout.nbytes,
        ctypes.byref(buffer),
        ctypes.byref(data),
    )
    array._buffer = buffer.value
    array._pointer = data.value or 0
    return array


def empty(shape: int | Sequence[int], dtype: DTypeLike, device: int | None = None) -> DeviceArray:
    """Return an uninitialised, C-ordered `DeviceArray` on the default stream.

    Parameters
    ----------
    shape : int or sequence of int
    dtype : dtype
        Any NumPy dtype of fixed size.
    device : int, optional
        By default the current device.
    """
    # NumPy gives an unsized string one character, and moves a subarray's shape into the array's.
    sample = np.empty(0, dtype)
    extents = as_shape(shape.tolist() if hasattr(shape, "tolist") else shape, "shape")
    layout = Layout.dense(extents + sample.shape[1:], element_type(sample.dtype))
    return allocate(layout, checked_device(device), DEFAULT_STREAM)
