"""crop, pack, unpack, masks and flips by length past 2**31 and 2**32 cells."""

import numpy as np
import pytest

import pyops
from tests.cases import sequences
from tests.kernels.test_huge_operators import (
    SIZES,
    Repeated,
    _give_device_memory_back,  # noqa: F401  # a fixture
)
from tests.support.arrays import random_arrays

pytestmark = [pytest.mark.huge, pytest.mark.parametrize("size", SIZES)]


def assert_repeats(array, block):
    xp = np if isinstance(array, np.ndarray) else pytest.importorskip("cupy")
    block = xp.asarray(block)
    for k, part in enumerate(array.reshape(-1, *block.shape)):
        assert (part == block).all(), f"block {k}"


def test_very_many_samples(size):
    place, cells = size
    blocks = random_arrays((4096, 1003), "i1")
    blocks.lengths[:] = 1003 - blocks.lengths % 5
    packed = sequences.pack_reference(blocks.x, blocks.lengths)
    batch = Repeated(blocks, place, cells // packed.size + 2)
    assert_repeats(pyops.pack(batch.x, batch.lengths), packed)
    assert_repeats(pyops.sequence_mask(batch.lengths), sequences.mask_reference(blocks.lengths))

    # These lengths take each block of x whole, so its result repeats too.
    blocks.lengths[::2], blocks.lengths[1::2] = 1000, 1006
    batch = Repeated(blocks, place, batch.times)
    expected = sequences.unpack_reference(blocks.x.ravel(), blocks.lengths, 1005)
    assert_repeats(pyops.unpack(batch.x.reshape(-1), batch.lengths, 1005), expected)


def test_one_very_long_sample(size):
    place, cells = size
    blocks = random_arrays((4096 * 1003,), "i1")
    row = Repeated(blocks, place, cells // blocks.x.size + 3).x
    count = row.size - blocks.x.size
    assert_repeats(pyops.pack(row[None], [count], side="before"), blocks.x)
    assert_repeats(pyops.unpack(row, [count], row.size, "wrap"), blocks.x)
    assert_repeats(pyops.crop(row, [-blocks.x.size], row.size, "wrap", flip=True), blocks.x[::-1])
    assert_repeats(pyops.crop(row, [count], blocks.x.size), blocks.x)
    flipped = pyops.flip(row[None], 1, lengths=[count])[0]
    assert_repeats(flipped[:count], blocks.x[::-1])
    assert_repeats(flipped[count:], blocks.x)
