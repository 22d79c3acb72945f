import numpy as np

import pyops
from tests.cases import pad
from tests.cases.record import MOVED_DTYPES, Case, Sample
from tests.support.data import random_bits


def per_axis(value, count):
    return list(value) if isinstance(value, list | tuple) else [value] * count


def reference(x, shape, mode="constant", constant=None, *, axes=None, side="after"):
    axes = list(range(x.ndim) if axes is None else np.atleast_1d(axes))
    widths = []
    for axis, target, name in zip(
        axes, per_axis(shape, len(axes)), per_axis(side, len(axes)), strict=True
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
        lazy=True,
        calls={"pad_to": lambda a, **k: pyops.pad_to(a.x, a.shape[-1] + 3, "edge", axes=-1, **k)},
    ),
]
