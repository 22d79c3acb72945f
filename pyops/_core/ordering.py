"""Orders a call with the streams of its arrays."""

import collections
from collections.abc import Sequence

from pyops._arrays.kind import Memory
from pyops._core.call import Run
from pyops._native.streams import Event, StreamRef, is_capturing, order_streams

# Arrays whose libraries know nothing of our stream, each with the event after its last use.
_kept: collections.deque[tuple[Event, list[object]]] = collections.deque()


class StreamOrder:
    """Surrounds a launch on a GPU, which goes on the stream `handle`."""

    def __init__(
        self, lead: Memory, chosen: StreamRef | None, inputs: list[Memory], outs: list[Memory]
    ) -> None:
        self._device = lead.device
        self._chosen = chosen
        self.handle = chosen.handle if chosen else lead.kind.stream_getter(lead)()
        self._outs = outs
        self._arrays = inputs + outs
        self._elsewhere = [
            each
            for each in self._arrays
            if each.stream not in (None, self.handle)
            and not (chosen and each.kind.has_current_stream)
        ]

    def around(self, run: Run) -> Run:
        def in_order(operands: Sequence[object], out: object) -> object:
            for each in self._elsewhere:
                order_streams(self._device, each.stream or 0, self.handle)
            results = run(operands, out)
            self._order_later_work()
            return results

        return in_order

    def _order_later_work(self) -> None:
        for each in self._elsewhere:
            if self._chosen is None or each.kind.needs_keeping:
                order_streams(self._device, self.handle, each.stream or 0)
            else:
                written = any(each is out for out in self._outs)
                each.kind.used_on(each, self._chosen, written)
        arrays = [each.array for each in self._arrays if each.kind.needs_keeping]
        # Whoever replays a graph keeps its inputs.
        if arrays and not is_capturing(self._device, self.handle):
            _release_finished()
            event = Event(self._device)
            event.record(self.handle)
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
