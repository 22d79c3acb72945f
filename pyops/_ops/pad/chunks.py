"""Pads one axis of a lazy array, and keeps its chunks about as large as they are."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from pyops._core.libraries import Array, Blocks, Operator, Term, along_axis
from pyops._ops.sequences.flip import Flip

# A constant or edge pad may always have chunks this long, however short the array's own are.
_SHORTEST_LIMIT = 1024


class ChunkedPad(NamedTuple):
    blocks: Blocks
    axis: int
    pad: Callable[[int, int, str], Operator]  # from the widths on the axis, and its mode
    constant: Term | None

    def __call__(self, x: Array, before: int, after: int, mode: str) -> Array:
        axis, length = self.axis, x.shape[self.axis] + before + after
        x = along_axis(x, axis, max(-before, 0), max(x.shape[axis] + min(after, 0), 0))
        n, before = x.shape[axis], min(max(before, 0), length)
        widths = before, length - n - before
        sizes = tuple(size for size in self.blocks.chunks(x)[axis] if size) or (0,)
        x = self.blocks.rechunk(x, axis, sizes)
        mode = "edge" if n == 1 and mode != "constant" else mode
        is_flat, limit = mode in ("constant", "edge"), max(*sizes, _SHORTEST_LIMIT)

        def fits_end_chunk(side: int) -> bool:
            if is_flat or len(sizes) == 1:
                return widths[side] <= limit
            return mode != "wrap" and widths[side] < sizes[-side]

        near = widths[0] * fits_end_chunk(0), widths[1] * fits_end_chunk(1)
        parts = [[], [self._pad_end_chunks(x, *near, mode)], []]
        for side, (start, stop) in enumerate([(-widths[0], 0), (n, n + widths[1])]):
            if near[side] < widths[side] and is_flat:
                parts[2 * side] = self._flat_parts(x, side, widths[side], limit, mode)
            elif near[side] < widths[side]:
                parts[2 * side] = list(self._periodic_parts(x, mode, start, stop))
        return self.blocks.concat([part for group in parts for part in group], axis)

    def _pad_end_chunks(self, x: Array, before: int, after: int, mode: str) -> Array:
        if not (before or after):
            return x
        axis, pad = self.axis, self.pad
        chunks = [list(sizes) for sizes in self.blocks.chunks(x)]
        chunks[axis][0] += before
        chunks[axis][-1] += after
        last = len(chunks[axis]) - 1

        def choose(place: tuple[int, ...]) -> Operator:
            return pad(before * (place[axis] == 0), after * (place[axis] == last), mode)

        return self.blocks.map_each(choose, chunks, x, self.constant)

    def _periodic_parts(self, x: Array, mode: str, start: int, stop: int) -> Iterator[Array]:
        """Yield the cells from index `start` to `stop`, as slices of `x` or of its mirror image."""
        axis, period = self.axis, x
        if mode == "symmetric" or (mode == "reflect" and x.shape[axis] > 2):
            inner = along_axis(x, axis, 1, -1) if mode == "reflect" else x
            period = self.blocks.concat([x, Flip((axis,)).chunked(self.blocks, inner)], axis)
        while start < stop:
            first = start % period.shape[axis]
            count = min(period.shape[axis] - first, stop - start)
            yield along_axis(period, axis, first, first + count)
            start += count

    def _flat_parts(self, x: Array, side: int, width: int, limit: int, mode: str) -> list[Array]:
        """A constant or edge pad, in chunks of at most `limit`."""
        edge = along_axis(x, self.axis, -1, None) if side else along_axis(x, self.axis, 0, 1)
        counts = [min(limit, width - done) for done in range(0, width, limit)]

        def part(count: int) -> Array:
            if side:
                return along_axis(
                    self._pad_end_chunks(edge, 0, count, mode), self.axis, -count, None
                )
            return along_axis(self._pad_end_chunks(edge, count, 0, mode), self.axis, 0, count)

        parts = {count: part(count) for count in set(counts)}
        return [parts[count] for count in counts]
