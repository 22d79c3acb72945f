"""Holds arrays of libraries that know nothing of our stream until our kernels have read them."""

import collections
from typing import Any

from pyops.cuda._streams import Event, is_capturing

_pending: collections.deque[tuple[Event, Any]] = collections.deque()


def keep_until_done(arrays: Any, device: int, stream: int) -> None:
    """Hold `arrays` until the work now on `stream` has finished, and let go of earlier ones."""
    if is_capturing(device, stream):
        return  # whoever replays a graph keeps its inputs
    release_finished()
    event = Event(device)
    event.record(stream)
    _pending.append((event, arrays))


def release_finished() -> None:
    while True:
        try:
            entry = _pending.popleft()
        except IndexError:
            return
        if not entry[0].query():
            _pending.appendleft(entry)
            return
