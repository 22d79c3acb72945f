"""crop, of one array and of a list, and crop_grad."""

import numpy as np

import pyops
from tests.cases.crop_workloads import crop_grad_workload, crop_workload
from tests.cases.pad import constant_for
from tests.cases.record import COMPLEX_DTYPES, FLOAT_DTYPES, MOVED_DTYPES, Case, Operand, Sample
from tests.support.data import (
    as_bytes,
    assert_close,
    assert_same_values,
    random_bits,
    random_numbers,
    random_summands,
    widened,
)

MODES = "constant", "edge", "reflect", "symmetric", "wrap"


def source_cell(position, extent, mode):
    """In Python's integers, which cannot overflow. -1 stands for the constant."""
    if 0 <= position < extent:
        return position
    if mode in ("constant", "edge"):
        return -1 if mode == "constant" else min(max(position, 0), extent - 1)
    forth = list(range(extent))
    period = forth + {"wrap": [], "reflect": forth[-2:0:-1], "symmetric": forth[::-1]}[mode]
    return period[position % len(period)]


def numbered_windows(shapes, start, shape, mode, axes, samples, flip):
    """For each row of `start`, its source and the flat number of each cell there, or -1."""
    flips = np.broadcast_to(False if flip is None else flip, start.shape)
    lengths = np.broadcast_to(shape, len(axes))
    for row, firsts in enumerate(start.tolist()):
        pick = row % len(shapes) if samples is None else int(samples[row])
        pick = min(max(pick + len(shapes) * (pick < 0), 0), len(shapes) - 1)
        numbers = np.arange(np.prod(shapes[pick], dtype=int)).reshape(shapes[pick])
        for k, (axis, name) in enumerate(zip(axes, np.broadcast_to(mode, len(axes)), strict=True)):
            extent = numbers.shape[axis]
            cells = [source_cell(firsts[k] + i, extent, name) for i in range(lengths[k])]
            pads = [(0, int(each == axis)) for each in range(numbers.ndim)]
            numbers = np.pad(numbers, pads, constant_values=-1)
            numbers = numbers.take(np.array(cells[:: -1 if flips[row, k] else 1], int), axis)
        yield pick, numbers


def _without_batch(axes, rank, has_batch):
    chosen = range(has_batch, rank) if axes is None else np.atleast_1d(axes).astype(int) % rank
    return [axis - has_batch for axis in chosen]


def _along_channels(value, rank, axes):
    """`rank` and `axes` are a source's."""
    free = [axis for axis in range(rank) if axis not in axes]
    is_channel = np.ndim(value) == 1 and len(free) == 1
    return np.reshape(value, (-1,) + (1,) * (rank - 1 - free[0])) if is_channel else value


def reference(
    x,
    start,
    shape,
    mode="constant",
    constant=None,
    *,
    axes=None,
    samples=None,
    flip=None,
    mean=None,
    std=None,
    dtype=None,
    permute=None,
    check=True,
):
    start = np.asarray(start)
    has_batch, own = start.ndim == 2, x[0].dtype if isinstance(x, list) else x.dtype
    sources = [as_bytes(each) for each in x] if isinstance(x, list) else as_bytes(x)
    sources = sources if has_batch else [sources]
    first = x[0].shape if isinstance(x, list) else x.shape[has_batch:]
    axes = _without_batch(axes, len(first) + has_batch, has_batch)
    lengths = np.array(first, int)
    lengths[axes] = shape
    result = np.zeros((len(np.atleast_2d(start)), *lengths), own)
    if not isinstance(constant, np.ndarray):
        constant = np.array([0 if constant is None else constant], own).reshape(())
    as_bytes(result)[...] = _along_channels(as_bytes(constant), len(first), axes)
    shapes = [np.shape(each) for each in sources]
    windows = numbered_windows(shapes, np.atleast_2d(start), shape, mode, axes, samples, flip)
    for k, (pick, numbers) in enumerate(windows):
        cells = np.asarray(sources[pick], as_bytes(result).dtype).ravel()
        as_bytes(result)[k, ...][numbers >= 0] = cells[numbers[numbers >= 0]]
    result = result if has_batch else result[0, ...]
    if mean is not None or std is not None:
        dtype = dtype or ("f4" if own.kind in "biu" else own)
        result = widened(result) - _along_channels(0 if mean is None else mean, len(first), axes)
        result = result / _along_channels(1 if std is None else std, len(first), axes)
    result = result if dtype is None else np.asarray(result).astype(dtype)
    return result if permute is None else result.transpose(permute)


