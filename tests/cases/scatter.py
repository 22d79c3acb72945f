"""scatter, segment_reduce and stitch."""

import numpy as np

import pyops
from tests.cases.crop import reference as crop_reference
from tests.cases.record import (
    COMPLEX_DTYPES,
    FLOAT_DTYPES,
    INTEGER_DTYPES,
    MOVED_DTYPES,
    Case,
    Operand,
    Sample,
)
from tests.cases.scatter_workloads import scatter_workload, segment_workload, stitch_workload
from tests.support.data import (
    as_bytes,
    assert_close,
    random_bits,
    random_numbers,
    random_summands,
    widened,
)


def reduced(terms, places, start, reduce, keeps, weights=1):
    """Each term goes to the flat cell that `places` has for it, or with -1 to none."""
    kept = places >= 0
    cells, dtype, result = places[kept], start.dtype, start.copy(order="C")
    if reduce == "last":
        as_bytes(result).reshape(-1)[cells] = np.broadcast_to(as_bytes(terms), kept.shape)[kept]
        return result
    wide = (lambda x: x) if dtype.kind in "biu" else widened
    own, flat = np.broadcast_to(wide(terms), kept.shape)[kept], wide(result).reshape(-1)
    if reduce in ("max", "min"):
        if not keeps:
            flat[cells] = own
        (np.maximum if reduce == "max" else np.minimum).at(flat, cells, own)
        return flat.reshape(start.shape).astype(dtype)
    weights, sums, totals = (
        np.broadcast_to(weights, kept.shape)[kept],
        np.zeros_like(flat),
        np.zeros(flat.shape),
    )
    np.add.at(sums, cells, own if dtype.kind in "biu" else own * weights)
    np.add.at(totals, cells, weights)
    found = (
        flat + sums
        if reduce == "sum"
        else np.where(totals != 0, sums / np.where(totals != 0, totals, 1), flat)
    )
    return found.reshape(start.shape).astype(dtype)


def started(into, shape, terms, reduce):
    if isinstance(into, np.ndarray):
        return into, True
    return np.zeros(
        shape, terms.dtype if reduce == "last" else terms.dtype.newbyteorder("=")
    ), False


def reference(values, index, into, axis, reduce="sum", *, mode="raise", ignore_index=None):
    index, axis = np.asarray(index), axis % values.ndim
    if index.ndim == 1:
        index = index.reshape([-1 if k == axis else 1 for k in range(values.ndim)])
    shape = [*np.broadcast_shapes(values.shape, index.shape)]
    index, shape[axis] = np.broadcast_to(index, shape), into
    start, keeps = started(into, shape, values, reduce)
    count, slots = start.shape[axis], index.astype(np.int64)
    is_kept = (index != ignore_index) & (
        mode in ("clip", "wrap") or (-count <= slots) & (slots < count)
    )
    numbers = np.pad(
        np.arange(start.size).reshape(start.shape), [(0, int(k == axis)) for k in range(start.ndim)]
    )
    slots = slots.clip(0, count - 1) if mode == "clip" else slots % max(count, 1)
    return reduced(
        values,
        np.where(is_kept, np.take_along_axis(numbers, slots, axis), -1),
        start,
        reduce,
        keeps,
    )


def reductions_for(dtype):
    kind = "f" if dtype.name == "bfloat16" else dtype.kind
    return ["sum", *["max", "min"] * (kind != "c"), *["mean"] * (kind in "fc")]


def terms(shape, dtype, seed=0):
    """They are all different, so that an extreme has a gradient."""
    return (
        random_numbers(shape, dtype, seed) if dtype.kind in "biu" else distinct(shape, dtype, seed)
    )


def distinct(shape, dtype, seed):
    steps = np.random.default_rng(seed).permutation(np.prod(shape, dtype=int)).reshape(shape)
    return ((steps - 20 + seed / 4) / 8 * (1 + 2j if dtype.kind == "c" else 1)).astype(dtype)


_ROWS = np.array([2, 0, -1, 2, 2])
_CELLS = np.random.default_rng(0).integers(-4, 4, (2, 5, 3))


