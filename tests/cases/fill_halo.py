"""fill_halo gives no new array, so its values have tests of their own."""

import numpy as np

import pyops
from tests.cases.record import Case
from tests.support.workload import Workload, on_host


def in_a_copy(a, out=None, **keywords):
    return pyops.fill_halo(pyops.flip(a.x, (), out=out, **keywords), 1, "wrap", axes=-1, **keywords)


def workload(row, machine):
    width, mode, shape = row["width"], row["mode"], machine.shape(row)
    grid = machine.random([n + 2 * width for n in shape], row["dtype"])
    interior = machine.xp.asarray(grid[(slice(width, -width),) * len(shape)], copy=True)
    return Workload(
        inputs=[grid, interior],
        ours=lambda grid, interior, out=None: pyops.fill_halo(grid, width, mode),
        reference=on_host(lambda grid, interior: np.pad(interior, width, mode)),
        with_pad=lambda grid, interior: pyops.pad(interior, width, mode),
    )


CASES = [
    Case(
        pyops.fill_halo,
        differentiable=False,
        calls={"fill_halo": in_a_copy},
        workloads={"fill_halo": workload},
    )
]
