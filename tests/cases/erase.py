"""erase."""

import numpy as np

import pyops
from tests.cases.pad import constant_for
from tests.cases.record import MOVED_DTYPES, Case, Sample
from tests.support.data import as_bytes, random_bits
from tests.support.workload import Workload, on_host


def reference(x, start, extent, value=0, *, axes=None):
    start = np.asarray(start)
    has_batch, result = start.ndim > 1, as_bytes(x).copy()
    value = value if isinstance(value, np.ndarray) else np.array([value], x.dtype).reshape(())
    values = np.broadcast_to(as_bytes(value), x.shape)
    axes = range(has_batch, x.ndim) if axes is None else np.atleast_1d(axes)
    rows = (len(x), *start.shape[1:]) if has_batch else start.shape
    starts, extents = np.broadcast_to(start, rows), np.broadcast_to(extent, rows)
    for box in np.ndindex(rows[:-1]):
        index = [*box[:1], *[slice(None)] * (x.ndim - has_batch)]
        for axis, first, size in zip(
            axes, starts[box].tolist(), extents[box].tolist(), strict=True
        ):
            index[axis] = slice(max(first, 0), max(first + max(size, 0), 0))
        result[(*index, ...)] = values[(*index, ...)]
    return result.view(x.dtype)


_STARTS = np.array([[1, 2], [-2, 5], [4, -9], [0, 0]])
_EXTENTS = np.array([[3, 4], [4, 9], [1, 12], [0, 3]])
_WILD = np.array([[2**63 - 1, -(2**63)], [-(2**63), 2**63 - 2], [-(2**62), 1], [3, -(2**32)]])


def samples(dtype):
    images, planes = random_bits((4, 6, 7, 3), dtype), random_bits((4, 2, 6, 7), dtype)
    yield Sample(images, _STARTS, _EXTENTS, random_bits(3, dtype), axes=(1, 2))
    yield Sample(planes, _STARTS.astype("i1"), [2, 3], axes=(-2, -1))
    yield Sample(planes, _STARTS, _EXTENTS.astype("u2"), planes[::-1].copy(), axes=(3, 2))
    yield Sample(
        planes, _STARTS.reshape(4, 2, 1), _EXTENTS.reshape(4, 2, 1), constant_for(dtype), axes=2
    )
    yield Sample(planes[:, 0], _WILD, _WILD[::-1].copy(), random_bits((4, 1, 1), dtype))
    yield Sample(planes[0], np.array([1, -1]), np.array([3, 4]), axes=(1, 2))
    yield Sample(planes[:, 0], _STARTS[:1], _EXTENTS[:1])
    yield Sample(planes[:, 0], np.zeros((4, 0, 2), int), [1, 1])
    yield Sample(planes[:, 0, :0], _STARTS, _EXTENTS)


def workload(row, machine):
    """The boxes are those of random erasing, which cover 2 to 33% of an image."""
    shape, axes, rng = machine.shape(row), tuple(row["axes"]), np.random.default_rng(0)
    cells = np.take(shape, axes)
    extent = (np.sqrt(rng.uniform(0.02, 0.33, (shape[0], 1))) * cells).astype(int)
    start = rng.integers(0, cells - extent + 1)
    return Workload(
        inputs=[machine.random(shape, row["dtype"]), machine.put(start), machine.put(extent)],
        ours=lambda x, start, extent, out=None: pyops.erase(x, start, extent, axes=axes, out=out),
        reference=on_host(lambda *inputs: reference(*inputs, axes=axes)),
    )


_X, _START = random_bits((2, 3, 4), "f4"), np.zeros((2, 2), int)
_ROW = {"op": "erase", "size": "large", "cpu_batch": 128}

CASES = [
    Case(
        function=pyops.erase,
        reference=reference,
        dtypes=MOVED_DTYPES,
        samples=samples,
        errors=[
            (Sample(_X, _START[0, 0, ...], 1), ValueError, r"start has shape \(\); expected"),
            (
                Sample(_X, _START, [1], axes=1),
                ValueError,
                r"start has shape \(2, 2\); expected \(2, 1\)",
            ),
            (Sample(_X, _START, [1, 2, 3]), ValueError, r"extent has shape \(3,\)"),
            (Sample(_X, _START, [1.0, 2.0]), TypeError, "extent has dtype float"),
            (Sample(_X, _START, _START, _X[0, :, 0]), ValueError, r"value has shape \(3,\)"),
        ],
        calls={"erase": lambda a, **k: pyops.erase(a.x, a.starts, [3], a.y, axes=-1, **k)},
        repeats_in=("rows",),
        workloads={"erase": workload},
        rows=[
            _ROW
            | {
                "name": "erase-planes",
                "dtype": "float16",
                "shape": [1024, 3, 224, 224],
                "axes": [2, 3],
            },
            _ROW
            | {
                "name": "erase-pixels",
                "dtype": "uint8",
                "shape": [2048, 224, 224, 3],
                "axes": [1, 2],
            },
        ],
    )
]
