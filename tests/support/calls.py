"""A call of every operator and gradient, on arrays of one shape and of any library."""

from typing import Any, NamedTuple

import numpy as np

import pyops


class Arrays(NamedTuple):
    x: Any
    y: Any
    mask: Any
    index: Any  # into the last axis

    def map(self, function):
        return Arrays(*map(function, self))


def random_arrays(shape, dtype="f4", seed=0, index_dtype="i8"):
    """The floats are small integers, so that their sums are exact in any order."""
    rng = np.random.default_rng(seed)
    x, y = rng.integers(-9, 10, (2, *shape), np.int8).astype(dtype)
    mask = rng.integers(0, 2, shape, np.bool_)
    return Arrays(x, y, mask, rng.integers(0, shape[-1], shape, index_dtype))


def _halo(a, out=None, **keywords):
    return pyops.fill_halo(pyops.flip(a.x, (), out=out, **keywords), 1, "wrap", axes=-1, **keywords)


def _where_grad(a, summed, out=None, **keywords):
    shape = (*a.x.shape[:-1], 1) if summed else None
    return pyops.where_grad(a.x, a.mask, shape, needs=(True, False), out=(out, None), **keywords)[0]


def _pad(*args, **fixed):
    return lambda a, **keywords: pyops.pad(a.x, *args, axes=-1, **fixed, **keywords)


#: Each takes Arrays, and perhaps out= and stream=. All work along the last axis alone, and none
#: waits for a CUDA stream.
CALLS = {
    "pad": _pad((2, 1), "reflect"),
    "pad constant": _pad((1, 2), constant_values=(3, 4)),
    "pad ramp": _pad((2, 1), "linear_ramp", end_values=20),
    "pad maximum": _pad((2, 1), "maximum"),
    "pad mean": _pad((2, 1), "mean"),
    "pad median": _pad((2, 1), "median", stat_length=9),
    "pad odd": _pad((2, 1), "symmetric", reflect_type="odd"),
    "pad_grad": lambda a, **k: pyops.pad_grad(a.x, (2, 1), "reflect", axes=-1, **k),
    "pad_to": lambda a, **k: pyops.pad_to(a.x, a.x.shape[-1] + 3, "edge", axes=-1, **k),
    "pad_batch": lambda a, **k: pyops.pad_batch([a.x], a.x.shape[-1] + 3, "wrap", axes=-1, **k),
    "fill_halo": _halo,
    "flip": lambda a, **k: pyops.flip(a.x, -1, **k),
    "where": lambda a, **k: pyops.where(a.mask, a.x, a.y, **k),
    "where_grad": lambda a, **k: _where_grad(a, False, **k),
    "where_grad summed": lambda a, **k: _where_grad(a, True, **k),
    "abs": lambda a, **k: pyops.abs(a.x, **k),
    "abs_grad": lambda a, **k: pyops.abs_grad(a.y, a.x, **k),
    "index_sample": lambda a, **k: pyops.index_sample(a.x, a.index, mode="fill", **k),
    "index_sample_grad": lambda a, **k: pyops.index_sample_grad(
        a.y, a.index, a.x.shape, mode="fill", **k
    ),
    "lrn": lambda a, **k: pyops.lrn(a.x, 5, 0.1, axis=-1, **k),
    "lrn_grad": lambda a, **k: pyops.lrn_grad(a.y, a.x, 5, 0.1, axis=-1, **k),
}
