"""scatter, segment_reduce and stitch, on faults that others have had; tiles of stored arrays."""

import ml_dtypes
import numpy as np
import pytest

import pyops
from tests.cases.crop import MODES


def test_a_half_precision_sum_does_not_stall(device):
    ones = device.put(np.ones(5000, ml_dtypes.bfloat16))
    assert device.download(pyops.scatter(ones, [0] * 5000, 1, 0)).tolist() == [4992]
    assert device.download(pyops.segment_reduce(ones, [5000])).tolist() == [4992]


@pytest.mark.parametrize(("reduce", "first"), [("mean", -2.5), ("max", -2), ("min", -3)])
def test_an_empty_slot_is_zero_and_has_no_say(device, reduce, first):
    values = device.put(np.float32([-3, -2]))
    assert device.download(pyops.segment_reduce(values, [2, 0], reduce)).tolist() == [first, 0]
    assert device.download(pyops.scatter(values, [0, 0], 2, 0, reduce)).tolist() == [first, 0]


@pytest.mark.parametrize("reduce", ["max", "min"])
def test_a_nan_wins(device, reduce):
    found = pyops.scatter(device.put(np.float32([1, np.nan, 2, 5])), [0, 0, 0, 1], 2, 0, reduce)
    np.testing.assert_array_equal(device.download(found), [np.nan, 5])


@pytest.mark.parametrize(
    ("reduce", "of_values", "of_into"),
    [("last", [0, 0, 6], [0, 6]), ("max", [2, 0, 2], [2, 6]), ("mean", [2, 2, 2], [0, 6])],
)
def test_the_gradient_goes_to_the_winners(place, reduce, of_values, of_into):
    torch = pytest.importorskip("torch")
    values, into = [
        torch.tensor(each, device=place, requires_grad=True) for each in ([3.0, 2, 3], [3.0, 7])
    ]
    (6 * pyops.scatter(values, [0, 0, 0], into, 0, reduce)).sum().backward()
    assert (values.grad.tolist(), into.grad.tolist()) == (of_values, of_into)


def test_a_bad_index_leaves_into_as_it_was(device):
    into = device.place(np.float32([1, 2]))
    with pytest.raises(IndexError, match=r"index 2 at position \(1,\)"):
        pyops.scatter(device.put(np.float32([5, 6])), [0, 2], into.array, 0, out=into.array)
    assert into.read().tolist() == [1, 2]


def test_lists_and_numpy_scalars():
    assert pyops.scatter([1, 2], [1, 1], np.int64(2), 0).tolist() == [0, 3]
    found = pyops.scatter([1, 2], [1, 1], np.ones(2, "i1"), 0)
    assert (found.tolist(), found.dtype) == ([1, 4], np.int8)
    assert pyops.scatter(7.0, [0, 2], np.zeros(3), 0).tolist() == [7, 0, 7]
    assert pyops.scatter(1, [0, 2, 0], 3, 0).tolist() == [2, 0, 1]
    assert pyops.scatter([], [], np.ones(2, "i1"), 0).tolist() == [1, 1]
    assert pyops.stitch(np.ones((1, 2)), [[1]], np.array([1, 3])).tolist() == [[0, 1, 1]]


def test_fractions_in_a_list_are_not_cut_off():
    with pytest.raises(TypeError, match="would drop fractions"):
        pyops.scatter([1.5, 1.5], [0, 0], np.zeros(2, int), 0)
    with pytest.raises(TypeError, match="would drop fractions"):
        pyops.stitch([[1.5, 1.5]], [[0]], np.zeros((1, 2), int), "sum")


def test_a_shape_is_not_taken_for_the_values_to_start_from():
    with pytest.raises(TypeError, match=r"into is \(4, 2\), which may be a shape"):
        pyops.scatter([1, 1, 1], [0, 0, 1], (4, 2), 0)


