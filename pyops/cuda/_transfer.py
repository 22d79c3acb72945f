"""Copies host arrays to a device."""

from typing import Any

from pyops._arrays.kinds import describe
from pyops._arrays.layout import Layout
from pyops._native.plan import CPU
from pyops._ops.flip import flip
from pyops.cuda._array import DeviceArray, allocate
from pyops.cuda._devices import checked_device
from pyops.cuda._streams import DEFAULT_STREAM


def to_device(a: Any, device: int | None = None) -> DeviceArray:
    """Copy a host array to CUDA memory, and wait for the copy.

    Parameters
    ----------
    a : array_like
        In host memory. A dense permuted array keeps its order; any other becomes C-ordered.
    device : int, optional
        By default the current device.
    """
    number = checked_device(device)
    source = describe(a, "a")
    if source.device != CPU:
        raise TypeError(f"a must be in host memory, but is on {source.place}")
    if source.layout.dense_order() is None:
        source = describe(flip(a, ()), "a")
    shape, _, dtype = source.layout
    array = allocate(
        Layout.dense(shape, dtype, source.layout.dense_order()), number, DEFAULT_STREAM
    )
    array._copy(array._pointer, source.pointer)
    return array
