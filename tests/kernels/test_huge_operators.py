"""Every operator on arrays past 2**31 and 2**32 cells, checked in every cell.

A huge input repeats one block, so its result repeats a part of the result for a few blocks. No
block's size divides a power of two, so an offset that wraps finds other values.
"""

import ctypes
import mmap
import os
import sys

import numpy as np
import pytest

import pyops
from tests.cases import CALLS, calls_of
from tests.support.arrays import random_arrays

pytestmark = pytest.mark.huge

_libc = ctypes.CDLL(None)
_libc.mmap.argtypes = ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long
_libc.mmap.restype = ctypes.c_void_p
_MAP_FIXED = 0x10

# The CPU counts in 64 bits at any size; CUDA chooses between 32 and 64.
SIZES = [
    pytest.param(("cpu", 2**32), id="cpu-2**32"),
    pytest.param(("cuda", 2**31), id="cuda-2**31", marks=pytest.mark.cuda),
    pytest.param(("cuda", 2**32), id="cuda-2**32", marks=pytest.mark.cuda),
]

each_call_by_rows = pytest.mark.parametrize(
    "name", calls_of(lambda case: "rows" in case.repeats_in)
)


def mapped_repeatedly(block, times):
    """Like np.concatenate([block] * times), but with all the copies in the same pages."""
    region = np.frombuffer(mmap.mmap(-1, times * block.nbytes, prot=mmap.PROT_READ), block.dtype)
    with open(os.memfd_create("block"), "wb") as file:
        file.write(block.data)
        file.flush()
        for k in range(times):
            address = region.ctypes.data + k * block.nbytes
            flags = mmap.MAP_SHARED | mmap.MAP_POPULATE | _MAP_FIXED
            assert (
                _libc.mmap(address, block.nbytes, mmap.PROT_READ, flags, file.fileno(), 0)
                == address
            )
    return region.reshape(-1, *block.shape[1:])


class Repeated:
    """Stands in for Arrays, and makes only those that a call asks for."""

    def __init__(self, blocks, place, times):
        self.blocks, self.place, self.times = blocks, place, times
        self.shape = times * len(blocks.x), *blocks.shape[1:]

    def __getattr__(self, name):
        block = getattr(self.blocks, name)
        if self.place == "cpu":
            array = mapped_repeatedly(block, self.times)
        else:
            cupy = pytest.importorskip("cupy")
            array = cupy.tile(cupy.asarray(block).reshape(1, -1), (self.times, 1))
        setattr(self, name, array.reshape(-1, *block.shape[1:]))
        return getattr(self, name)


@pytest.fixture(autouse=True)
def _give_device_memory_back():
    yield
    if cupy := sys.modules.get("cupy"):
        cupy.get_default_memory_pool().free_all_blocks()


def assert_stretches(name, blocks, place, cells):
    def agree(a, b):
        # Two kernels of lrn may round in different ways.
        if name.startswith("lrn") and not (a == b).all():
            return (abs(a.view("f2") - b.view("f2")) <= 2e-3 * abs(b.view("f2")) + 1e-5).all()
        return (a == b).all()

    call = CALLS[name]
    few, many = 4, cells // blocks.x.size + 2
    small, large = (call(Repeated(blocks, place, n)).reshape(-1).view("u2") for n in (few, many))
    period, rest = divmod(large.size - small.size, many - few)
    assert period > 0 == rest
    head = 2 * period
    assert agree(large[:head], small[:head])
    for k in range(many - few):
        assert agree(large[head + k * period :][:period], small[period:head]), f"block {k + 2}"
    assert agree(large[head - small.size :], small[head:])


@pytest.mark.parametrize("size", SIZES)
@each_call_by_rows
def test_very_many_rows(name, size):
    assert_stretches(name, random_arrays((4096, 1003), "f2", index_dtype="i4"), *size)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("name", calls_of(lambda case: "cells" in case.repeats_in))
def test_one_very_long_row(name, size):
    assert_stretches(name, random_arrays((4096 * 1003,), "f2"), *size)


@pytest.mark.parametrize("size", SIZES)
def test_sums_and_picks_along_one_very_long_row(size):
    place, cells = size
    xp = np if place == "cpu" else pytest.importorskip("cupy")
    blocks = random_arrays((4096 * 1003,), "f2")
    times = cells // blocks.x.size + 2
    row = Repeated(blocks, place, times)

    tiny = Repeated(blocks._replace(x=blocks.x / 1024), place, times)
    dx, _ = pyops.where_grad(tiny.x, row.mask, (1,), needs=(True, False))
    assert dx.tolist() == [np.float16(blocks.x[blocks.mask].sum(dtype="f8") * times / 1024)]
    del tiny

    places = np.array([0, 2**31 - 1, 2**31, cells + 5, -1])
    index = xp.asarray(places)
    picked = pyops.index_sample(row.x, index)
    assert picked.tolist() == blocks.x[places % blocks.x.size].tolist()
    # The CPU would sum halves in a second row, of twice their size.
    grad = xp.arange(1, 6, dtype="f4" if place == "cpu" else "f2")
    dx = pyops.index_sample_grad(grad, index, row.x.shape)
    assert dx[index].tolist() == grad.tolist()
    assert xp.count_nonzero(dx.view(f"u{dx.itemsize}")) == 5


@pytest.mark.parametrize("axis", [0, 1])
@each_call_by_rows
def test_small_views_with_huge_strides(name, axis, place):
    xp = np if place == "cpu" else pytest.importorskip("cupy")

    def spread(values):
        """A copy whose cells along `axis` span more than 2**32 elements. Few pages are touched."""
        if values.ndim == 1:
            return values
        first = values.ndim - 2
        strides = [values.itemsize] * values.ndim
        strides[first + axis] *= 2**32 // max(values.shape[first + axis] - 1, 1) + 100
        block = xp.empty(2**32 + 10_000, values.dtype)
        view = xp.lib.stride_tricks.as_strided(block, values.shape, strides)
        view[...] = values
        return view

    arrays = random_arrays((5, 37), "f2", index_dtype="i4").map(xp.asarray)
    expected = CALLS[name](arrays)
    actual = CALLS[name](arrays.map(spread), out=spread(xp.zeros_like(expected)))
    assert (actual == expected).all()
