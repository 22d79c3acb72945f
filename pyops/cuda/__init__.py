"""Device memory, streams and events, so that a GPU needs no library but NumPy."""

from pyops.cuda._array import DeviceArray, empty
from pyops.cuda._devices import device_count, is_available, synchronize
from pyops.cuda._streams import Event, Stream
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