def grad_reference(
    grad,
    start,
    x_shape,
    mode="constant",
    *,
    axes=None,
    samples=None,
    flip=None,
    std=None,
    permute=None,
    check=True,
):
    start = np.asarray(start)
    has_batch = start.ndim == 2
    cells = widened(grad if permute is None else grad.transpose(np.argsort(permute)))
    cells, full = (cells, x_shape) if has_batch else (cells[None], (1, *x_shape))
    axes = _without_batch(axes, len(x_shape), has_batch)
    cells = cells / _along_channels(1 if std is None else std, len(full) - 1, axes)
    dx = np.zeros((full[0], np.prod(full[1:], dtype=int)), cells.dtype)
    shapes, shape = [full[1:]] * full[0], [cells.shape[1 + axis] for axis in axes]
    windows = numbered_windows(shapes, np.atleast_2d(start), shape, mode, axes, samples, flip)
    for own, (pick, numbers) in zip(cells, windows, strict=True):
        np.add.at(dx[pick], numbers[numbers >= 0], np.asarray(own)[numbers >= 0])
    return dx.reshape(x_shape).astype(grad.dtype)


_STARTS = np.array([[1, 2], [-2, 5], [4, -9], [0, 0]])
_WILD = np.array([[2**63 - 1, -(2**63)], [-(2**63), 2**63 - 2], [2**31, 1], [3, -(2**32)]])
_FLIPS = Operand(np.array([[0, 0], [0, 1], [1, 0], [1, 1]], bool))
_PICKS = Operand(np.array([2, -1, 2, 0]))


def geometries():
    """The source's shape, start, the window's extents, the mode, and the other options."""
    images, planes = (4, 6, 7, 3), (4, 2, 6, 7)
    yield images, _STARTS, (4, 5), "reflect", {"axes": (1, 2), "flip": _FLIPS}
    for mode in MODES:
        yield planes, _STARTS.astype("i4"), (3, 19), mode, {"axes": (-2, -1), "flip": [False, True]}
    yield planes, _WILD, 3, ("wrap", "reflect"), {"axes": (2, 3), "flip": True}
    yield planes, _WILD, 3, ("constant", "edge"), {"axes": (3, 2)}
    yield (3, 6, 7), _STARTS.astype("i1"), (6, 2), "edge", {"samples": _PICKS}
    yield (3, 6, 7), _STARTS, 2, "wrap", {"samples": Operand(_WILD[:, 0]), "check": False}
    yield (1, 6, 7, 3), _STARTS, 4, "symmetric", {"axes": (1, 2), "permute": (0, 3, 1, 2)}
    yield (6, 7, 2), np.array([-1, 4], "i2"), (3, 5), "constant", {"axes": (0, 1)}
    yield (2, 9), [[7], [1]], 4, "wrap", {}
    yield (4, 1, 5), _STARTS.astype("u1"), (2, 0), "reflect", {}
    yield (4, 0, 5), _STARTS, 2, "constant", {}
    yield (0, 6, 7), _STARTS[:0], 2, "edge", {}


def samples(dtype):
    for shape, start, window, mode, options in geometries():
        yield Sample(random_bits(shape, dtype), start, window, mode, **options)
    x = random_bits((4, 3, 6, 7), dtype)
    yield Sample(x, _STARTS, 4, "constant", constant_for(dtype), axes=(2, 3))
    yield Sample(x, _STARTS, 3, "constant", random_bits(3, dtype), axes=(2, 3))
    yield Sample(x, _STARTS, 3, "constant", random_bits((4, 1, 1, 3), dtype), axes=(2, 3))


def crop_normalised(x, start, shape, *others, **options):
    return pyops.crop(x, start, shape, *others, **options)


