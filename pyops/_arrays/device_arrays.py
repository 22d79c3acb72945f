"""pyops's own device arrays."""

import operator
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

from pyops._arrays.kind import Kind, Operand
from pyops._arrays.layout import Layout
from pyops.cuda._array import allocate
from pyops.cuda._streams import StreamRef


def _signature(array: Any) -> Hashable:
    # A shortcut keeps the stream's owner alive, so no other object can take its id.
    stream = array._stream
    return array._layout, array._device, stream.handle, id(stream.owner)


class DeviceArrays(Kind):
    def __init__(self) -> None:
        self.signature = _signature
        self.pointer = operator.attrgetter("_pointer")

    def describe(self, array: Any, name: str, stream: StreamRef | None) -> Operand:
        return Operand(
            name, self, array, array._pointer, array._layout, array.device, array._stream.handle
        )

    def allocator(
        self, layout: Layout, like: Operand, stream: StreamRef | None
    ) -> Callable[[], Any]:
        return partial(allocate, layout, like.device, stream or like.array._stream)

    def used_on(self, operand: Operand, stream: StreamRef, written: bool) -> None:
        if stream.handle != operand.stream:
            operand.array._shared = True
            if written:
                operand.array._stream = stream


DEVICE_ARRAYS = DeviceArrays()
