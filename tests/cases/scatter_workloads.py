"""The benchmark's scatters, segments and stitches. Their reference is torch, in float32."""

import numpy as np

import pyops
from tests.cases.resize_workloads import dtype_for, in_float32, tolerance_for
from tests.support.workload import Workload


def _slots(row, machine):
    """The count of slots, and one for each row of the values."""
    rows = machine.shape(row)[0]
    count, draws = (
        max(row["slots"] * rows // row["shape"][0], 1),
        np.random.default_rng(0).random(rows),
    )
    return count, (draws ** (4 if row["skew"] else 1) * count).astype(np.int64)


def _workload(row, machine, given, ours, with_torch):
    dtype = dtype_for(row, machine)
    return Workload(
        inputs=[machine.random(machine.shape(row), dtype), machine.put(given)],
        ours=ours,
        reference=in_float32(with_torch),
        with_torch=with_torch,
        tolerance=tolerance_for(dtype),
        peer_tolerance=0.5,  # torch sums half types in their own precision
    )


def scatter_workload(row, machine):
    (count, index), reduce = _slots(row, machine), row["reduce"]

    def with_torch(torch, values, index):
        zeros = values.new_zeros((count, values.shape[1]))
        if reduce == "sum":
            return zeros.index_add_(0, index, values)
        name = {"max": "amax"}.get(reduce, reduce)
        return zeros.scatter_reduce_(
            0, index[:, None].expand_as(values), values, name, include_self=False
        )

    def ours(values, index, out=None):
        return pyops.scatter(values, index, count, 0, reduce, mode="fill", out=out)

    return _workload(row, machine, index, ours, with_torch)


def segment_workload(row, machine):
    (count, index), reduce = _slots(row, machine), row["reduce"]

    def with_torch(torch, values, lengths):
        found = torch.segment_reduce(values, reduce, lengths=lengths, unsafe=True)
        return torch.where(lengths[:, None] > 0, found, 0)

    def ours(values, lengths, out=None):
        return pyops.segment_reduce(values, lengths, reduce, check=False, out=out)

    return _workload(row, machine, np.bincount(index, minlength=count), ours, with_torch)


def stitch_workload(row, machine):
    shape, size, step = machine.shape(row), row["extents"], row["step"]
    start = pyops.tile_starts(shape[2:], size, step)
    window = np.outer(*[np.hanning(n + 2)[1:-1] for n in size]).astype("f4")
    data = np.tile(start, (shape[0], 1)), np.arange(shape[0]).repeat(len(start)), window

    def with_torch(torch, tiles, start, samples, weight):
        def fold(cells):
            columns = cells.reshape(-1, len(tiles) // shape[0], cells[0].numel()).transpose(1, 2)
            return torch.nn.functional.fold(columns, shape[2:], size, stride=step)

        return fold(tiles * weight) / fold(weight.expand(len(tiles) // shape[0], *size))

    def ours(tiles, start, samples, weight, out=None):
        options = {"samples": samples, "weight": weight, "check": False}
        return pyops.stitch(tiles, start, shape, axes=(2, 3), **options, out=out)

    return Workload(
        inputs=[
            machine.random((len(data[0]), shape[1], *size), row["dtype"]),
            *map(machine.put, data),
        ],
        ours=ours,
        reference=in_float32(with_torch),
        with_torch=with_torch,
        tolerance=tolerance_for(row["dtype"]),
    )
