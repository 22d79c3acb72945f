"""CuPy arrays."""

import contextlib
import operator
from collections.abc import Callable
from typing import Any

import cupy

from pyops._arrays.kind import ArrayTable, Kind, Operand, all_same
from pyops._arrays.layout import Layout, element_type
from pyops.cuda._devices import required_device_count
from pyops.cuda._streams import StreamRef, plain_handle

_signature = operator.attrgetter("shape", "strides", "dtype", "data.device_id")


def _current_stream(device: int) -> int:
    return plain_handle(cupy.cuda.get_current_stream(device).ptr)


def _made_current(stream: StreamRef | None) -> Any:
    if stream is None:
        return contextlib.nullcontext()
    if stream.handle == 0:
        return cupy.cuda.Stream.null
    if isinstance(stream.owner, cupy.cuda.Stream):
        return stream.owner
    if hasattr(cupy.cuda.Stream, "from_external"):
        return cupy.cuda.Stream.from_external(stream)
    return cupy.cuda.ExternalStream(stream.handle)


class CupyArrays(Kind):
    has_current_stream = True

    def __init__(self) -> None:
        self.signature = _signature
        self.pointer = operator.attrgetter("data.ptr")

    def describe(self, array: Any, name: str, stream: StreamRef | None) -> Operand:
        layout = Layout(array.shape, array.strides, element_type(array.dtype, name))
        device = array.device.id
        return Operand(name, self, array, array.data.ptr, layout, device, _current_stream(device))

    def describe_alike(self, arrays: list[Any], first: Operand) -> ArrayTable | None:
        shapes, strides, dtypes, devices = zip(*map(_signature, arrays), strict=True)
        if not all(map(all_same, [dtypes, devices, map(len, shapes)])):
            return None
        return ArrayTable.of(map(self.pointer, arrays), shapes, strides)

    def allocator(
        self, layout: Layout, like: Operand, stream: StreamRef | None
    ) -> Callable[[], Any]:
        shape, strides, dtype = layout
        if dtype.numpy is None:
            raise TypeError(f"a CuPy array of {dtype} needs the ml_dtypes package")
        device, nbytes = like.device, layout.nbytes

        def allocate() -> Any:
            try:
                with cupy.cuda.Device(device), _made_current(stream):
                    return cupy.ndarray(shape, dtype.numpy, cupy.cuda.alloc(nbytes), strides)
            except RuntimeError:
                required_device_count()  # knows better what to say in a forked child
                raise

        return allocate

    def stream_getter(self, operand: Operand) -> Callable[[], int]:
        device = operand.device
        return lambda: _current_stream(device)


CUPY_ARRAYS = CupyArrays()