def _values(shape, seed, least=0):
    return Operand(np.random.default_rng(seed).uniform(least, least + 2, shape), True)


def normalised_samples(dtype):
    x, both = random_numbers((4, 6, 7, 3), dtype), {"mean": _values(3, 0), "std": _values(3, 1, 1)}
    wide = "complex128" if dtype.kind == "c" else "float64"
    yield Sample(x, _STARTS, (4, 5), "reflect", axes=(1, 2), flip=_FLIPS, **both)
    yield Sample(x, _STARTS, 3, axes=(1, 2), permute=(0, 3, 1, 2), dtype=wide, **both)
    yield Sample(x.transpose(0, 3, 1, 2).copy(), _STARTS, 3, "constant", 1, axes=(2, 3), **both)
    yield Sample(x[:3], _STARTS, 5, "edge", axes=(1, 2), samples=_PICKS, mean=0.5, std=4)
    yield Sample(x, _STARTS, 2, "wrap", axes=(1, 2), std=_values((4, 1, 1, 1), 2, 1))
    yield Sample(x[0], _STARTS[1], 2, "wrap", axes=(0, 1), mean=[1, 2, 3])
    yield Sample(x, _STARTS, 3, "symmetric", axes=(1, 2), dtype=wide)


def crop_list(x, start, shape, *others, **options):
    return pyops.crop(x, start, shape, *others, **options)


def list_samples(dtype):
    shapes = (6, 7, 3), (2, 9, 3), (5, 1, 3), (4, 4, 3)
    x = [Operand(random_bits(shape, dtype), dtype.kind in "fc") for shape in shapes]
    yield Sample(x, _STARTS, (4, 5), "reflect", axes=(1, 2), flip=_FLIPS)
    yield Sample(x, _STARTS, 3, "constant", random_bits(3, dtype), axes=(1, 2))
    yield Sample(x[:3], _STARTS, 3, "wrap", axes=(1, 2), samples=_PICKS, permute=(0, 3, 1, 2))
    yield Sample(x[:1], _STARTS, 2, "edge", axes=(2, 1))
    yield Sample([x[0], Operand(x[1].values[:0])], _STARTS[:2], 2, axes=(1, 2))


def grad_samples(dtype):
    for shape, start, window, mode, options in geometries():
        windows = Sample(np.zeros(shape), start, window, mode, **options)(reference)
        yield Sample(random_summands(windows.shape, dtype), start, shape, mode, **options)
    halves = Operand(np.array([0.5, 2, 4]), True)
    grad = random_summands((4, 3, 2, 5), dtype)
    yield Sample(grad, _STARTS, (4, 6, 7, 3), "edge", axes=(1, 2), std=halves, permute=(0, 3, 1, 2))
    yield Sample(grad, _STARTS, (1, 3, 6, 7), "wrap", axes=(2, 3), std=2)


_X, _START = random_bits((2, 3, 4), "f4"), np.zeros((2, 1), int)


def _bad(**options):
    return Sample(_X, options.pop("start", _START), 2, **{"axes": 1} | options)


def _row(name, op, dtype, shape, cpu_batch, window, **more):
    listed = {"name": name, "op": op, "size": "awkward", "dtype": dtype, "shape": shape}
    return listed | {"cpu_batch": cpu_batch, "window": window, "reach": 2, "mode": "edge"} | more


_COLOUR = {"axes": [1, 2], "flip": [False, True], "channel_axis": 3, "to": "float32"}

