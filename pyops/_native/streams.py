"""CUDA streams and events."""

import ctypes
from collections.abc import Callable, Hashable
from operator import attrgetter
from typing import NamedTuple, NoReturn

from pyops._arguments import as_integer
from pyops._native.devices import checked_device
from pyops._native.library import function
from pyops._native.status import call, fetch

# CUDA takes both 0 and 1 for the legacy default stream, and 2 for each thread's default stream.
LEGACY_STREAM = 1
PER_THREAD_STREAM = 2


class StreamRef(NamedTuple):
    """Any library's stream."""

    handle: int
    owner: object = None  # keeps the handle valid
    device: int | None = None

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.handle

    @property
    def stays_valid(self) -> bool:
        """Whether the handle names the same stream on every thread, for as long as this lives."""
        # In a reference cycle the Stream may be finalised first, which zeroes its handle.
        return self.handle == 0 or (isinstance(self.owner, Stream) and self.owner.handle != 0)


DEFAULT_STREAM = StreamRef(0)


def plain_handle(handle: int) -> int:
    return 0 if handle == LEGACY_STREAM else handle


def as_stream(stream: object) -> StreamRef:
    """Accept an integer handle, or a pyops, torch, CuPy or ``__cuda_stream__`` stream."""
    protocol = getattr(stream, "__cuda_stream__", None)
    if protocol is not None:
        handle = (protocol() if callable(protocol) else protocol)[1]
    else:
        handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    try:
        handle = as_integer(handle, "stream")
    except TypeError:
        raise TypeError(f"stream must be a CUDA stream or its handle, not {stream!r}") from None
    # Any other small number would be followed as a pointer.
    if not (0 <= handle <= PER_THREAD_STREAM or 4096 <= handle < 2**64):
        raise ValueError(f"stream is {handle}, which is not a CUDA stream's handle")
    device = getattr(stream, "device_index", getattr(stream, "device_id", None))
    if isinstance(stream, Stream):
        device = stream.device
    known = isinstance(device, int) and device >= 0 and plain_handle(handle) != 0
    return StreamRef(plain_handle(handle), stream, device if known else None)


#: For each type of stream that has been seen, a quick function that tells two streams apart.
STREAM_SIGNATURES: dict[type, Callable[[object], Hashable]] = {int: lambda handle: (handle,)}


def learn_signature(stream: object) -> None:
    names = [name for name in ("cuda_stream", "ptr", "handle") if hasattr(stream, name)]
    STREAM_SIGNATURES.setdefault(
        type(stream),
        attrgetter("__class__", names[0]) if names else lambda each: (as_stream(each).handle,),
    )


class _Resource:
    """Owns a native stream or event."""

    _kind: str
    _handle = 0

    def __init__(self, device: int | None = None) -> None:
        self._device = checked_device(device)
        self._destroy = function(f"pyops_private_{self._kind}_destroy")
        self._handle = fetch(ctypes.c_void_p, f"pyops_private_{self._kind}_create", self._device)

    def __del__(self) -> None:
        if self._handle:
            self._destroy(self._device, self._handle)
            self._handle = 0

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"a CUDA {self._kind} cannot be copied or pickled")

    @property
    def device(self) -> int:
        """The number of the device that it belongs to."""
        return self._device

    def synchronize(self) -> None:
        """Wait until the device has got this far."""
        call(f"pyops_private_{self._kind}_synchronize", self._device, self._handle)


class Event(_Resource):
    """A mark in a stream's work, to wait for or to time.

    Parameters
    ----------
    device : int, optional
        By default the current device.
    """

    __module__ = "pyops.cuda"
    _kind = "event"

    def record(self, stream: object = None) -> None:
        """Mark the work that `stream`, by default the default stream, holds now."""
        handle = 0 if stream is None else as_stream(stream).handle
        call("pyops_private_event_record", self._device, self._handle, handle)

    def query(self) -> bool:
        """Return whether the marked work has finished."""
        return bool(fetch(ctypes.c_int32, "pyops_private_event_query", self._device, self._handle))

    def elapsed_time(self, end: "Event") -> float:
        """Wait for this event and for `end`, and return the milliseconds from one to the other."""
        self.synchronize()
        _checked_event(end, "end").synchronize()
        time = ctypes.c_float()
        call(
            "pyops_private_event_elapsed",
            self._device,
            self._handle,
            end._handle,
            ctypes.byref(time),
        )
        return time.value


class Stream(_Resource):
    """A queue of CUDA work that does not wait for the default stream.

    Parameters
    ----------
    device : int, optional
        By default the current device.
    """

    __module__ = "pyops.cuda"
    _kind = "stream"

    @property
    def handle(self) -> int:
        """The ``cudaStream_t``, valid while this object lives."""
        return self._handle

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self._handle

    def wait_event(self, event: Event) -> None:
        """Make the stream's later work wait for the work that `event` marks."""
        marked = _checked_event(event, "event")._handle
        call("pyops_private_stream_wait", self._device, self._handle, marked)


def _checked_event(event: object, name: str) -> Event:
    if not isinstance(event, Event):
        raise TypeError(f"{name} must be a pyops.cuda.Event, not {event!r}")
    return event


def order_streams(device: int, first: int, then: int) -> None:
    """Make later work on `then` wait for what `first` holds now."""
    if plain_handle(first) != plain_handle(then):
        call("pyops_private_stream_order", device, first, then)


def is_capturing(device: int, stream: int) -> bool:
    return bool(fetch(ctypes.c_int32, "pyops_private_stream_is_capturing", device, stream))
