"""What the generic tests leave out for crop: others' faults, forms of input, and captures."""

import numpy as np
import pytest

import pyops
from pyops._native import plan
from tests.cases.crop import grad_reference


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


def test_new_starts_plan_nothing(monkeypatch):
    x = np.arange(12).reshape(2, 6)
    pyops.crop(x, np.array([[0], [0]]), 2)
    monkeypatch.setattr(plan.Plan, "__init__", lambda *given: pytest.fail("it made a plan"))
    for k in range(5):
        assert pyops.crop(x, np.array([[k], [0]]), 2).tolist() == [[k, k + 1], [6, 7]]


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


@pytest.mark.parametrize("channels", [1, 3, 70])
@pytest.mark.parametrize("form", ["number", "list", "cells"])
def test_the_constant_has_only_to_fit_the_dtype_that_cells_become(device, channels, form):
    x = np.random.default_rng(0).integers(0, 256, (2, 5, 40, channels), np.uint8)
    start, inside = [[-2, 30], [3, -7]], np.ones(x.shape, bool)
    is_own = pyops.crop(inside, start, (6, 20), axes=(1, 2))
    cells = pyops.crop(x, start, (6, 20), axes=(1, 2))
    for value, options, dtype, finish in [
        (127.5, {"mean": 127.5, "std": 2}, "f4", lambda v: (v - 127.5) / 2),
        (-0.25, {"std": 4, "dtype": "f2"}, "f4", lambda v: (v / 4).astype("f2")),
        (-100, {"dtype": "int64"}, "i8", lambda v: v),
        (1e30, {"dtype": "f4"}, "f4", lambda v: v),
        (1j, {"std": 2, "dtype": "c8"}, "c8", lambda v: v / 2),
    ]:
        ramp = np.arange(20)[:, None] * (form == "cells") + np.arange(channels) * (form != "number")
        fill = (value + ramp).astype(dtype)
        given = {"number": value, "list": fill[0].tolist(), "cells": device.put(fill)}[form]
        found = pyops.crop(device.put(x), start, (6, 20), "constant", given, axes=(1, 2), **options)
        expected = finish(np.where(is_own, cells.astype(dtype), fill))
        np.testing.assert_array_equal(device.download(found), expected, strict=True)


@pytest.mark.parametrize("name", ["constant", "mean", "std"])
def test_a_vector_runs_along_the_channels_or_is_refused(name):
    values = {name: [1.0, 2.0, 4.0]}
    with pytest.raises(
        ValueError, match=r"axes \(1, 2\); pass it with the shape \(3, 1, 1, 1\) or"
    ):
        pyops.crop(np.ones((2, 3, 3, 5, 5)), [[0, -1]] * 2, 3, axes=(3, 4), **values)
    x = np.ones((2, 3, 5, 5))
    batched = pyops.crop(x, [[0, -1]] * 2, 3, axes=(2, 3), **values)
    assert np.array_equal(pyops.crop(x, [0, -1], 3, axes=(2, 3), **values), batched)
    assert len(np.unique(batched[0, :, 0, int(name != "constant")])) == 3


def test_a_long_list_is_read_only_where_it_is_picked():
    arrays = [np.arange(k, k + 3) if k in (1, 8) else None for k in range(9)]
    for picks, expected in ([8, 1], [8, 1]), ([1, -1, 1], [1, 8, 1]):
        found = pyops.crop(arrays, [[0]] * len(picks), 1, samples=picks)
        assert found[:, 0].tolist() == expected
    with pytest.raises(IndexError, match=r"samples\[0\] is 9"):
        pyops.crop([np.ones(2)] * 9, [[0]], 1, samples=[9])


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric", "wrap"])
@pytest.mark.parametrize(
    ("shape", "window", "count"),
    [
        ((1, 50, 71), (4, 7), 300),
        ((3, 9, 40, 2), (12, 3), 90),
        ((40, 30), (5,), 11),
        ((2, 7, 6, 9, 5, 8), (2,) * 5, 99),
    ],
)
def test_the_gradient_finds_every_window_among_many(device, mode, shape, window, count):
    rng, axes = np.random.default_rng(1), tuple(range(1, len(window) + 1))
    start = rng.integers(-15, np.array(shape)[list(axes)] + 9, (count, len(window)))
    start[::2] %= shape[1 : len(window) + 1]
    options = {"axes": axes, "samples": rng.integers(0, shape[0], count)}
    options["flip"] = rng.integers(0, 2, start.shape, bool)
    grad = rng.integers(1, 9, (count, *window, *shape[len(window) + 1 :])).astype("f4")
    given = options | {name: device.put(options[name]) for name in ("samples", "flip")}
    found = pyops.crop_grad(device.put(grad), device.put(start), shape, mode, **given)
    assert np.array_equal(
        device.download(found), grad_reference(grad, start, shape, mode, **options)
    )
