"""pack, unpack, sequence_mask, and flip with lengths."""

import itertools

import numpy as np

import pyops
from tests.cases.pad import constant_for
from tests.cases.record import MOVED_DTYPES, Case, Operand, Sample
from tests.support.data import as_bytes, random_bits
from tests.support.workload import OnnxNode, Workload

SIDES = "after", "before"
REPEATING_MODES = "edge", "reflect", "symmetric", "wrap"


def clamped(values, limit):
    return [min(max(int(value), 0), limit) for value in np.ravel(values)]


def starts_of(lengths, offsets, total, longest=None):
    """Where each sample starts, and the last one ends, once bad values have been clamped."""
    if offsets is not None:
        return list(itertools.accumulate(clamped(offsets, total), max))
    sums = itertools.accumulate(clamped(lengths, total if longest is None else longest), initial=0)
    return [min(each, total) for each in sums]


def unpack_sources(starts, length, mode="constant", side="after"):
    """The packed cell that each padded one takes, or -1."""
    sources = np.full((len(starts) - 1, length), -1)
    for row, (start, stop) in zip(sources, itertools.pairwise(starts), strict=True):
        cells = np.arange(start, stop)
        kept = min(len(cells), length)
        cells = cells[:kept] if side == "after" else cells[len(cells) - kept :]
        widths = (0, length - kept) if side == "after" else (length - kept, 0)
        if kept > 0:
            row[:] = np.pad(cells + 1, widths, mode) - 1
    return sources


def unpack_reference(
    values,
    lengths=None,
    length=None,
    mode="constant",
    constant=None,
    *,
    offsets=None,
    side="after",
    multiple_of=1,
    check=True,
):
    starts = starts_of(lengths, offsets, len(values))
    length = int(np.diff(starts).max(initial=0)) if length is None else length
    sources = unpack_sources(starts, length + -length % multiple_of, mode, side)
    result = np.zeros(sources.shape + values.shape[1:], values.dtype)
    if not isinstance(constant, np.ndarray):
        constant = np.array([0 if constant is None else constant], values.dtype)
    as_bytes(result)[...] = as_bytes(constant)
    as_bytes(result)[sources >= 0] = as_bytes(values)[sources[sources >= 0]]
    return result


def pack_reference(x, lengths, total=None, *, side="after", check=True):
    total = sum(clamped(lengths, x.shape[1])) if total is None else total
    sources = unpack_sources(starts_of(lengths, None, total, x.shape[1]), x.shape[1], side=side)
    result = np.zeros((total, *x.shape[2:]), x.dtype)
    as_bytes(result)[sources[sources >= 0]] = as_bytes(x)[sources >= 0]
    return result


def mask_reference(lengths, length=None, *, side="after"):
    lengths = np.asarray(lengths).astype("i8")
    mask = np.arange(lengths.max(initial=0) if length is None else length) < lengths[..., None]
    return mask if side == "after" else mask[..., ::-1].copy()


def flip_reference(x, axis, *, lengths, batch_axis=0, check=True):
    result = as_bytes(x).copy()
    rows, sources = (np.moveaxis(a, (batch_axis, axis), (0, 1)) for a in (result, as_bytes(x)))
    for row, source, count in zip(rows, sources, clamped(lengths, x.shape[axis]), strict=True):
        row[:count] = source[:count][::-1]
    return result.view(x.dtype)


_LENGTHS = np.array([3, 0, 7, 1, 2])
_WILD = np.array([3, -1, 2**62, 2, -(2**63)])


def pack_samples(dtype):
    x = random_bits((5, 7, 2, 3), dtype)
    yield Sample(x, _LENGTHS, 13)
    yield Sample(x[..., 0, 0], _LENGTHS.astype("i4"), 20, side="before")
    yield Sample(x, _LENGTHS.astype("u1")).from_values()
    yield Sample(x[:, :, 1], [7, 7, 0, 0, 4], side="before")
    yield Sample(x, _WILD, 11, check=False)
    yield Sample(x, 0 * _LENGTHS, 0)
    yield Sample(x[:, :0], 0 * _LENGTHS, 2)
    yield Sample(x[:0], [])


