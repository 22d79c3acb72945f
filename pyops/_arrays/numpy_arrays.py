"""NumPy arrays, and whatever NumPy can turn into one."""

import ctypes
import operator
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from pyops._arrays.kind import ArrayTable, Kind, Operand
from pyops._arrays.layout import Layout, element_type
from pyops._native.library import function
from pyops.cuda._streams import StreamRef


def _data_offset() -> int:
    """Return where an ndarray object holds its pointer, or 0 if that cannot be confirmed.

    NumPy's ABI puts it right after the object's header. Reading it there saves a microsecond.
    """
    if sys.implementation.name != "cpython":
        return 0
    probe = np.empty(1)
    offset = object.__basicsize__
    stored = ctypes.c_void_p.from_address(id(probe) + offset).value
    return offset if stored == probe.ctypes.data else 0


class NumpyArrays(Kind):
    def __init__(self) -> None:
        self.signature = operator.attrgetter("shape", "strides", "dtype")
        self.pointer_offset = _data_offset()
        self.pointer = id if self.pointer_offset else operator.attrgetter("ctypes.data")

    def describe(self, array: Any, name: str, stream: StreamRef | None) -> Operand:
        if type(array) is not np.ndarray:
            masked = sys.modules.get("numpy.ma")
            if masked is not None and isinstance(array, masked.MaskedArray):
                raise TypeError(f"{name} is a masked array; pass its data and its mask separately")
            if hasattr(array, "__dask_graph__"):
                raise TypeError(f"{name} is a Dask collection, which this call cannot take lazily")
            if not isinstance(array, np.ndarray):
                array = np.asarray(array)
        layout = Layout(array.shape, array.strides, element_type(array.dtype, name))
        if not self.pointer_offset:
            return Operand(name, self, array, array.ctypes.data, layout)
        pointer = ctypes.c_size_t.from_address(id(array) + self.pointer_offset).value
        return Operand(name, self, array, pointer, layout)

    def describe_out(self, array: Any, name: str, stream: StreamRef | None) -> Operand:
        if not isinstance(array, np.ndarray):
            raise TypeError(f"{name} must be an array, not {type(array).__name__}")
        return self.describe(array, name, stream)._replace(writable=array.flags.writeable)

    def describe_alike(self, arrays: list[Any], first: Operand) -> ArrayTable | None:
        if type(arrays[0]) is not np.ndarray or not self.pointer_offset:
            return None
        count = len(arrays)
        pointers = np.frombuffer(np.fromiter(arrays, object, count).tobytes(), np.uintp).copy()
        shapes, strides = np.empty((2, count, len(first.layout.shape)), np.int64)
        are_alike = function("pyops_private_read_ndarrays")(
            pointers.ctypes.data,
            count,
            self.pointer_offset,
            shapes.ctypes.data,
            strides.ctypes.data,
        )
        return ArrayTable(pointers, shapes, strides) if are_alike else None

    def allocator(
        self, layout: Layout, like: Operand, stream: StreamRef | None
    ) -> Callable[[], Any]:
        shape, strides, dtype = layout
        if dtype.numpy is None:
            raise TypeError(f"an ndarray of {dtype} needs the ml_dtypes package")
        if dtype.size and layout == Layout.dense(shape, dtype):
            return partial(np.empty, shape, dtype.numpy)
        return lambda: np.ndarray(shape, dtype.numpy, None, 0, strides)


NUMPY_ARRAYS = NumpyArrays()
