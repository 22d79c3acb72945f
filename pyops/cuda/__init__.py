"""Device memory, streams and events, so that a GPU needs no library but NumPy."""

from pyops._arrays.device_array import DeviceArray, empty
from pyops._native.devices import device_count, is_available, synchronize
from pyops._native.streams import Event, Stream
from pyops.cuda._transfer import to_device

__all__ = [
    "DeviceArray",
    "Event",
    "Stream",
    "device_count",
    "empty",
    "is_available",
    "synchronize",
    "to_device",
]