def scatter_samples(dtype, reductions=None, make=terms):
    values = make((2, 5, 3), dtype)
    for reduce in reductions or reductions_for(dtype):
        yield Sample(values, _ROWS, 4, 1, reduce)
        yield Sample(values, _CELLS.astype("i2"), make((2, 4, 3), dtype, 1), -2, reduce)
    yield Sample(values, _CELLS[:1], 2, 2, reduce, mode="fill")
    yield Sample(values[:1], _CELLS, 3, 0, reduce, mode="wrap", ignore_index=-2)
    yield Sample(values[0, :, 0], [9, 1, 1, -7, 0], make(40, dtype, 1), 0, reduce, mode="clip")
    yield Sample(values[:, :0], _ROWS[:0], 2, 1, reduce)
    yield Sample(values[:, :0], _ROWS[:0], values, 1, reduce)
    yield Sample(values, _ROWS, 0, 1, reduce, mode="fill")


def scatter_last(values, index, into, *others, **options):
    return pyops.scatter(values, index, into, *others, **options)


def segment_reference(values, lengths=None, reduce="sum", *, offsets=None, check=True):
    offsets = (
        np.cumsum([0, *np.clip(lengths, 0, len(values))])
        if offsets is None
        else np.asarray(offsets)
    )
    cells, count = np.arange(len(values)), len(offsets) - 1
    index = np.where(cells < offsets[0], count, np.searchsorted(offsets, cells, "right") - 1)
    return reference(values, index, count, 0, reduce, mode="fill")


def segment_samples(dtype):
    values = terms((7, 2, 3), dtype)
    for reduce in reductions_for(dtype):
        yield Sample(values, np.array([3, 0, 1, 2]), reduce)
        yield Sample(values[:, 0, 0], None, reduce, offsets=Operand(np.array([1, 1, 5, 7], "i4")))
    yield Sample(values, np.array([-2, 4, 2**62], "i8"), check=False)
    yield Sample(values[:0], [0, 0])
    yield Sample(values, np.zeros(0, "u1"))


def stitch_reference(
    tiles, start, into, reduce="mean", *, axes=None, samples=None, weight=None, check=True
):
    first, keeps = started(into, into, tiles, reduce)
    chosen = range(np.ndim(start) - 1, tiles.ndim) if axes is None else np.atleast_1d(axes)
    numbers = np.arange(first.size).reshape(first.shape)
    places = crop_reference(
        numbers, start, np.take(tiles.shape, chosen), constant=-1, axes=axes, samples=samples
    )
    return reduced(tiles, places, first, reduce, keeps, 1 if weight is None else weight)


_STARTS = np.array([[1, 2], [-2, 4], [3, -1], [0, 0]])
_WILD = np.array([[2**63 - 1, -(2**63)], [-(2**63), 2**63 - 2], [1, 1], [3, -(2**32)]])
_PICKS = Operand(np.array([2, -1, 2, 0]))


def stitch_samples(dtype, reductions=None, make=terms):
    tiles = make((4, 3, 4, 2), dtype)
    for reduce in reductions or [each for each in reductions_for(dtype) if each in ("sum", "mean")]:
        yield Sample(tiles, _STARTS, (1, 6, 7, 2), reduce, axes=(1, 2))
        yield Sample(
            tiles,
            _STARTS.astype("i1"),
            make((3, 3, 6, 7), dtype, 1),
            reduce,
            axes=(3, 2),
            samples=_PICKS,
        )
        if dtype.kind not in "biu" and reduce != "last":
            weight = Operand(np.array([[0.5], [2], [1], [0.25]]), True)
            yield Sample(
                tiles, _STARTS, make((1, 6, 7, 2), dtype, 1), reduce, axes=(1, 2), weight=weight
            )
    yield Sample(tiles, _WILD, (4, 3, 5, 5), reduce, axes=(2, 3))
    yield Sample(tiles[0], np.array([2, -1]), make((9, 40, 2), dtype, 1), reduce, axes=(0, 1))
    yield Sample(tiles[:, 0, :, 0], [[0], [2], [3], [9]], (1, 12), reduce)
    yield Sample(tiles[:0], _STARTS[:0], (1, 3, 2, 2), reduce, axes=(2, 3))
    yield Sample(tiles, _STARTS, (1, 3, 0, 2), reduce, axes=(2, 3))


def stitch_last(tiles, start, into, *others, **options):
    return pyops.stitch(tiles, start, into, *others, **options)


_X, _START = random_summands((2, 3, 4), "f4"), np.zeros((2, 1), int)
_NUMBERS = [*FLOAT_DTYPES, *COMPLEX_DTYPES, *INTEGER_DTYPES]

