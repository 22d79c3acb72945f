"""NumPy arrays."""

import ctypes
import math
from collections.abc import Callable, Hashable
from functools import partial

import numpy as np

from pyops._arrays import reuse
from pyops._arrays.kind import HostArray, Kind, Memory
from pyops._native.dtypes import dtype_signature, element_type
from pyops._native.layout import Layout
from pyops._native.streams import StreamRef

#: NumPy's ABI puts an array's pointer right after the object's header. Reading it there saves a
#: microsecond.
DATA_OFFSET = object.__basicsize__

_strided: Callable[..., object] = np.ndarray
_word_at = ctypes.c_size_t.from_address


class Listed(np.ndarray):
    """What a list has become. It has no device, and so serves on any."""


def address(array: HostArray) -> int:
    return _word_at(id(array) + DATA_OFFSET).value


def _signature(array: HostArray) -> tuple[Hashable, ...]:
    dtype = array.dtype
    exact = dtype.num if dtype.isbuiltin else dtype_signature(dtype)
    return array.shape, array.strides, exact, type(array) is Listed


class NumpyArrays(Kind[HostArray]):
    def __init__(self) -> None:
        self.signature = _signature
        self.pointer = address

    def describe(self, array: HostArray, name: str, stream: StreamRef | None) -> Memory:
        layout = Layout(array.shape, array.strides, element_type(array.dtype, name))
        return Memory(name, self, array, address(array), layout)

    def describe_out(self, array: HostArray, name: str, stream: StreamRef | None) -> Memory:
        return self.describe(array, name, stream)._replace(writable=array.flags.writeable)

    def layout_of(self, array: HostArray) -> Layout:
        return Layout(array.shape, array.strides, element_type(array.dtype))

    def allocator(
        self, layout: Layout, device: int, stream: StreamRef | None
    ) -> Callable[[], object]:
        shape, strides, dtype = layout
        if dtype.numpy is None:
            raise TypeError(f"an ndarray of {dtype} needs the ml_dtypes package")
        if dtype.size and (len(shape) < 2 or layout.order() is None):
            allocate: Callable[[], object] = partial(np.empty, shape, dtype.numpy)
        else:
            allocate = partial(_strided, shape, dtype.numpy, None, 0, strides)
        is_large = reuse.is_kept(math.prod(shape) * dtype.size)
        return partial(reuse.with_our_allocator, allocate) if is_large else allocate

    def on_host(self, array: HostArray) -> HostArray:
        return array


NUMPY_ARRAYS = NumpyArrays()
