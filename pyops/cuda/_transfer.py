"""Copies host arrays to a device."""

import numpy as np

from pyops._arrays.array_likes import SCALAR_TYPES, refusal
from pyops._arrays.device_array import DeviceArray, allocate
from pyops._core.call import readable
from pyops._core.operands import describe
from pyops._native.devices import checked_device
from pyops._native.layout import Layout
from pyops._native.plan import CPU
from pyops._native.streams import DEFAULT_STREAM
from pyops._ops.sequences.flip import flip


def to_device(a: object, device: int | None = None) -> DeviceArray:
    """Copy a host array to CUDA memory, and wait for the copy.

    Parameters
    ----------
    a : array_like
        In host memory. The copy is dense, with its axes in the order of these strides.
    device : int, optional
        By default the current device.
    """
    number = checked_device(device)
    cells = readable(a, "a")
    source = describe(np.asarray(cells) if isinstance(cells, SCALAR_TYPES) else cells, "a", None)
    if source is None:
        raise TypeError(f"a {refusal(cells) or f'must be an array, not {type(a).__name__}'}")
    if source.device != CPU:
        raise TypeError(f"a must be in host memory, but is on {source.place}")
    layout = Layout.dense(source.layout.shape, source.layout.dtype, source.layout.order())
    if not source.layout.is_dense(source.layout.order()):
        source = describe(flip(cells, ()), "a", None) or source
    array = allocate(layout, number, DEFAULT_STREAM)
    array._copy(array._pointer, source.pointer)
    return array
