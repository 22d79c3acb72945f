"""scatter, segment_reduce, stitch, erase and the masks, on layouts that reach each kernel."""

import numpy as np
import pytest

import pyops
from tests.cases import by_mask, erase, scatter
from tests.support.data import assert_close, assert_same_bits, random_bits, random_summands

REDUCTIONS = ["sum", "max", "min", "mean", "last"]


def values_for(shape, dtype, seed=0):
    return (random_bits if np.dtype(dtype).kind in "iu" else random_summands)(shape, dtype, seed)


def reductions_for(dtype):
    return [each for each in REDUCTIONS if each != "mean" or np.dtype(dtype).kind not in "iu"]


@pytest.mark.parametrize("dtype", ["f4", "bfloat16", "f8", "i1", "u2", "i8"])
@pytest.mark.parametrize(
    ("picks", "width", "slots"), [(70_000, 1, 9), (3000, 16, 50), (40, 1100, 7), (300, 3, 90_000)]
)
def test_scattered_rows(device, dtype, picks, width, slots):
    values, start = values_for((picks, width), dtype), values_for((slots, width), dtype, 1)
    index = (np.random.default_rng(0).random(picks) ** 4 * slots).astype("i4")
    for reduce in reductions_for(dtype):
        found = pyops.scatter(device.put(values), device.put(index), slots, 0, reduce)
        assert_close(device.download(found), scatter.reference(values, index, slots, 0, reduce))
        into = device.place(start)
        pyops.scatter(device.put(values), device.put(index), into.array, 0, reduce, out=into.array)
        assert_close(into.read(), scatter.reference(values, index, start, 0, reduce))


@pytest.mark.parametrize("arrangement", ["dense", "fortran", "pitched"])
@pytest.mark.parametrize("dtype", ["f4", "f2", "i4"])
@pytest.mark.parametrize(
    ("width", "lengths"), [(8, [0, 70_000, 3, 0, 4097]), (1, [5, 0, 64] * 900), (130, [200, 1])]
)
def test_segments(device, arrangement, dtype, width, lengths):
    values, offsets = values_for((sum(lengths) + 100, width), dtype), np.cumsum([70, *lengths])
    for reduce in reductions_for(dtype)[:-1]:
        found = pyops.segment_reduce(
            device.put(values, arrangement), None, reduce, offsets=device.put(offsets)
        )
        assert_close(
            device.download(found), scatter.segment_reference(values, None, reduce, offsets=offsets)
        )


@pytest.mark.parametrize("dtype", ["f4", "f2", "f8", "u1", "i8"])
@pytest.mark.parametrize(
    ("shape", "axes", "size", "count"),
    [
        ((2, 3, 70, 300), (2, 3), (16, 16), 400),
        ((1, 90, 80, 3), (1, 2), (33, 20), 40),
        ((3, 2, 20, 21, 22), (2, 3, 4), (8, 9, 10), 5),
        ((2, 20_000), (1,), (512,), 90),
        ((1, 2, 600, 700), (2, 3), (9, 40), 30),
        ((6, 2, 30, 40), (3, 2), (50, 7), 6),
        ((1, 45, 50), (1, 2), (20, 21), 700),
    ],
)
def test_stitches(device, dtype, shape, axes, size, count):
    rng, tile = np.random.default_rng(0), np.array([count, *shape[1:]])
    tile[[*axes]] = size
    tiles, first = values_for(tile, dtype), values_for(shape, dtype, 1)
    start = rng.integers(-5, np.take(shape, axes), (count, len(axes)))
    samples = None if shape[0] in (1, count) else rng.integers(0, shape[0], count)
    for reduce in [each for each in reductions_for(dtype) if each not in ("max", "min")]:
        has_weight = reduce != "last" and tiles.dtype.kind == "f"
        options = {
            "axes": axes,
            "samples": samples,
            "weight": rng.integers(0, 3, tile[1:]) if has_weight else None,
        }
        found = pyops.stitch(device.put(tiles), device.put(start), shape, reduce, **options)
        assert_close(
            device.download(found), scatter.stitch_reference(tiles, start, shape, reduce, **options)
        )
        into = device.place(first)
        pyops.stitch(device.put(tiles), start, into.array, reduce, **options, out=into.array)
        assert_close(into.read(), scatter.stitch_reference(tiles, start, first, reduce, **options))


@pytest.mark.parametrize("dtype", ["u1", "f2", "f4", "c16", "S3"])
@pytest.mark.parametrize(
    ("shape", "axes", "boxes"),
    [
        ((5, 3, 40, 67), (2, 3), 2),
        ((2, 2, 3, 150, 131), (1, 3, 4), 3),
        ((3, 50, 41, 3), (1, 2), 1),
        ((2, 150, 141, 3), (1, 2), 40),
        ((2, 9, 9000), (1,), 2),
        ((3, 40_001), (1,), 2),
    ],
)
def test_erased_boxes(device, dtype, shape, axes, boxes):
    rng, x = np.random.default_rng(0), random_bits(shape, dtype)
    start, extent = rng.integers(-1, np.take(shape, axes), (2, shape[0], boxes, len(axes)))
    start -= 2
    for value in random_bits(shape, dtype, 1), random_bits(shape[-1], dtype), x.ravel()[0]:
        own = device.put(value) if value.ndim else value
        expected = erase.reference(x, start, extent, np.asarray(value, dtype), axes=axes)
        placed = device.place(x, "offset by an element")
        for given in device.put(x), placed.array:
            found = pyops.erase(given, start, extent, own, axes=axes)
            assert_same_bits(device.download(found), expected)
        pyops.erase(placed.array, start, extent, own, axes=axes, out=placed.array)
        assert_same_bits(placed.read(), expected)


@pytest.mark.parametrize("shape", [(3, 1000, 16), (3000, 5), (1, 70_000), (7, 257, 3)])
def test_masks_and_positions(device, shape):
    x, mask = random_bits(shape, "f2"), np.random.default_rng(0).random(shape[:2]) < 0.6
    packed, offsets = pyops.pack(device.put(x), mask=device.put(mask), return_offsets=True)
    assert_same_bits(device.download(packed), x[mask])
    assert_same_bits(device.download(offsets), by_mask.offsets_reference(x, mask=mask))
    back = pyops.unpack(packed, mask=device.put(mask), constant=2)
    assert_same_bits(device.download(back), by_mask.unpack_reference(x[mask], mask, 2))
    positions = pyops.sequence_positions(device.put(mask.sum(1)))
    assert_same_bits(device.download(positions), (mask.cumsum(1) - 1)[mask])