def unpack_samples(dtype):
    values, offsets = random_bits((15, 2, 3), dtype), Operand(np.int32([2, 5, 5, 14]))
    yield Sample(values, _LENGTHS, 7)
    yield Sample(values[:, 0, 0], _LENGTHS.astype("u8"), 4, side="before")
    yield Sample(values, _LENGTHS.astype("i2"), multiple_of=4).from_values()
    yield Sample(values[:, 1], [4, 0, 11], constant=constant_for(dtype))
    yield Sample(values, _LENGTHS, 8, "constant", random_bits(3, dtype))
    yield Sample(values, offsets=offsets, length=5, side="before")
    yield Sample(values, offsets=offsets).from_values()
    for mode, side in zip(REPEATING_MODES, SIDES * 2, strict=True):
        yield Sample(values[:, 0], _LENGTHS, 17, mode, side=side)
    yield Sample(values, _WILD, 6, check=False)
    yield Sample(values, offsets=Operand(_WILD), length=6, check=False).from_values()
    yield Sample(values[:0], 0 * _LENGTHS, 2, "edge", constant_for(dtype))
    yield Sample(values, [])


def mask_samples(dtype):
    lengths = _LENGTHS.astype(dtype if dtype.kind in "iu" else "i8")
    yield Sample(lengths, 7)
    yield Sample(lengths, 37, side="before")
    yield Sample(lengths, 2)
    yield Sample(lengths).from_values()
    yield Sample(lengths[:4].reshape(2, 2), 5)
    yield Sample(lengths[0, ...], 5)
    yield Sample(lengths[:0], 3)
    yield Sample(lengths, 0)


def flip_by_lengths(x, axis, **options):
    return pyops.flip(x, axis, **options)


def flip_samples(dtype):
    x, lengths = random_bits((5, 7, 2, 5), dtype), Operand(_LENGTHS)
    yield Sample(x, 1, lengths=lengths)
    yield Sample(x, -3, lengths=Operand(_LENGTHS.astype("i4")), batch_axis=-1)
    yield Sample(x[..., 0, 0], 1, lengths=[7, 6, 0, 1, 2])
    yield Sample(x, 0, lengths=Operand(np.uint8([5, 4, 0, 1, 2, 3, 4])), batch_axis=1)
    yield Sample(x, 1, lengths=Operand(_WILD), check=False)
    yield Sample(x[:, :0], 1, lengths=Operand(0 * _LENGTHS))
    yield Sample(x[:0], 1, lengths=[])


def _batch(row, machine):
    """The padded shape, the lengths, and their sum."""
    shape = machine.shape(row)
    lengths = machine.indices(shape[:1], shape[1]) + 1
    return shape, lengths, int(lengths.sum())


def _count(xp, n, like):
    return xp.arange(n, device=like.device) if xp.__name__ == "torch" else xp.arange(n)


def _over_features(mask, rank):
    return mask[(..., *[None] * (rank - 2))]


def _looping(function):
    """NumPy's other way: a loop over the samples."""
    return {"numpy loop": lambda work, on: None if on.on_cuda else lambda: function(*work.inputs)}


def unpack_workload(row, machine):
    shape, lengths, total = _batch(row, machine)
    side = row.get("side", "after")

    def indexed(xp, values, lengths):
        time = _count(xp, shape[1], lengths)
        if side == "before":
            time = time - (shape[1] - lengths)[:, None]
        inside = (time >= 0) & (time < lengths[:, None])
        sources = xp.where(inside, (xp.cumsum(lengths, 0) - lengths)[:, None] + time, 0)
        return xp.where(_over_features(inside, len(shape)), values[sources], 0)

    def looped(values, lengths):
        result, start = np.zeros(shape, values.dtype), 0
        for padded, count in zip(result, lengths.tolist(), strict=True):
            first = 0 if side == "after" else shape[1] - count
            padded[first : first + count] = values[start : start + count]
            start += count
        return result

    return Workload(
        inputs=[machine.random((total, *shape[2:]), row["dtype"]), lengths],
        ours=lambda values, lengths, out=None: pyops.unpack(
            values, lengths, shape[1], side=side, check=False, out=out
        ),
        reference=indexed,
        with_numpy=indexed,
        with_torch=indexed,
        own_peers=_looping(looped),
    )


