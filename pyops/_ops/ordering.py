"""Orders a call with the streams of its arrays."""

import collections
from typing import Any

from pyops._arrays.kind import Operand
from pyops._native.plan import CPU
from pyops.cuda._streams import Event, StreamRef, is_capturing, order_streams

# Arrays whose libraries know nothing of our stream, each with the event after its last use.
_kept: collections.deque[tuple[Event, Any]] = collections.deque()


class StreamOrder:
    """Surrounds a launch, and gives the handle of the stream for it."""

    def __init__(
        self, lead: Operand, chosen: StreamRef | None, inputs: list[Operand], outs: list[Operand]
    ) -> None:
        self._device = lead.device
        self._chosen = chosen
        self._handle = chosen.handle if chosen else lead.kind.stream_getter(lead)()
        self._outs = outs
        self._operands = inputs + outs
        self._elsewhere = [
            operand
            for operand in self._operands
            if operand.stream not in (None, self._handle)
            and not (chosen and operand.kind.has_current_stream)
        ]

    def __enter__(self) -> int:
        for operand in self._elsewhere:
            order_streams(self._device, operand.stream or 0, self._handle)
        return self._handle

    def __exit__(self, error_type: object, *_: object) -> None:
        if self._device == CPU or error_type is not None:
            return
        for operand in self._elsewhere:
            if self._chosen is None or operand.kind.needs_keeping:
                order_streams(self._device, self._handle, operand.stream or 0)
            else:
                written = any(operand is out for out in self._outs)
                operand.kind.used_on(operand, self._chosen, written)
        arrays = [operand.array for operand in self._operands if operand.kind.needs_keeping]
        # Whoever replays a graph keeps its inputs.
        if arrays and not is_capturing(self._device, self._handle):
            _release_finished()
            event = Event(self._device)
            event.record(self._handle)
            _kept.append((event, arrays))


def _release_finished() -> None:
    while True:
        try:
            entry = _kept.popleft()
        except IndexError:
            return
        if not entry[0].query():
            _kept.appendleft(entry)
            return
