"""Reads the integers of an operand on the host, where a call's shapes follow from them."""

import numpy as np

from pyops._arrays.kind import HostArray, Memory
from pyops._core.call import find_bridge
from pyops._core.operands import describe
from pyops._core.options import plain
from pyops._native.plan import CPU
from pyops._native.status import call
from pyops._native.streams import as_stream, is_capturing


def on_host(value: object, name: str, extent: str, stream: object) -> HostArray:
    """`extent` names the argument that would spare the wait for a GPU."""
    if find_bridge([value]) is not None:
        return np.asarray(plain(value, name))
    memory = describe(value, name, None if stream is None else as_stream(stream))
    if memory is None:
        return np.asarray(value)
    return memory.kind.on_host(value) if memory.device == CPU else _downloaded(memory, extent)


def _downloaded(memory: Memory, extent: str) -> HostArray:
    shape, strides, dtype = memory.layout
    stream = memory.stream or 0
    if 0 in shape or dtype.kind not in ("bool", "int"):
        return np.zeros(0)
    if is_capturing(memory.device, stream):
        raise ValueError(f"{extent} must be given in a graph capture, which cannot wait to find it")
    reaches = [(n - 1) * stride for n, stride in zip(shape, strides, strict=True)]
    low = sum(reach for reach in reaches if reach < 0)
    span = np.empty(sum(map(abs, reaches)) + dtype.size, np.uint8)
    copy = memory.device, stream, span.ctypes.data, memory.pointer + low, span.size
    call("pyops_private_cuda_copy", *copy)
    return np.ndarray(shape, dtype.numpy, span.data, -low, strides)