def pack_workload(row, machine):
    shape, lengths, total = _batch(row, machine)

    def indexed(xp, x, lengths):
        ends, cells = xp.cumsum(lengths, 0), _count(xp, total, lengths)
        samples = xp.searchsorted(ends, cells, side="right")
        return x[samples, cells - (ends - lengths)[samples]]

    def looped(x, lengths):
        return np.concatenate([x[k, :count] for k, count in enumerate(lengths.tolist())])

    return Workload(
        inputs=[machine.random(shape, row["dtype"]), lengths],
        ours=lambda x, lengths, out=None: pyops.pack(x, lengths, total, check=False, out=out),
        reference=lambda xp, x, lengths: x[_count(xp, shape[1], lengths) < lengths[:, None]],
        with_numpy=indexed,
        with_torch=indexed,
        bytes_read=lambda x, lengths: total * x[0, 0].nbytes + lengths.nbytes,
        own_peers=_looping(looped),
    )


def mask_workload(row, machine):
    shape, lengths, _ = _batch(row, machine)

    def compared(xp, lengths):
        return _count(xp, shape[1], lengths) < lengths[:, None]

    return Workload(
        inputs=[lengths],
        ours=lambda lengths, out=None: pyops.sequence_mask(lengths, shape[1], out=out),
        reference=compared,
        with_numpy=compared,
        with_torch=compared,
    )


def flip_workload(row, machine):
    shape, lengths, _ = _batch(row, machine)

    def indexed(xp, x, lengths):
        time, ends = _count(xp, shape[1], lengths), lengths[:, None]
        return x[
            _count(xp, shape[0], lengths)[:, None], xp.where(time < ends, ends - 1 - time, time)
        ]

    def looped(x, lengths):
        result = np.empty_like(x)
        for k, count in enumerate(lengths.tolist()):
            result[k, :count], result[k, count:] = x[k, count - 1 :: -1], x[k, count:]
        return result

    return Workload(
        inputs=[machine.random(shape, row["dtype"]), lengths],
        ours=lambda x, lengths, out=None: pyops.flip(x, 1, lengths=lengths, check=False, out=out),
        reference=indexed,
        with_numpy=indexed,
        with_torch=indexed,
        with_onnx=OnnxNode("ReverseSequence", [], {"batch_axis": 0, "time_axis": 1}),
        own_peers=_looping(looped),
    )


def _row(name, op, dtype, shape, cpu_batch, **more):
    listed = {"name": name, "op": op, "size": "awkward", "dtype": dtype, "shape": shape}
    return listed | {"cpu_batch": cpu_batch} | more


_X, _VALUES = random_bits((2, 3), "f4"), random_bits(4, "f4")


def _bad(*values):
    return np.array(values)


