"""A remembered call gives what a fresh one would."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pyops
from pyops._core import cache
from pyops._native.plan import CACHE_SIZE
from tests.support.data import assert_same_bits, random_bits


def test_equal_arguments_of_different_types_are_told_apart():
    x = np.float32([5])
    same_bytes_as_one = np.int32(0x3F800000)
    for _ in range(2):
        for value in 0.0, -0.0, np.float32(1), same_bytes_as_one:
            assert_same_bits(pyops.pad(x, (1, 0), constant=value), np.float32([value, 5]))
        assert pyops.pad(x, 1).shape == (3,)
        for width in 1.0, (1, 1.0):
            with pytest.raises(TypeError, match="pad_width"):
                pyops.pad(x, width)


def test_a_list_may_change_between_calls():
    x, widths = np.arange(3), [1, 0]
    assert pyops.pad(x, widths, "edge").tolist() == [0, 0, 1, 2]
    widths.reverse()
    assert pyops.pad(x, widths, "edge").tolist() == [0, 1, 2, 2]


def test_a_masked_array_never_passes_for_a_plain_one():
    x = np.arange(3)
    pyops.flip(x)
    for _ in range(2):
        assert pyops.flip(np.ma.array(x, mask=[1, 0, 0])).tolist() == [2, 1, None]


def test_no_array_is_kept():
    x, out = np.arange(77.0), np.empty(77)
    references = [weakref.ref(a) for a in (x, pyops.flip(x), pyops.flip(x, out=out))]
    del x, out
    gc.collect()
    assert [reference() for reference in references] == [None] * 3


def test_caches_stay_bounded_under_threads():
    x = random_bits(4, "i4")

    def pads_right(width):
        results = [pyops.pad(x, (0, width), "wrap") for _ in range(2)]
        return all(np.array_equal(result, np.resize(x, 4 + width)) for result in results)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(pads_right, range(2 * CACHE_SIZE)))
    assert cache.size() <= CACHE_SIZE


def test_a_call_on_new_extents_takes_nothing_else_from_the_last(library):
    arrays = [random_bits((n, 9 - n), dtype) for n in (2, 3, 4) for dtype in ("f4", "f4", "i4")]
    for k, x in enumerate([*arrays, arrays[0].T.copy(), arrays[0][0], arrays[3][None]]):
        padded = pyops.pad(library.put(x), (2, 1), constant=k)
        assert_same_bits(library.get(padded), np.pad(x, (2, 1), constant_values=k))
    pyops.pad(library.put(arrays[0]), 1, "edge")
    with pytest.raises(ValueError, match="can't extend empty axis"):
        pyops.pad(library.put(arrays[0][:0]), 1, "edge")
