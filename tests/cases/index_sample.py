import math

import numpy as np

import pyops
from tests.cases.pad import constant_for
from tests.cases.record import COMPLEX_DTYPES, FLOAT_DTYPES, MOVED_DTYPES, Case, Sample
from tests.support.data import as_bytes, assert_same_values, random_bits, random_summands, widened
from tests.support.workload import OnnxNode, Workload

# Of x and the indices, and the axis.
SHAPES = [
    ((3, 4, 5), (3, 4, 5), 1),
    ((3, 9, 5), (3, 4, 5), 1),
    ((3, 4, 70), (3, 4, 131), -1),
    ((6, 5), (8, 5), 0),
    ((1, 7), (40, 3), 1),
    ((2, 1, 3, 7), (1, 4, 3, 2), 3),
    ((2, 1, 2, 5, 2, 1), (1, 3, 1, 2, 1, 3), 3),
    ((3, 6, 8), (3, 9, 1), 1),
    ((5, 2, 3), (7, 1, 1), 0),
    ((9,), (1,), 0),
    ((0, 4), (0, 2), 1),
    ((1, 4), (0, 2), 1),
    ((3, 4), (3, 0), 1),
]


def random_indices(shape, limit, dtype="i8"):
    low = -limit if np.dtype(dtype).kind == "i" else 0
    return np.random.default_rng([limit, *shape]).integers(low, limit, shape).astype(dtype)


def slots_of(index, n, mode, ignore_index):
    """Each index's place on an axis of n cells, or n where it has none."""
    index = np.asarray(index).astype("i8")
    outside = {"raise": n, "fill": n, "clip": np.clip(index, 0, n - 1), "wrap": index % max(n, 1)}
    slots = np.where(
        (-n * (mode != "clip") <= index) & (index < n), index % max(n, 1), outside[mode]
    )
    return np.where(index == ignore_index, n, slots)


def reference(x, index, axis=-1, *, mode="raise", fill_value=None, ignore_index=None):
    shape = list(x.shape)
    shape[axis] = 1
    fill = np.zeros(shape, x.dtype)
    if fill_value is not None:
        fill[...] = np.array([fill_value], x.dtype)[0]
    extended = np.concatenate([as_bytes(x), as_bytes(fill)], axis)
    slots = slots_of(index, x.shape[axis], mode, ignore_index)
    return np.take_along_axis(extended, slots, axis).view(x.dtype)


def grad_reference(grad, index, x_shape, axis=-1, *, mode="raise", ignore_index=None, **_):
    n, extended = x_shape[axis], list(x_shape)
    extended[axis] += 1
    places = [
        grid % extent
        for grid, extent in zip(np.indices(grad.shape, sparse=True), extended, strict=True)
    ]
    places[axis] = slots_of(index, n, mode, ignore_index)
    sums = np.zeros(extended, widened(grad).dtype)
    np.add.at(sums, tuple(places), widened(grad))
    return sums.take(range(n), axis).astype(grad.dtype.newbyteorder("="))


def calls():
    """The shape of x, the indices, the axis and the options."""
    for x_shape, shape, axis in SHAPES:
        yield x_shape, random_indices(shape, x_shape[axis]), axis, {}
    for mode in "fill", "clip", "wrap":
        yield (5, 6), random_indices((5, 40), 20), 1, {"mode": mode}
        yield (5, 6), random_indices((5, 40), 20, "i4"), 1, {"mode": mode, "ignore_index": 2}
    for dtype in "i1", "u1", "i2", "u4", "u8":
        yield (5, 6), random_indices((5, 9), 6, dtype), 1, {"ignore_index": -100}
    yield (2, 3), [[0, -100], [-100, 2]], 1, {"ignore_index": -100}


def samples(dtype):
    for x_shape, index, axis, options in calls():
        yield Sample(random_bits(x_shape, dtype), index, axis, **options)
    for width in 6, 0:
        x, index = random_bits((5, width), dtype), random_indices((5, 9), 12)
        yield Sample(x, index, mode="fill", fill_value=constant_for(dtype))


def grad_samples(dtype):
    for x_shape, index, axis, options in calls():
        shape = reference(np.zeros(x_shape), index, axis, **options).shape
        yield Sample(random_summands(shape, dtype), index, x_shape, axis, **options)


SECTOR_BYTES = 32


def _mode(row, machine):
    # On CUDA no peer waits for its bounds check.
    return str(row.get("mode", "fill" if machine.on_cuda else "raise"))


def _indices(row, machine):
    rows, width = machine.shape(row)
    return machine.indices((rows, row["picks"]), row.get("distinct", width))


def _torch_gather(torch, x, index):
    return torch.gather(x, 1, index)


