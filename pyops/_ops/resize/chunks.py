"""`resize` of a whole array that is cut into chunks. Each reads a few cells of its neighbours."""

import math
from itertools import accumulate, pairwise
from typing import NamedTuple

from pyops._core.libraries import Array, Blocks, along_axis

_LOBES = {"nearest": 0, "area": 0, "linear": 1, "lanczos": 3}


class Cut(NamedTuple):
    """For each chunk of the result on one axis: its cells, and its window in the chunk it reads."""

    lengths: list[int]
    starts: list[float]
    extents: list[float]


def with_halos(
    blocks: Blocks, x: Array, axis: int, length: int, method: str, antialias: bool
) -> tuple[Array, Cut]:
    """Give `x` a chunk on this axis for each of the result, with all the cells that it reads."""
    cells = x.shape[axis]
    edges = sorted(
        {end * length // max(cells, 1) for end in accumulate(blocks.chunks(x)[axis], initial=0)}
    )
    if len(edges) < 3:
        return blocks.rechunk(x, axis, (cells,)), Cut([length], [0], [cells])
    step = cells / length
    reach = _LOBES.get(method, 2) * (max(step, 1) if antialias else 1) + 1
    # A centre on a cell's edge belongs to the later cell, and rounding must not move it back.
    bias = 0.25 / length if method == "nearest" else 0
    parts, cut = [], Cut([], [], [])
    for first, end in pairwise(edges):
        low, high = (
            max(math.floor(first * step - reach), 0),
            min(math.ceil(end * step + reach), cells),
        )
        parts.append(blocks.rechunk(along_axis(x, axis, low, high), axis, (high - low,)))
        cut.lengths.append(end - first)
        cut.starts.append((first * cells - low * length) / length + bias)
        cut.extents.append((end - first) * step)
    return blocks.concat(parts, axis), cut
