"""fill_halo gives no new array, so its values have tests of their own."""

from functools import partial

import numpy as np

import pyops
from tests.cases.record import Case
from tests.support.workload import Workload, on_host


def in_a_copy(a, out=None, **keywords):
    return pyops.fill_halo(pyops.flip(a.x, (), out=out, **keywords), 1, "wrap", axes=-1, **keywords)


def wrapped_by_slices(grid, width):
    for axis in range(grid.ndim):
        cells = grid.swapaxes(0, axis)
        cells[:width], cells[-width:] = cells[-2 * width : -width], cells[width : 2 * width]
    return grid


def workload(row, machine):
    width, mode, shape = row["width"], row["mode"], machine.shape(row)
    grid = machine.random([n + 2 * width for n in shape], row["dtype"])
    interior = machine.xp.asarray(grid[(slice(width, -width),) * len(shape)], copy=True)
    return Workload(
        inputs=[grid, interior],
        ours=lambda grid, interior, out=None: pyops.fill_halo(grid, width, mode),
        reference=on_host(lambda grid, interior: np.pad(interior, width, mode)),
        own_peers={
            "pyops.pad": lambda work, machine: partial(pyops.pad, interior, width, mode),
            "slices": lambda work, machine: partial(wrapped_by_slices, grid, width),
        },
    )


def _row(name, side):
    listed = {"name": name, "op": "fill_halo", "size": "other", "dtype": "float64"}
    return listed | {"shape": [side, side], "width": 1, "mode": "wrap"}


CASES = [
    Case(
        pyops.fill_halo,
        differentiable=False,
        calls={"fill_halo": in_a_copy},
        workloads={"fill_halo": workload},
        rows=[_row("fill-halo-plane", 4096), _row("fill-halo-small-plane", 256)],
    )
]
