"""pad_to and pad_batch."""

import numpy as np

import pyops
from tests.cases import pad
from tests.cases.record import MOVED_DTYPES, Case, Sample
from tests.support.data import as_bytes, random_bits


def _each(value, count):
    return list(value) if isinstance(value, list | tuple) else [value] * count


def reference(x, shape, mode="constant", constant=None, *, axes=None, side="after"):
    axes = list(range(x.ndim) if axes is None else np.atleast_1d(axes))
    widths = []
    for axis, target, name in zip(
        axes, _each(shape, len(axes)), _each(side, len(axes)), strict=True
    ):
        added = 0 if target is None else target - x.shape[axis]
        before = {"after": 0, "before": added, "center": int(added / 2)}[name]
        widths.append((before, added - before))
    return pad.reference(x, widths, mode, constant, axes=axes)


def samples(dtype):
    x = random_bits((3, 4, 19), dtype)
    for side in "after", "before", "center", ["center", "after", "before"]:
        yield Sample(x, (6, 4, 12), side=side)
        yield Sample(x, (None, 1, 42), "reflect", side=side)
    yield Sample(x, 8, "constant", pad.constant_for(dtype), axes=(0, -1))
    yield Sample(x, (5, 5), "constant", random_bits(19, dtype), axes=(0, 1))
    yield Sample(x, None)
    yield Sample(x, 0, axes=1)


def batch_reference(*arrays, shape=None, constant=None, axes=None, multiple_of=1, **options):
    axes = list(range(arrays[0].ndim) if axes is None else np.atleast_1d(axes))
    lengths = []
    for axis, n, step in zip(
        axes, _each(shape, len(axes)), _each(multiple_of, len(axes)), strict=True
    ):
        n = max(x.shape[axis] for x in arrays) if n is None else n
        lengths.append(-(-n // step) * step)
    constants = constant if np.ndim(constant) > arrays[0].ndim else [constant] * len(arrays)
    padded = [
        as_bytes(reference(x, lengths, constant=value, axes=axes, **options))
        for x, value in zip(arrays, constants, strict=True)
    ]
    return np.stack(padded).view(arrays[0].dtype)


def pad_batch(*arrays, **options):
    """The generic tests put positional arrays on the device."""
    return pyops.pad_batch(arrays, **options)


def batch_samples(dtype):
    def arrays(*shapes):
        return [random_bits(shape, dtype, seed) for seed, shape in enumerate(shapes)]

    images = arrays((3, 4, 5), (7, 2, 5), (1, 9, 5))
    value = pad.constant_for(dtype)
    for mode in pad.MODES:
        yield Sample(*images, mode=mode, side="center")
        yield Sample(*arrays(1, 40, 7, 2), mode=mode, side="before", multiple_of=16)
    yield Sample(*images, shape=(4, None), constant=value, axes=(0, 1), multiple_of=(1, 4))
    yield Sample(
        *images, mode=["wrap", "constant", "edge"], shape=6, side=["after", "before", "center"]
    )
    yield Sample(*images, constant=random_bits(5, dtype))
    yield Sample(*images, constant=random_bits((3, 1, 9, 1), dtype))
    yield Sample(*arrays((2, 16), (0, 16), (5, 16)), constant=value)
    yield Sample(*arrays((0, 3), (2, 0)), constant=value)
    yield Sample(*arrays(0, 0))
    yield Sample(*arrays((), ()))
    yield Sample(*arrays(5))


_X = random_bits((2, 3), "f4")

CASES = [
    Case(
        function=pyops.pad_to,
        reference=reference,
        dtypes=MOVED_DTYPES,
        samples=samples,
        errors=[
            (Sample(_X, (1, 2, 3)), ValueError, r"shape \(1, 2, 3\) has 3 values for 2 axes"),
            (Sample(_X, (1, -2)), ValueError, "shape has a negative extent"),
            (Sample(_X, 2.5), TypeError, "shape must be of integral type"),
            (Sample(_X, 2**70), ValueError, "too large"),
            (Sample(_X, 4, side="left"), ValueError, "side is 'left'"),
        ],
    ),
    Case(
        function=pad_batch,
        reference=batch_reference,
        dtypes=MOVED_DTYPES,
        samples=batch_samples,
        errors=[
            (Sample(), ValueError, "arrays is empty"),
            (Sample(_X, _X, _X[0]), ValueError, r"arrays\[2\] has rank 1, but arrays\[0\] has 2"),
            (Sample(_X, _X.view("i4")), TypeError, r"arrays\[1\] has dtype int32"),
            (Sample(_X, _X.T, axes=0), ValueError, r"arrays\[1\] has length 2 on axis 1"),
            (Sample(_X, multiple_of=0), ValueError, "multiple_of is 0"),
            (Sample(_X, shape=2**70), ValueError, "too large"),
            (Sample(_X, _X[:0], mode="edge"), ValueError, r"arrays\[1\]: can't extend empty axis"),
            (Sample(_X, mode="mean"), ValueError, "mode 'mean' is not supported here"),
        ],
        keeps_order=False,
    ),
]