def test_tiles_with_gaussian_weights_leave_no_seam(device):
    start, bell = pyops.tile_starts((50, 61), 16, 12), np.exp(-(np.linspace(-3, 3, 16) ** 2))
    tiles = pyops.crop(device.put(np.full((1, 50, 61), 3, "f4")), start, 16)
    found = pyops.stitch(tiles, start, (1, 50, 61), weight=np.outer(bell, bell))
    np.testing.assert_allclose(device.download(found), 3, 1e-6)


def test_tile_starts():
    assert pyops.tile_starts(10, 4, 3).tolist() == [[0], [3], [6]]
    assert pyops.tile_starts((2, 9), (5, 4)).tolist() == [[0, 0], [0, 4], [0, 5]]
    for size, step in (0, None), (3, 0), (3, 4):
        with pytest.raises(ValueError, match="do not cover"):
            pyops.tile_starts(10, size, step)


def test_pad_batch_cuts_on_one_side_and_pads_on_the_other(device):
    rows = [device.put(np.array(row)) for row in ([1, 2, 3, 4], [5])]
    batch, mask = pyops.pad_batch(rows, 3, side="before", trim="after", return_mask=True)
    assert device.download(batch).tolist() == [[1, 2, 3], [0, 0, 5]]
    assert device.download(mask).sum(1).tolist() == [3, 1]


VOLUME = np.random.default_rng(0).integers(0, 255, (3, 20, 23, 2), "u1")


@pytest.fixture(params=["dask", "zarr", "h5py"])
def stored(request, tmp_path):
    """The volume in chunks. Those of its last sample cannot be read."""
    chunks = 1, 6, 7, 2
    if request.param == "dask":
        whole = pytest.importorskip("dask.array").from_array(VOLUME, chunks)
        return whole.map_blocks(lambda x, block_id: x if block_id[0] < 2 else 1 / 0, dtype="u1")
    if request.param == "zarr":
        array = pytest.importorskip("zarr").create_array(tmp_path, data=VOLUME, chunks=chunks)
        for path in (tmp_path / "c" / "2").rglob("*/*/*"):
            path.write_bytes(b"broken")
        return array
    file = pytest.importorskip("h5py").File(tmp_path / "file", "w")
    array = file.create_dataset("volume", data=VOLUME, chunks=chunks, compression="gzip")
    array.id.write_direct_chunk((2, 0, 0, 0), b"broken")
    return array


@pytest.mark.parametrize("mode", MODES)
def test_a_crop_reads_only_the_chunks_that_it_touches(stored, mode):
    rng = np.random.default_rng(1)
    start, samples = rng.integers(-30, 50, (12, 2)), rng.integers(0, 2, 12)
    options = {"axes": (1, 2), "samples": samples, "flip": start % 2 == 0, "permute": (3, 0, 1, 2)}
    for more in {}, {"mean": [1, 2], "std": np.arange(1, 13).reshape(-1, 1, 1, 1)}:
        found = pyops.crop(stored, start, (5, 30), mode, **options, **more)
        np.testing.assert_array_equal(
            found, pyops.crop(VOLUME, start, (5, 30), mode, **options, **more)
        )
    np.testing.assert_array_equal(pyops.crop(stored, [1, 3], 1, axes=(0, 1)), VOLUME[1:2, 3:4])


@pytest.mark.parametrize("method", ["nearest", "linear", "opencv-cubic", "lanczos", "area"])
@pytest.mark.parametrize("shape", [(10, 9), (47, 46), (3, 23)])
def test_a_dask_array_is_resized_chunk_by_chunk(method, shape):
    lazy = pytest.importorskip("dask.array").from_array(VOLUME, (2, 6, 7, 1))
    options = {"axes": (1, 2), "mean": [1, 2], "permute": (0, 3, 1, 2)}
    found = pyops.resize(lazy, shape, method, **options)
    assert found.numblocks[3] > 1
    np.testing.assert_allclose(found, pyops.resize(VOLUME, shape, method, **options), atol=1e-3)