CASES = [
    Case(
        function=pyops.pack,
        reference=pack_reference,
        dtypes=MOVED_DTYPES,
        samples=pack_samples,
        errors=[
            (Sample(_X, _bad(1, -1), 4).from_values(), ValueError, "-1 at position 1 is negative"),
            (
                Sample(_X, _bad(4, 1)).from_values(),
                ValueError,
                "4 at position 0 is more than the 3",
            ),
            (Sample(_X, _bad(1, 2**62)).from_values(), ValueError, "position 1 is more than the 3"),
            (Sample(_X, _bad(3, 2), 4).from_values(), ValueError, "position 1 .* 4 cells of total"),
            (Sample(_X, _bad(0, 1), 0).from_values(), ValueError, "position 1 .* 0 cells of total"),
            (
                Sample(_X, _bad(1, 1, 1), 4),
                ValueError,
                r"lengths has shape \(3,\); expected \(2,\)",
            ),
            (Sample(_X, _X[:, 0], 4), TypeError, "lengths has dtype float32"),
            (Sample(_VALUES, _bad(1, 1), 4), ValueError, r"x has shape \(4,\); expected \(B, L"),
            (Sample(_X, _bad(1, 1), -1), ValueError, "total is negative: -1"),
            (Sample(_X, _bad(1, 1), 2, side="left"), ValueError, "side is 'left'; write 'before'"),
        ],
        keeps_order=False,
        calls={"pack": lambda a, **k: pyops.pack(a.x, a.lengths, 3 * a.shape[1], check=False, **k)},
        repeats_in=(),
        workloads={"pack": pack_workload},
        rows=[
            _row("pack-ids", "pack", "int32", [1048576, 200], 131072),
            _row("pack-words", "pack", "uint8", [16777216, 12], 2097152),
        ],
    ),
    Case(
        function=pyops.unpack,
        reference=unpack_reference,
        dtypes=MOVED_DTYPES,
        samples=unpack_samples,
        errors=[
            (
                Sample(_VALUES, _bad(1, -1)).from_values(),
                ValueError,
                "-1 at position 1 is negative",
            ),
            (Sample(_VALUES, _bad(3, 2), 2).from_values(), ValueError, "1 .* the 4 packed values"),
            (Sample(_VALUES, _bad(2**62, 0)).from_values(), ValueError, "0 .* the 4 packed values"),
            (
                Sample(_VALUES, offsets=Operand(_bad(1, 3, 2))).from_values(),
                ValueError,
                "offset 2 at position 2 is less than the one before it, 3",
            ),
            (
                Sample(_VALUES, offsets=Operand(_bad(1, 5)), length=0).from_values(),
                ValueError,
                "offset 5 at position 1 is past the 4 packed values",
            ),
            (Sample(_VALUES), TypeError, "either lengths or offsets"),
            (Sample(_VALUES, [1], offsets=[0, 1]), TypeError, "either lengths or offsets"),
            (
                Sample(_VALUES, offsets=[]),
                ValueError,
                r"offsets has shape \(0,\); expected \(B \+ 1",
            ),
            (Sample(_VALUES, _bad([1]), 2), ValueError, r"lengths has shape \(1, 1\)"),
            (Sample(_VALUES[0, ...], _bad(1), 2), ValueError, r"values has shape \(\)"),
            (Sample(_VALUES, _bad(1), 2, "mean"), ValueError, "mode 'mean' is not supported"),
            (Sample(_VALUES, _bad(1), 2, multiple_of=0), ValueError, "multiple_of"),
            (Sample(_VALUES, _bad(1), 2, "constant", _X), ValueError, "does not broadcast"),
        ],
        keeps_order=False,
        calls={
            "unpack": lambda a, **k: pyops.unpack(
                a.x, a.lengths, 2, "edge", side="before", check=False, **k
            )
        },
        repeats_in=(),
        workloads={"unpack": unpack_workload},
        rows=[
            _row("unpack-words", "unpack", "uint8", [16777216, 12], 2097152),
            _row("unpack-audio-before", "unpack", "int16", [2048, 80001], 384, side="before"),
        ],
    ),
    Case(
        function=pyops.sequence_mask,
        reference=mask_reference,
        dtypes=[*map(np.dtype, ["i8", "i4", "u1", ">i4", "u8"])],
        samples=mask_samples,
        errors=[
            (Sample(_bad(1, -1)).from_values(), ValueError, "-1 at position 1 is negative"),
            (Sample(_VALUES, 2), TypeError, "lengths has dtype float32"),
            (Sample(_bad(1), -2), ValueError, "length is negative: -2"),
        ],
        keeps_order=False,
        differentiable=False,
        repeats_in=(),
        workloads={"sequence_mask": mask_workload},
        rows=[_row("sequence-mask", "sequence_mask", "bool", [1048576, 500], 131072)],
    ),
    Case(
        function=flip_by_lengths,
        reference=flip_reference,
        dtypes=MOVED_DTYPES,
        samples=flip_samples,
        errors=[
            (
                Sample(_X, 1, lengths=Operand(_bad(0, 4))).from_values(),
                ValueError,
                "length 4 at position 1 is more than the 3 cells",
            ),
            (Sample(_X, 1, lengths=[1, 1, 1]), ValueError, r"lengths has shape \(3,\); expected"),
            (Sample(_X, 0, lengths=[1, 1]), ValueError, "axis and batch_axis are both 0"),
            (Sample(_X, None, lengths=[1, 1]), ValueError, "lengths needs one axis"),
            (Sample(_X, 1, lengths=[1, 1], batch_axis=2), np.exceptions.AxisError, "batch_axis"),
        ],
        calls={
            "flip_by_lengths": lambda a, **k: pyops.flip(
                a.x, -1, lengths=a.lengths, batch_axis=-2, check=False, **k
            )
        },
        repeats_in=("rows",),
        workloads={"flip_lengths": flip_workload},
        rows=[
            _row("flip-ids-by-length", "flip_lengths", "int32", [524288, 127], 98304),
            _row("flip-words-by-length", "flip_lengths", "uint8", [16777216, 12], 2097152),
        ],
    ),
]