CASES = [
    Case(
        function=pyops.scatter,
        reference=reference,
        dtypes=[*_NUMBERS, np.dtype(bool)],
        samples=scatter_samples,
        errors=[
            (
                Sample(_X, np.array([0, 1, 2]), 2, 1).from_values(),
                IndexError,
                r"index 2 at position \(0, 2, 0\)",
            ),
            (Sample(_X, [0, 1], 2, 1), ValueError, "shapes do not broadcast"),
            (Sample(_X, _START, 2, 1), ValueError, "expected 3 axes for both, or one for index"),
            (Sample(_X, [0, 1], _X[:, :1], 0), ValueError, "does not fit into's"),
            (Sample(_X, [0.0, 1.0], 2, 0), TypeError, "index has dtype float"),
            (Sample(_X, [0, 1], -2, 0), ValueError, "into is negative"),
            (Sample(_X, [0, 1], 2, 0, "amax"), ValueError, "write 'max'"),
            (Sample(_X.view("i4"), [0, 1], 2, 0, "mean"), TypeError, "values has dtype int32"),
            (Sample(_X, [0, 1], _X.view("i4"), 0), TypeError, "would drop fractions"),
        ],
        compare=assert_close,
        calls={
            "scatter": lambda a, **k: pyops.scatter(
                a.x, a.index, a.shape[-1], -1, "max", mode="fill", **k
            )
        },
        repeats_in=(),
        workloads={"scatter": scatter_workload},
    ),
    Case(
        function=scatter_last,
        reference=reference,
        dtypes=MOVED_DTYPES,
        samples=lambda dtype: scatter_samples(dtype, ["last"], random_bits),
        calls={
            "scatter into": lambda a, **k: pyops.scatter(
                a.x, a.index, a.y, -1, "last", mode="fill", **k
            )
        },
        repeats_in=(),
    ),
    Case(
        function=pyops.segment_reduce,
        reference=segment_reference,
        dtypes=_NUMBERS,
        samples=segment_samples,
        errors=[
            (Sample(_X), TypeError, "either lengths or offsets"),
            (Sample(_X, [1, 1], "last"), ValueError, "reduce is 'last'"),
            (Sample(_X, _START), ValueError, r"lengths has shape \(2, 1\)"),
            (Sample(_X, np.array([1, 2])).from_values(), ValueError, "past the 2 packed values"),
        ],
        compare=assert_close,
        keeps_order=False,
        calls={
            "segment_reduce": lambda a, **k: pyops.segment_reduce(a.x, a.lengths, check=False, **k)
        },
        repeats_in=(),
        workloads={"segment_reduce": segment_workload},
    ),
    Case(
        function=pyops.stitch,
        reference=stitch_reference,
        dtypes=_NUMBERS,
        samples=stitch_samples,
        errors=[
            (Sample(_X, _START, (9, 4), axes=1), ValueError, "whose axis 0 is the batch"),
            (
                Sample(_X, _START, (3, 9, 4), axes=1),
                ValueError,
                "into has 3 samples for the 2 rows",
            ),
            (Sample(_X, _START, (1, 9, 4), "max", axes=1), ValueError, "reduce is 'max'"),
            (Sample(_X.view("i4"), _START, (1, 9, 4), axes=1), TypeError, "tiles has dtype int32"),
            (
                Sample(_X, _START, (1, 9, 4), axes=1, weight=[1.0, 2.0]),
                ValueError,
                r"weight has shape \(2,\)",
            ),
            (
                Sample(_X, _START, (1, 9, 4), "last", axes=1, weight=[1.0]),
                ValueError,
                "does not use it",
            ),
            (
                Sample(_X, _START, (1, 9, 4), axes=1, samples=[0, 1]).from_values(),
                IndexError,
                r"samples\[1\] is 1",
            ),
        ],
        compare=assert_close,
        calls={
            "stitch": lambda a, **k: pyops.stitch(
                a.x, a.starts, (*a.shape[:-1], 9), "sum", axes=-1, **k
            )
        },
        repeats_in=("rows",),
        workloads={"stitch": stitch_workload},
    ),
    Case(
        function=stitch_last,
        reference=stitch_reference,
        dtypes=MOVED_DTYPES,
        samples=lambda dtype: stitch_samples(dtype, ["last"], random_bits),
    ),
]