CASES = [
    Case(
        function=pyops.crop,
        reference=reference,
        dtypes=MOVED_DTYPES,
        samples=samples,
        errors=[
            (_bad(start=_START[0, 0, ...]), ValueError, r"start has shape \(\); expected \(B, k\)"),
            (
                _bad(axes=(1, 2)),
                ValueError,
                r"start has shape \(2, 1\); expected a column for each",
            ),
            (_bad(start=_X[:, :1, 0]), TypeError, "start has dtype float32"),
            (_bad(start=np.zeros((3, 1), int)), ValueError, "x has 2 samples for the 3 rows"),
            (_bad(axes=0), ValueError, "holds axis 0, the batch"),
            (
                _bad(samples=Operand(np.array([0, 2]))).from_values(),
                IndexError,
                r"samples\[1\] is 2",
            ),
            (_bad(samples=[0, -3]).from_values(), IndexError, r"samples\[1\] is -3"),
            (_bad(samples=[0]), ValueError, r"samples has shape \(1,\); expected \(2,\)"),
            (_bad(samples=[True, False]), TypeError, "samples has dtype bool"),
            (_bad(flip=[True] * 3), ValueError, r"flip has shape \(3,\)"),
            (_bad(flip=1), TypeError, "flip has dtype int"),
            (_bad(std=[1.0, 2.0, 3.0]), ValueError, r"std has shape \(3,\), which does not broad"),
            (_bad(mean=1j), TypeError, "mean has dtype complex"),
            (_bad(permute=(0, 1)), ValueError, r"permute \(0, 1\) has 2 axes"),
            (_bad(permute=(0, 1, 1)), ValueError, "permute has a repeated axis"),
            (_bad(dtype="int32"), TypeError, "that would drop fractions"),
            (_bad(mode="mirror"), ValueError, "write 'reflect'"),
            (_bad(mode="edge", constant=1), ValueError, "does not use it"),
            (Sample(_X, _START, -1, axes=1), ValueError, "shape has a negative extent"),
            (Sample(_X[:, :0], _START, 1, "edge", axes=1), ValueError, "axis 1 of x is empty"),
        ],
        calls={"crop": lambda a, **k: pyops.crop(a.x, a.starts, 7, "reflect", axes=-1, **k)},
        repeats_in=("rows",),
        workloads={"crop": crop_workload},
        rows=[
            _row("crop-grey", "crop", "uint8", [8192, 130, 131, 1], 1024, [111, 111], **_COLOUR),
            _row("crop-rgba", "crop", "uint8", [1024, 200, 200, 4], 160, [161, 161], **_COLOUR),
            _row("crop-bands", "crop", "int16", [256, 150, 150, 13], 48, [128, 128], **_COLOUR),
            _row("crop-bytes", "crop", "uint8", [2048, 256, 256, 3], 512, [224, 224], axes=[1, 2]),
        ],
    ),
    Case(
        function=crop_normalised,
        reference=reference,
        dtypes=[*FLOAT_DTYPES, *map(np.dtype, ["u1", "i2", "?", "c8"])],
        samples=normalised_samples,
        compare=assert_close,
    ),
    Case(
        function=crop_list,
        reference=reference,
        dtypes=MOVED_DTYPES,
        samples=list_samples,
        errors=[
            (
                Sample([Operand(_X[0]), Operand(_X[1, :, :3])], _START, 2, axes=1),
                ValueError,
                r"x\[1\] has length 3 on axis 2, which is not cropped",
            ),
            (Sample([Operand(_X[0]), Operand(_X)], _START, 2, axes=1), ValueError, "has rank 3"),
        ],
        keeps_order=False,
    ),
    Case(
        function=pyops.crop_grad,
        reference=grad_reference,
        dtypes=FLOAT_DTYPES + COMPLEX_DTYPES,
        samples=grad_samples,
        errors=[
            (Sample(_X, _START, (2, 3), axes=1), ValueError, "another rank than grad"),
            (Sample(_X, _START, (2, 9, 5), axes=1), ValueError, r"grad has shape \(2, 3, 4\), but"),
            (Sample(_X.view("i4"), _START, (2, 9, 4), axes=1), TypeError, "grad has dtype int32"),
            (
                Sample(_X, _START, (5, 9, 4), axes=1, samples=[0, 5]).from_values(),
                IndexError,
                r"samples\[1\] is 5",
            ),
        ],
        compare=assert_same_values,
        calls={
            "crop_grad": lambda a, **k: pyops.crop_grad(
                a.x, a.starts, (*a.shape[:-1], 9), "wrap", axes=-1, **k
            )
        },
        repeats_in=("rows",),
        workloads={"crop_grad": crop_grad_workload},
    ),
]
