"""resize, of one array and of a list, and resize_grad."""

import math
from fractions import Fraction

import numpy as np

import pyops
from tests.cases.crop import _along_channels, _without_batch
from tests.cases.pad import constant_for
from tests.cases.record import COMPLEX_DTYPES, FLOAT_DTYPES, MOVED_DTYPES, Case, Operand, Sample
from tests.cases.resize_workloads import (
    resize_grad_workload,
    resize_workload,
    resized_crop_workload,
)
from tests.support.data import as_bytes, assert_close, random_bits, random_numbers, widened

METHODS = "nearest", "linear", "cubic", "opencv-cubic", "lanczos", "area"


def keys(x, a):
    inner = (a + 2) * x**3 - (a + 3) * x**2 + 1
    return np.where(x <= 1, inner, np.where(x < 2, a * (x**3 - 5 * x**2 + 8 * x - 4), 0))


FILTERS = {
    "linear": lambda x: np.maximum(1 - x, 0),
    "cubic": lambda x: keys(x, -0.5),
    "opencv-cubic": lambda x: keys(x, -0.75),
    "lanczos": lambda x: np.sinc(x) * np.sinc(x / 3) * (x < 3),
}


def matrix(n, m, method, antialias=True, start=0, extent=None, crop_first=False, flip=False):
    """The (m, n) weights of one axis, and which of the m cells are outside."""
    n, m = int(n), int(m)
    extent, weights = n if extent is None else extent, np.zeros((m, n))
    if not (math.isfinite(start) and 0 < extent < math.inf and n and m):
        return weights, np.ones(m, bool)
    first, stride = Fraction(start) + Fraction(extent) / (2 * m), Fraction(extent) / m
    unit = first.denominator * stride.denominator
    exact = int(first * unit) + int(stride * unit) * np.arange(m).astype(object)  # centres * unit
    low, high, step = 0, n, extent / m
    if crop_first:
        low, high = max(math.floor(start), 0), min(math.ceil(start + extent), n)
    outside = (exact < 0) | (exact > n * unit)
    rows = np.flatnonzero(~outside)[:, None]
    centre, width = (exact[rows] / unit).astype(float), max(step, 1) if antialias else 1
    reach = math.ceil(3 * max(step, 1)) + 1
    cells = np.floor(centre).astype(int) + np.arange(-reach, reach + 1)
    if method == "nearest":
        own = cells == np.minimum((exact[rows] // unit).astype(int), high - 1)
    elif method == "area":
        own = np.minimum(cells + 1, centre + step / 2) - np.maximum(cells, centre - step / 2)
        own = np.maximum(own, 0)
    else:
        own = FILTERS[method](abs(cells + 0.5 - centre) / width)
    own = own * ((method == "opencv-cubic") | ((low <= cells) & (cells < high)))
    np.add.at(weights, (rows, cells.clip(low, high - 1)), own / own.sum(1, keepdims=True))
    return weights[:: -1 if flip else 1], outside[:: -1 if flip else 1]


def windows_of(
    shapes, lengths, axes, method, antialias, start, extent, crop_first, samples, flip, count
):
    """For each window, its source, and a matrix and the cells outside for each axis."""
    rows = count, len(axes)
    starts = np.broadcast_to(0 if start is None else start, rows).tolist()
    extents, flips = np.broadcast_to(extent, rows).tolist(), np.broadcast_to(flip, rows)
    for row in range(count):
        pick = row % len(shapes) if samples is None else int(samples[row])
        pick = min(max(pick + len(shapes) * (pick < 0), 0), len(shapes) - 1)
        yield (
            pick,
            [
                matrix(
                    shapes[pick][axis],
                    lengths[k],
                    method,
                    antialias,
                    starts[row][k],
                    extents[row][k],
                    crop_first,
                    flips[row, k],
                )
                for k, axis in enumerate(axes)
            ],
        )


def multiplied(weights, cells, axis):
    return np.moveaxis(np.tensordot(weights, cells, (1, axis)), 0, axis)


def reference(
    x,
    shape,
    method="linear",
    constant=None,
    *,
    axes=None,
    antialias=True,
    start=None,
    extent=None,
    crop_first=False,
    samples=None,
    flip=None,
    mean=None,
    std=None,
    dtype=None,
    permute=None,
    check=True,
):
    counts = [len(each) for each in (start, extent, flip) if np.ndim(each) == 2 and len(each) != 1]
    has_batch = (
        isinstance(x, list) or samples is not None or 2 in map(np.ndim, (start, extent, flip))
    )
    sources, own = x if has_batch else [x], x[0].dtype if isinstance(x, list) else x.dtype
    first = x[0].shape if isinstance(x, list) else x.shape[has_batch:]
    axes = _without_batch(axes, len(first) + has_batch, has_batch)
    lengths, count = (
        np.array(first),
        len(samples) if samples is not None else [*counts, len(sources)][0],
    )
    lengths[axes] = shape
    normalises = mean is not None or std is not None
    dtype = np.dtype(dtype or ("f4" if normalises and own.kind in "biu" else own))
    moves = method == "nearest" and dtype == own and not normalises
    result = np.zeros((count, *lengths), own if moves else widened(np.zeros(0, own)).dtype)
    if not isinstance(constant, np.ndarray):
        constant = np.array([0 if constant is None else constant], result.dtype).reshape(())
    view = as_bytes if moves else np.asarray
    view(result)[...] = _along_channels(view(constant), len(first), axes)
    options = method, antialias, start, extent, crop_first, samples, flip, count
    for k, (pick, each) in enumerate(
        windows_of([s.shape for s in sources], lengths[axes], axes, *options)
    ):
        cells, is_inside = as_bytes(sources[pick]) if moves else widened(sources[pick]), True
        if cells.size == 0:
            continue
        for axis, (weights, outside) in zip(axes, each, strict=True):
            cells = (
                cells.take(weights.argmax(1), axis) if moves else multiplied(weights, cells, axis)
            )
            is_inside = is_inside & ~outside.reshape((-1,) + (1,) * (len(first) - 1 - axis))
        if own.kind in "biu" and not moves:
            cells = cells.clip(
                *((0, 1) if own.kind == "b" else (np.iinfo(own).min, np.iinfo(own).max))
            )
        np.copyto(view(result)[k], cells, where=is_inside)
    result = result if has_batch else result[0]
    if normalises:
        result = result - _along_channels(0 if mean is None else mean, len(first), axes)
        result = result / _along_channels(1 if std is None else std, len(first), axes)
    if not moves:
        result = (np.rint(result) if dtype.kind in "biu" else result).astype(dtype)
    return result if permute is None else result.transpose(permute)


def grad_reference(
    grad,
    x_shape,
    method="linear",
    *,
    axes=None,
    antialias=True,
    start=None,
    extent=None,
    crop_first=False,
    samples=None,
    flip=None,
    std=None,
    permute=None,
    check=True,
):
    has_batch = samples is not None or 2 in map(np.ndim, (start, extent, flip))
    cells = widened(grad if permute is None else grad.transpose(np.argsort(permute)))
    cells, full = (cells, x_shape) if has_batch else (cells[None], (1, *x_shape))
    axes = _without_batch(axes, len(x_shape), has_batch)
    cells = cells / _along_channels(1 if std is None else std, len(full) - 1, axes)
    dx, lengths = np.zeros(full, cells.dtype), [cells.shape[1 + axis] for axis in axes]
    options = method, antialias, start, extent, crop_first, samples, flip, len(cells)
    for own, (pick, each) in zip(
        cells, windows_of([full[1:]] * full[0], lengths, axes, *options), strict=True
    ):
        for axis, (weights, _) in zip(axes, each, strict=True):
            own = multiplied(weights.T, own, axis)
        dx[pick] += own
    return dx.reshape(x_shape).astype(grad.dtype)


def assert_near(actual, expected):
    """A sum of many terms rounds many times, and an integer at a tie may go either way."""
    if expected.dtype.kind not in "biu":
        is_subnormal = expected.dtype == "f2" and abs(expected).max(initial=0) < 1e-4
        roundings = {2: 64 if is_subnormal else 2, 4: 64}.get(expected.real.itemsize, 4096)
        return assert_close(actual, expected, roundings)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_allclose(widened(actual), widened(expected), rtol=1e-12, atol=1)
    assert expected.size < 50 or expected.itemsize > 4 or (actual != expected).mean() < 0.3


_STARTS = Operand(np.array([[1, 2.25], [-2.5, 0.5], [3.125, -1], [0, 0]]))
_EXTENTS = Operand(np.array([[4, 3.5], [11, 6.25], [1.5, 12], [6, 7]], "f4"))
_BAD = Operand(np.array([[np.nan, 1], [np.inf, 2], [0, 3], [-1, -np.inf]]))
_FLIPS = Operand(np.array([[0, 0], [0, 1], [1, 0], [1, 1]], bool))
_PICKS = Operand(np.array([2, -1, 2, 0]))
_BOXES = {"start": _STARTS, "extent": _EXTENTS}


def geometries(methods):
    """The source's shape, the result's extents, the method, and the other options."""
    images, planes, first = (4, 6, 7, 3), (4, 2, 6, 7), methods[0]
    yield images, (4, 5), first, {"axes": (1, 2), "flip": _FLIPS, **_BOXES}
    for method in methods:
        yield planes, (3, 19), method, {"axes": (-2, -1)}
        yield planes, (8, 3), method, {"axes": (3, 2), "crop_first": True, **_BOXES}
    yield planes, (4, 2, 13, 3), methods[-1], {"antialias": False}
    yield (3, 6, 7), (6, 2), first, {"samples": _PICKS, "start": Operand(np.array([1, -1], "i1"))}
    yield (1, 6, 7, 3), 4, first, {"axes": (1, 2), "permute": (0, 3, 1, 2), **_BOXES}
    yield (6, 7, 2), (3, 5), first, {"axes": (0, 1), "start": 0.5, "extent": 5, "flip": True}
    yield (3, 4, 5), (5, 3, 9), first, {}
    yield (2, 9), 4, first, {"extent": [[7], [1.5]]}
    yield (4, 6, 7), (2, 3), first, {"extent": _BAD, "check": False}
    yield (4, 1, 5), (2, 0), first, {"start": _STARTS}
    yield (4, 0, 5), (2, 2), first, _BOXES
    yield (0, 6, 7), 2, first, {"axes": (1, 2)}


def _values(shape, seed, least=0):
    return Operand(np.random.default_rng(seed).uniform(least, least + 2, shape), True)


def samples(dtype):
    for shape, lengths, method, options in geometries(METHODS[1:]):
        yield Sample(random_numbers(shape, dtype), lengths, method, **options)
    x, both = random_numbers((4, 6, 7, 3), dtype), {"mean": _values(3, 0), "std": _values(3, 1, 1)}
    wide = "complex128" if dtype.kind == "c" else "float64"
    yield Sample(x, 5, "linear", random_numbers(3, dtype), axes=(1, 2), **_BOXES)
    yield Sample(x, 3, "cubic", 1, axes=(1, 2), permute=(0, 3, 1, 2), **_BOXES, **both)
    yield Sample(x[:3], 5, "nearest", axes=(1, 2), samples=_PICKS, mean=0.5, std=4)
    yield Sample(x, 2, axes=(1, 2), std=_values((4, 2, 1, 1), 2, 1), dtype=wide)
    yield Sample(x, 9, "nearest", axes=(1, 2), dtype=wide)


def resize_nearest(x, shape, *others, **options):
    return pyops.resize(x, shape, *others, **options)


def nearest_samples(dtype):
    for shape, lengths, method, options in geometries(METHODS[:1]):
        yield Sample(random_bits(shape, dtype), lengths, method, **options)
    x = random_bits((4, 3, 6, 7), dtype)
    for constant in constant_for(dtype), random_bits(3, dtype), random_bits((4, 1, 1, 5), dtype):
        yield Sample(x, 5, "nearest", constant, axes=(2, 3), **_BOXES)


def resize_list(x, shape, *others, **options):
    return pyops.resize(x, shape, *others, **options)


def list_samples(dtype):
    shapes = (6, 7, 3), (2, 9, 3), (5, 1, 3), (4, 4, 3)
    x = [Operand(random_numbers(shape, dtype), dtype.kind in "fc") for shape in shapes]
    yield Sample(x, (4, 5), axes=(1, 2), flip=_FLIPS)
    yield Sample(x, 3, "cubic", random_numbers(3, dtype), axes=(1, 2), **_BOXES)
    yield Sample(x[:3], 3, "nearest", axes=(1, 2), samples=_PICKS, permute=(0, 3, 1, 2))
    yield Sample(x[:1], 2, "area", axes=(2, 1), std=2, **_BOXES)


def grad_samples(dtype):
    for shape, lengths, method, options in geometries(METHODS[1:] + METHODS[:1]):
        result = Sample(np.zeros(shape), lengths, method, **options)(reference)
        yield Sample(random_numbers(result.shape, dtype), shape, method, **options)
    grad = random_numbers((4, 3, 2, 5), dtype)
    yield Sample(grad, (4, 6, 7, 3), axes=(1, 2), std=_values(3, 1, 1), permute=(0, 3, 1, 2))
    yield Sample(grad, (1, 3, 6, 7), "cubic", axes=(2, 3), std=_values((2, 5), 1, 1), **_BOXES)


_X = random_numbers((2, 3, 4), "f4")


def _bad(**options):
    return Sample(_X, options.pop("shape", 2), **{"axes": 1} | options)


def _rows_of(a):
    return {"axes": -1, "start": a.starts, "extent": 5.5, "check": False}


CASES = [
    Case(
        function=pyops.resize,
        reference=reference,
        dtypes=[*FLOAT_DTYPES, *map(np.dtype, ["u1", "i1", "i2", "u2", "i4", "?", "c8"])],
        samples=samples,
        errors=[
            (_bad(method="box"), ValueError, "method is 'box'; expected one of nearest, linear"),
            (_bad(method="nearest-exact"), ValueError, "write 'nearest'"),
            (_bad(axes=None), ValueError, r"shape is 2, but the axes \(0, 1, 2\) are resized"),
            (_bad(shape=(2, 2)), ValueError, r"shape \(2, 2\) has 2 values for 1 axes"),
            (_bad(shape=-1), ValueError, "shape has a negative extent"),
            (_bad(shape=2.5), TypeError, "shape must be of integral type"),
            (_bad(axes=()), ValueError, "there is no axis to resize"),
            (_bad(start=[1.0, 2.0]), ValueError, r"start has shape \(2,\); expected \(1,\)"),
            (_bad(extent=[[1.0]] * 3), ValueError, "x has 2 samples for the 3 rows"),
            (_bad(extent=1j), TypeError, "extent has dtype complex"),
            (_bad(axes=0, flip=[[True]]), ValueError, "holds axis 0, the batch"),
            (
                _bad(extent=Operand(np.array([[1], [0]]))).from_values(),
                ValueError,
                r"extent\[1, 0\] is 0",
            ),
            (
                _bad(extent=-1.5).from_values(),
                ValueError,
                "extent is -1.5; expected a finite number above",
            ),
            (
                _bad(start=Operand(np.array([np.nan]))).from_values(),
                ValueError,
                r"start\[0\] is nan",
            ),
            (_bad(samples=[0, -3]).from_values(), IndexError, r"samples\[1\] is -3"),
            (_bad(dtype="int32"), TypeError, "that would drop fractions"),
            (_bad(dtype="complex64"), TypeError, "which resize does not cast to complex64"),
            (Sample(_X.astype("S2"), 2, axes=1), TypeError, r"x has dtype \|S2"),
            (Sample(_X[:, :0], 2, axes=1), ValueError, "axis 1 of x is empty"),
        ],
        compare=assert_near,
        calls={
            "resize": lambda a, **k: pyops.resize(a.x, 2 * a.shape[-1], axes=-1, **k),
            "resize windows": lambda a, **k: pyops.resize(a.x, 11, **_rows_of(a), **k),
        },
        repeats_in=("rows",),
        workloads={"resize": resize_workload, "resized_crop": resized_crop_workload},
    ),
    Case(
        function=resize_nearest,
        reference=reference,
        dtypes=MOVED_DTYPES,
        samples=nearest_samples,
        calls={"resize nearest": lambda a, **k: pyops.resize(a.x, 7, "nearest", axes=-1, **k)},
        repeats_in=("rows",),
    ),
    Case(
        function=resize_list,
        reference=reference,
        dtypes=[*map(np.dtype, ["f4", "f8", "u1"])],
        samples=list_samples,
        errors=[
            (
                Sample([Operand(_X[0]), Operand(_X[1, :, :3])], 2, axes=1),
                ValueError,
                r"x\[1\] has length 3 on axis 2, which is not resized",
            ),
            (
                Sample([Operand(_X[0]), Operand(_X[0, :0])], 2, axes=1),
                ValueError,
                r"axis 1 of x\[1\] is empty",
            ),
        ],
        compare=assert_near,
        keeps_order=False,
    ),
    Case(
        function=pyops.resize_grad,
        reference=grad_reference,
        dtypes=FLOAT_DTYPES + COMPLEX_DTYPES,
        samples=grad_samples,
        errors=[
            (Sample(_X, (2, 3), axes=1), ValueError, "another rank than grad"),
            (Sample(_X, (2, 9, 5), axes=1), ValueError, r"grad has shape \(2, 3, 4\), but"),
            (Sample(_X.view("i4"), (2, 9, 4), axes=1), TypeError, "grad has dtype int32"),
            (Sample(_X, (2, 9, 4), axes=1, extent=0).from_values(), ValueError, "extent is 0"),
        ],
        compare=assert_near,
        calls={
            "resize_grad": lambda a, **k: pyops.resize_grad(
                a.x, (*a.shape[:-1], 9), "nearest", axes=-1, **k
            )
        },
        repeats_in=("rows",),
        workloads={"resize_grad": resize_grad_workload},
    ),
]
