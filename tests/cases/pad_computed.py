import numpy as np

import pyops
from tests.cases.pad import along_rows
from tests.cases.record import COMPLEX_DTYPES, FLOAT_DTYPES, INTEGER_DTYPES, Case, Sample
from tests.support.data import assert_close, random_numbers
from tests.support.workload import Workload, on_host

STATISTICS = ["maximum", "minimum", "mean", "median"]


def reference(x, pad_width, mode, **keywords):
    """numpy.pad, which knows no bfloat16."""
    wide = x.astype("f4") if x.dtype.name == "bfloat16" else x
    return np.pad(wide, pad_width, mode, **keywords).astype(x.dtype)


def numbers(shape, dtype):
    """Random numbers; 64-bit integers stay below 2^40, whose sums are exact in any order."""
    x = random_numbers(shape, dtype)
    return np.asarray(x >> 24) if x.dtype.kind in "iu" and x.itemsize == 8 else x


def samples(dtype):
    x = numbers((3, 4, 19), dtype)
    widths = [(1, 0), (2, 3), (4, 1)]
    for mode in STATISTICS:
        yield Sample(x, widths, mode)
        yield Sample(x, widths, mode, stat_length=((1, 2), (3, 2), (6, 40)))
        yield Sample(numbers((1, 2), dtype), 2, mode, stat_length=2)
        yield Sample(numbers((2, 0), dtype), ((1, 1), (0, 0)), mode)
    yield Sample(x, widths, "linear_ramp")
    yield Sample(x, 7, "linear_ramp", end_values=((1, 2), (0, 1), (5, 100)))
    for mode in "reflect", "symmetric":
        yield Sample(x, widths, mode, reflect_type="odd")
        yield Sample(x, [(0, 0), (0, 0), (45, 3)], mode, reflect_type="odd")
        yield Sample(numbers((1, 2), dtype), 3, mode, reflect_type="odd")
    yield Sample(x, widths, "constant", constant_values=((1, 2), (0, 1), (5, 100)))
    yield Sample(numbers((0, 2), dtype), (2, 1), "constant", constant_values=(1, 0))
    yield Sample(numbers((), dtype), 1, "mean")


def pad_computed(*args, **kwargs):
    return pyops.pad(*args, **kwargs)


def workload(row, machine):
    pads, mode, keywords = tuple(map(tuple, row["pads"])), row["mode"], row.get("keywords", {})
    return Workload(
        inputs=[machine.random(machine.shape(row), row["dtype"])],
        ours=lambda x, out=None: pyops.pad(x, pads, mode, **keywords, out=out),
        reference=on_host(lambda x: np.pad(x, pads, mode, **keywords)),
        with_numpy=lambda xp, x: xp.pad(x, pads, mode, **keywords),
        tolerance=1e-6,
    )


_X = random_numbers((2, 3), "f4")

CASES = [
    Case(
        function=pad_computed,
        reference=reference,
        dtypes=[np.dtype("?"), np.dtype(">i2"), *INTEGER_DTYPES, *FLOAT_DTYPES, *COMPLEX_DTYPES],
        samples=samples,
        errors=[
            (Sample(_X.astype("S2"), 1, "mean"), TypeError, r"x has dtype \|S2, which mode 'mean'"),
            (
                Sample(_X, 1, "mean", 3),
                ValueError,
                "constant is 3, but mode 'mean' does not use it",
            ),
            (Sample(_X, 1, "mean", stat_length=-1), ValueError, "stat_length holds -1"),
            (Sample(_X, 1, "mean", stat_length="1"), TypeError, "stat_length must hold numbers"),
            (
                Sample(_X, 1, "maximum", stat_length=0),
                ValueError,
                "stat_length of 0 yields no value",
            ),
            (Sample(_X.view("i4"), 1, "mean", stat_length=0), ValueError, "stat_length of 0"),
            (
                Sample(_X.view("u1"), 1, "linear_ramp", end_values=-1),
                OverflowError,
                "end_values is -1",
            ),
            (Sample(_X, 1, "reflect", reflect_type="up"), ValueError, "reflect_type is 'up'"),
            (
                Sample(_X, 1, ["reflect", "edge"], reflect_type="odd"),
                ValueError,
                "axis 1 has an index",
            ),
            (Sample(_X[:0], 1, "median"), ValueError, "can't extend empty axis 0"),
        ],
        compare=assert_close,
        differentiable=False,
        calls={
            "pad ramp": along_rows((2, 1), "linear_ramp", end_values=20),
            "pad maximum": along_rows((2, 1), "maximum"),
            "pad mean": along_rows((2, 1), "mean"),
            "pad median": along_rows((2, 1), "median", stat_length=9),
            "pad odd": along_rows((2, 1), "symmetric", reflect_type="odd"),
        },
        workloads={"pad_computed": workload},
    )
]
