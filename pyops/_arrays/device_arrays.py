"""pyops's own device arrays."""

import operator
from collections.abc import Callable, Hashable
from functools import partial
from typing import cast

from pyops._arrays.device_array import DeviceArray, allocate
from pyops._arrays.kind import HostArray, Kind, Memory
from pyops._native.dtypes import dtype_signature
from pyops._native.layout import Layout
from pyops._native.streams import StreamRef


def _signature(array: DeviceArray) -> tuple[Hashable, ...]:
    # A cached call keeps the stream's owner alive, so no other object can take its id.
    stream = array._stream
    dtype = dtype_signature(array._dtype)
    return *array._layout[:2], dtype, array._device, stream.handle, id(stream.owner)


class DeviceArrays(Kind[DeviceArray]):
    def __init__(self) -> None:
        self.signature = _signature
        self.pointer = operator.attrgetter("_pointer")

    def describe(self, array: DeviceArray, name: str, stream: StreamRef | None) -> Memory:
        return Memory(
            name, self, array, array._pointer, array._layout, array.device, array._stream.handle
        )

    def own_stream(self, memory: Memory) -> StreamRef:
        return cast(DeviceArray, memory.array)._stream

    def allocator(
        self, layout: Layout, device: int, stream: StreamRef | None
    ) -> Callable[[], object]:
        return partial(allocate, layout, device, cast(StreamRef, stream))

    def used_on(self, memory: Memory, stream: StreamRef, written: bool) -> None:
        if stream.handle != memory.stream:
            array = cast(DeviceArray, memory.array)
            array._shared = True
            if written:
                array._stream = stream

    def on_host(self, array: DeviceArray) -> HostArray:
        return array.numpy()


DEVICE_ARRAYS = DeviceArrays()