def workload(row, machine):
    mode, xp = _mode(row, machine), machine.xp

    def bytes_read(x, index):
        """Of x, only the sectors that are picked from."""
        places = index + x.shape[1] * xp.arange(len(x), device=x.device)[:, None]
        touched = xp.zeros(x.nbytes // SECTOR_BYTES + 1, dtype=bool, device=x.device)
        touched[places * x.itemsize // SECTOR_BYTES] = True
        return int(xp.count_nonzero(touched) * SECTOR_BYTES + index.nbytes)

    return Workload(
        inputs=[machine.random(machine.shape(row), row["dtype"]), _indices(row, machine)],
        ours=lambda x, index, out=None: pyops.index_sample(x, index, mode=mode, out=out),
        reference=lambda xp, x, index: x[xp.arange(len(x), device=x.device)[:, None], index],
        with_numpy=lambda xp, x, index: xp.take_along_axis(x, index, 1),
        with_torch=_torch_gather,
        with_onnx=OnnxNode("GatherElements", [], {"axis": 1}),
        bytes_read=bytes_read,
    )


def grad_workload(row, machine):
    shape, index = machine.shape(row), _indices(row, machine)
    mode, deterministic = _mode(row, machine), row.get("deterministic", True)

    def ours(grad, index, out=None):
        return pyops.index_sample_grad(
            grad, index, shape, mode=mode, deterministic=deterministic, out=out
        )

    def summed(xp, grad, index):
        slots = index + shape[1] * xp.arange(shape[0], device=index.device)[:, None]
        terms = xp.asarray(grad, dtype=xp.float64).ravel()
        return xp.bincount(slots.ravel(), terms, minlength=math.prod(shape)).reshape(shape)

    def with_numpy(xp, grad, index):
        dx, where = xp.zeros(shape, grad.dtype), (xp.arange(shape[0])[:, None], index)
        if hasattr(dx, "at"):
            return dx.at[where].add(grad)
        xp.add.at(dx, where, grad)
        return dx

    def with_torch(torch, grad, index):
        return grad.new_zeros(shape).scatter_add_(1, index, grad)

    def with_deterministic_torch(torch, grad, index):
        torch.use_deterministic_algorithms(True)
        try:
            return with_torch(torch, grad, index)
        finally:
            torch.use_deterministic_algorithms(False)

    return Workload(
        inputs=[machine.random(tuple(index.shape), row["dtype"]), index],
        ours=ours,
        reference=summed,
        with_numpy=with_numpy,
        with_torch=with_deterministic_torch if row.get("deterministic_torch") else with_torch,
        tolerance=2e-3 if row["dtype"] == "float16" else 1e-4,
    )


_X, _INDEX = random_summands((2, 3), "f4"), np.array([[0, 1, 2], [2, -4, 3]])
_BAD = r"index -4 at position \(1, 1\) is out of bounds for axis 1 with size 3"

CASES = [
    Case(
        function=pyops.index_sample,
        reference=reference,
        dtypes=MOVED_DTYPES,
        samples=samples,
        errors=[
            (Sample(_X, _INDEX).from_values(), IndexError, _BAD),
            (
                Sample(_X[:, :0], _INDEX, mode="clip").from_values(),
                IndexError,
                "axis 1 with size 0",
            ),
            (Sample(_X, _INDEX[0]), ValueError, r"x \(2, 3\), index \(3,\)"),
            (Sample(_X, _INDEX.T), ValueError, r"x \(2, 3\), index \(3, 2\)"),
            (Sample(_X, _INDEX, 2), np.exceptions.AxisError, "axis 2"),
            (Sample(_X, _X), TypeError, "index has dtype float32"),
            (Sample(_X, _INDEX, mode="drop"), ValueError, "mode is 'drop'"),
            (Sample(_X, _INDEX, ignore_index=2**63), OverflowError, "ignore_index is"),
            (Sample(_INDEX, _INDEX, fill_value=np.nan), ValueError, "fill_value is nan"),
            (Sample(_X, _INDEX, fill_value=[1]), TypeError, "fill_value must be a scalar"),
        ],
        lazy=True,
        calls={"index_sample": lambda a, **k: pyops.index_sample(a.x, a.index, mode="fill", **k)},
        repeats_in=("rows",),
        workloads={"index_sample": workload},
    ),
    Case(
        function=pyops.index_sample_grad,
        reference=grad_reference,
        dtypes=FLOAT_DTYPES + COMPLEX_DTYPES,
        samples=grad_samples,
        errors=[
            (Sample(_X, _INDEX, (2, 3)).from_values(), IndexError, _BAD),
            (Sample(_X[:1], _INDEX, (2, 3)), ValueError, r"grad has shape \(1, 3\)"),
            (Sample(_X, _INDEX, (3, 3)), ValueError, r"x_shape \(3, 3\), index \(2, 3\)"),
            (Sample(_INDEX, _INDEX, (2, 9)), TypeError, "grad has dtype int64"),
        ],
        compare=assert_same_values,
        calls={
            "index_sample_grad": lambda a, **k: pyops.index_sample_grad(
                a.y, a.index, a.shape, mode="fill", **k
            )
        },
        repeats_in=("rows",),
        workloads={"index_sample_grad": grad_workload},
    ),
]
