"""Dask's other implementation of arrays, which is chosen before Dask is imported."""

import pytest

from tests.support.process import run_python

pytest.importorskip("dask.array")

PROGRAM = """
import dask.array as da, numpy as np, pyops
from tests.cases import CALLS, calls_of
from tests.support.arrays import random_arrays
assert da.array_expr_enabled()
arrays = random_arrays((5, 9))
lazy = arrays.map(lambda a: da.from_array(a, chunks=(2, 4)[: a.ndim]))
calls = [CALLS[name] for name in calls_of(lambda case: case.lazy)] + [
    lambda a: pyops.pad(a.x, ((7, 1), (-2, 20)), ["wrap", "symmetric"]),
    lambda a: pyops.pad(a.x, 3, constant=2),
    lambda a: pyops.flip(a.x),
    lambda a: pyops.roll(a.x, 11),
    lambda a: pyops.roll(a.x, -45),
    lambda a: pyops.roll(a.x[:, :, None], -2),
    lambda a: pyops.pad(a.x, 0),
    lambda a: pyops.where(arrays.mask[0], a.x, 0),
]
for number, call in enumerate(calls):
    result, expected = call(lazy), call(arrays)
    assert isinstance(result, da.Array), number
    assert (result.shape, result.dtype) == (expected.shape, expected.dtype), number
    np.testing.assert_allclose((result + 1).compute(scheduler="sync"), expected + 1, 1e-6, 1e-6)
print("right")
"""


def test_results_are_as_without_it():
    assert run_python(PROGRAM, DASK_ARRAY__QUERY_PLANNING="True") == "right"
