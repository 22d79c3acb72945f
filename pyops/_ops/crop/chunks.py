"""`crop` of an array that is cut into chunks. Each window reads only the cells near it."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias, cast

import numpy as np

from pyops._arrays.kind import HostArray
from pyops._core.libraries import Array
from pyops._ops.modes import period_of

Concat: TypeAlias = Callable[[Sequence[Array], int], Array]


def _near(start: int, length: int, extent: int, mode: str) -> tuple[list[slice], int]:
    """The parts of an axis that a window reads, and its start in those once they are joined."""
    if mode in ("constant", "edge") or length == 0:
        first = min(max(start, 0), extent - (mode != "constant" and extent > 0))
        end = min(max(start + length, first + (mode != "constant")), extent)
        return [slice(first, end)], min(max(start - first, -length), extent)
    period = period_of(extent, mode)
    start %= period
    if mode == "wrap" and length < extent:
        rest = start + length - extent
        return [slice(start, start + length), *[slice(0, rest)] * (rest > 0)], 0
    phases = np.arange(start, start + min(length, period)) % period
    cells = np.where(phases < extent, phases, period - (mode == "symmetric") - phases)
    first, end = int(cells.min()), int(cells.max()) + 1
    own = int(cells[0]) - first
    return [slice(first, end)], own if start < extent else -own - (mode == "symmetric")


def _read(x: Array, index: Sequence[Sequence[slice]], concat: Concat) -> Array:
    for axis, parts in enumerate(index):
        if len(parts) > 1:
            each = [[*index[:axis], [part], *index[axis + 1 :]] for part in parts]
            return concat([_read(x, own, concat) for own in each], axis)
    return x[tuple([parts[0] for parts in index])]


def pieces(
    x: Array,
    axes: Sequence[int],
    shape: Sequence[int],
    modes: Sequence[str],
    start: HostArray,
    samples: HostArray | None,
    check: bool,
    concat: Concat,
) -> Iterator[tuple[Array, list[int]]]:
    """For each window, the piece of `x` that it reads, and its start there."""
    count = x.shape[0]
    for row, firsts in enumerate(np.atleast_2d(start).tolist()):
        index = [[slice(0, extent)] for extent in x.shape]
        if start.ndim == 2:
            pick = row % count if samples is None else int(samples[row])
            if check and not -count <= pick < count:
                raise IndexError(f"samples[{row}] is {pick}, out of bounds for {count} sources")
            pick = min(max(pick + count * (pick < 0), 0), count - 1)
            index[0] = [slice(pick, pick + 1)]
        for k, axis in enumerate(axes):
            index[axis], firsts[k] = _near(firsts[k], shape[k], x.shape[axis], modes[k])
        yield _read(x, index, concat), cast(list[int], firsts)
