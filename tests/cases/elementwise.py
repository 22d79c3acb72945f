"""The record of any operator that works cell by cell on operands that broadcast."""

import inspect

import numpy as np

from tests.cases.record import Case, Sample
from tests.support.data import assert_close, random_numbers, widened
from tests.support.workload import Workload

SHAPES = [(3, 5, 37), (), (1,), (4, 0), (2, 2048)]


def elementwise_case(function, formula, dtypes, **changes):
    """`formula` takes NumPy, torch, CuPy or jax.numpy, and then the operands.

    In double precision it is the reference, and as it stands it is the benchmark's peer. `changes`
    sets other fields of the `Case`.
    """
    name, count = function.__name__, len(inspect.signature(formula).parameters) - 1

    def samples(dtype):
        broadcast = [(7, 1), (7, 90), (90,)][:count]
        for shapes in *([shape] * count for shape in SHAPES), broadcast:
            yield Sample(*[random_numbers(shape, dtype, k) for k, shape in enumerate(shapes)])

    def reference(*operands):
        dtype = np.result_type(*operands).newbyteorder("=")
        exact = formula(np, *[a if dtype.kind in "biu" else widened(a) for a in operands])
        real = np.empty(0, dtype).real.dtype
        return np.asarray(exact).astype(dtype if np.iscomplexobj(exact) else real)

    def workload(row, machine):
        inputs = [machine.random(machine.shape(row), row["dtype"]) for _ in range(count)]
        tolerance = 2e-3 if row["dtype"] == "float16" else 1e-6
        return Workload(inputs, function, formula, formula, formula, tolerance=tolerance)

    row = {"op": name, "size": "other", "dtype": "float32", "shape": [8192] * 2, "cpu_batch": 2048}
    fields = {
        "reference": reference,
        "samples": samples,
        "compare": assert_close,
        "lazy": True,
        "calls": {name: lambda a, **k: function(*[a.x, a.y, a.x][:count], **k)},
        "workloads": {name: workload},
        "rows": [{"name": f"{name.replace('_', '-')}-float32", **row}],
    }
    return Case(function, dtypes=dtypes, **fields | changes)
