import numpy as np

import pyops
from tests.cases.record import MOVED_DTYPES, Case, Sample
from tests.support.data import as_bytes, random_bits
from tests.support.workload import Workload, take


def reference(x, shift, axis=None):
    result = as_bytes(x).copy()
    if np.ndim(shift) < 2:
        result[...] = np.roll(result, np.asarray(shift, object).tolist(), axis)
        return result.view(x.dtype)
    inner = None if axis is None else np.atleast_1d(axis) % x.ndim - 1
    for k, own in enumerate(np.broadcast_to(shift, (len(x), np.shape(shift)[1]))):
        shifts = [n % max(result[k].size, 1) for n in own.tolist()]  # NumPy 2.0 rounds huge ones
        result[k] = np.roll(result[k], shifts, inner)
    return result.view(x.dtype)


def samples(dtype):
    x = random_bits((3, 5, 2, 37), dtype)
    for shift, axis in [
        ((2, -5), (1, 3)),
        (3, -1),
        (-41, None),
        (1, (0, 1, 2)),
        ([1, 1], (0, 0)),
        ((2, 9), 1),
        (0, 2),
        (2**64 - 1, 1),
        (2**100, 3),
        ((), ()),
    ]:
        yield Sample(x, shift, axis)
    yield Sample(random_bits((), dtype), 1)
    yield Sample(random_bits((2, 0, 3), dtype), 1, 1)
    yield Sample(random_bits((2, 3) * 4, dtype), 1, tuple(range(8)))


def roll_by_sample(x, shift, axis=None, **options):
    return pyops.roll(x, shift, axis, **options)


def per_sample(dtype):
    x = random_bits((3, 5, 2, 37), dtype)
    shifts = np.array([[1, -40], [0, 2**62 + 1], [-(2**63), 36]])
    yield Sample(x, shifts, (1, 3))
    yield Sample(x, shifts, (-1, -1))
    yield Sample(x, shifts, 1)
    yield Sample(x, shifts[:, 1:].astype("i1"), (1, 2, 3))
    yield Sample(x, shifts[:, 1:].astype("u8"))
    yield Sample(x, shifts[:1].astype("i4"), (2, 1))
    yield Sample(x[:, 0, 0], [[1], [2], [-3]], 1)
    yield Sample(x, np.array(7), (0, 3))
    yield Sample(x, np.array([2, -1]), (0, 3))
    yield Sample(x[:0], shifts[:0], (1, 3))
    yield Sample(x[:, :0], shifts, (1, 3))


def workload(row, machine):
    axes, shift = tuple(row["axes"]), tuple(row["shift"])

    def taken(xp, x):
        for axis, own in zip(axes, shift, strict=True):
            x = take(xp, x, axis, (np.arange(x.shape[axis]) - own) % x.shape[axis])
        return x

    return Workload(
        inputs=[machine.random(machine.shape(row), row["dtype"])],
        ours=lambda x, out=None: pyops.roll(x, shift, axes, out=out),
        reference=taken,
        with_numpy=lambda xp, x: xp.roll(x, shift, axes),
        with_torch=lambda torch, x: torch.roll(x, shift, axes),
    )


def _row(name, dtype, shape, cpu_batch, axes, shift):
    listed = {"name": name, "op": "roll", "size": "awkward", "dtype": dtype, "shape": shape}
    return listed | {"cpu_batch": cpu_batch, "axes": axes, "shift": shift}


_X = random_bits((2, 3), "f4")

CASES = [
    Case(
        function=pyops.roll,
        reference=reference,
        dtypes=MOVED_DTYPES,
        samples=samples,
        errors=[
            (Sample(_X, 1, 2), np.exceptions.AxisError, "axis 2 is out of bounds"),
            (Sample(_X, (1, 2, 3), (0, 1)), ValueError, "3 values for 2 axes"),
            (Sample(_X, 1.5, 0), TypeError, "shift must be of integral type, not 1.5"),
            (Sample(_X, (1, 1.5), 0), TypeError, "shift must be of integral type, not 1.5"),
        ],
        lazy=True,
        calls={"roll": lambda a, **k: pyops.roll(a.x, 5, -1, **k)},
        workloads={"roll": workload},
        rows=[
            _row("roll-points", "float32", [25165824, 3], 4194304, [1], [1]),
            _row("roll-images", "uint8", [2048, 224, 224, 3], 384, [1, 2], [5, -7]),
            _row("roll-boards", "uint8", [4194304, 9, 9], 524288, [1, 2], [1, 1]),
        ],
    ),
    Case(
        function=roll_by_sample,
        reference=reference,
        dtypes=MOVED_DTYPES,
        samples=per_sample,
        errors=[
            (Sample(_X, np.ones((3, 1), int), 1), ValueError, r"shift has shape \(3, 1\)"),
            (Sample(_X, np.ones((2, 1, 1), int), 1), ValueError, r"shift has shape \(2, 1, 1\)"),
            (Sample(_X, np.ones((2, 1), int), 0), ValueError, "axis 0 holds the samples"),
            (Sample(_X, _X[:, :1], 1), TypeError, "shift has dtype float32"),
        ],
        calls={"roll_by_sample": lambda a, **k: pyops.roll(a.x, a.starts, -1, **k)},
        repeats_in=("rows",),
    ),
]
