"""What the generic tests leave out for crop: others' faults, forms of input, and captures."""

import numpy as np
import pytest

import pyops
from pyops._native import plan


def test_the_fill_is_normalised_too(device):
    result = pyops.crop(device.put([[10]]), [[-1]], (2,), mean=2, std=4)
    assert device.download(result).tolist() == [[-0.5, 2]]


def test_the_source_is_reflected_and_not_the_window():
    assert pyops.crop([[1, 2, 3, 4]], [[2]], (5,), "reflect").tolist() == [[3, 4, 3, 2, 1]]


def test_lists_as_people_write_them():
    assert pyops.crop([[1, 2], [3, 4]], [1, 0], (1, 2)).tolist() == [[3, 4]]
    assert pyops.crop([[1, 2, 3], [], [4.5]], [[1], [0], [-1]], 2).tolist() == [
        [2, 3],
        [0, 0],
        [0, 4.5],
    ]


@pytest.mark.parametrize("dtype", [np.float16, np.dtype("f2"), "float16", "f2"])
def test_forms_of_a_dtype(dtype):
    assert pyops.crop(np.ones((1, 3), "u1"), [[0]], 2, dtype=dtype).dtype == np.float16


def test_a_mask_moves_with_the_cells_unless_they_are_normalised():
    x = np.ma.masked_equal([[1, 0, 3]], 0)
    assert pyops.crop(x, [[1]], 3, flip=True).tolist() == [[0, 3, None]]
    with pytest.raises(TypeError, match="cannot keep the mask"):
        pyops.crop(x, [[1]], 3, std=2)


def test_a_bad_sample_leaves_out_untouched(device):
    out = device.place(np.full((2, 2), 7))
    x, samples = device.put(np.zeros((3, 4), int)), device.put([0, 3])
    with pytest.raises(IndexError, match=r"samples\[1\] is 3"):
        pyops.crop(x, [[0], [0]], 2, samples=samples, out=out.array)
    assert (out.read() == 7).all()


def test_new_starts_plan_nothing():
    x = np.arange(12).reshape(2, 6)
    pyops.crop(x, np.array([[0], [0]]), 2)
    before = plan._cached_plan.cache_info().misses
    for k in range(5):
        assert pyops.crop(x, np.array([[k], [0]]), 2).tolist() == [[k, k + 1], [6, 7]]
    assert plan._cached_plan.cache_info().misses == before


@pytest.mark.cuda
@pytest.mark.parametrize("count", [5, 3000])
def test_a_captured_call_reads_its_windows_at_each_replay(count):
    torch = pytest.importorskip("torch")
    x = torch.randint(256, (9, 8, 8, 3), dtype=torch.uint8, device="cuda")
    start, samples = (torch.zeros(n, dtype=torch.int64, device="cuda") for n in [(count, 2), count])

    def both_ways(x, start, samples):
        options = {"axes": (1, 2), "samples": samples, "std": [1, 2, 4], "check": False}
        windows = pyops.crop(x, start, 6, "wrap", **options)
        return windows, pyops.crop_grad(windows, start, x.shape, "wrap", **options)

    both_ways(x, start, samples)  # loads the kernels
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        with pytest.raises(ValueError, match="pass check=False"):
            pyops.crop(x, start, 6, axes=(1, 2), samples=samples)
        results = both_ways(x, start, samples)
    for _ in range(2):
        start.random_(-9, 9), samples.random_(0, 9)
        graph.replay()
        for actual, expected in zip(
            results, both_ways(x.cpu(), start.cpu(), samples.cpu()), strict=True
        ):
            assert torch.equal(actual.cpu(), expected)
