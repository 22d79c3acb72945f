"""resize's kernels, on layouts and ratios that reach each of their paths."""

import numpy as np
import pytest

import pyops
from tests.cases.resize import METHODS, assert_near, grad_reference, reference
from tests.support.data import assert_same_bits, random_bits, random_numbers
from tests.support.memory import ARRANGEMENTS

# The source's shape, the axes, and the result's extents.
GEOMETRIES = {
    "planes that grow": ((2, 5, 13, 16), (2, 3), (37, 48)),
    "odd planes that grow": ((3, 9, 33), (1, 2), (18, 65)),
    "planes that shrink": ((2, 3, 70, 96), (2, 3), (19, 40)),
    "planes that shrink a little": ((3, 41, 53), (1, 2), (37, 50)),
    "wide rows": ((2, 6, 3000), (1, 2), (5, 1300)),
    "wide rows that grow": ((2, 3, 700), (1, 2), (4, 4500)),
    "tall planes": ((2, 1100, 8), (1, 2), (300, 4)),
    "tall planes that grow": ((2, 90, 4), (1, 2), (1100, 8)),
    "pixels": ((3, 40, 52, 3), (1, 2), (24, 31)),
    "pixels that grow": ((2, 11, 7, 3), (1, 2), (24, 20)),
    "many channels": ((2, 7, 9, 80), (1, 2), (14, 18)),
    "many odd channels": ((2, 12, 21, 67), (1, 2), (5, 8)),
    "hundreds of channels": ((2, 3, 9, 531), (1, 2), (4, 11)),
    "long runs of many channels": ((2, 2, 400, 40), (1, 2), (3, 2)),
    "volumes": ((2, 2, 5, 6, 8), (2, 3, 4), (10, 12, 16)),
    "volumes of pixels": ((2, 9, 14, 11, 2), (1, 2, 3), (4, 5, 7)),
    "four axes": ((2, 3, 4, 5, 6), (1, 2, 3, 4), (4, 3, 7, 5)),
    "signals": ((5, 3, 300), (2,), (77,)),
    "columns": ((2, 30, 52), (1,), (67,)),
    "one cell": ((3, 4, 1, 1), (2, 3), (33, 36)),
    "to one cell": ((2, 3, 50, 64), (2, 3), (1, 1)),
    "a long run": ((2, 2, 9000), (2,), (3,)),
    "long runs of pixels": ((2, 700, 900, 3), (1, 2), (2, 1)),
}
each_geometry = pytest.mark.parametrize("name", GEOMETRIES)


def windows_for(shape, axes, count, seed):
    """Some reach outside the source."""
    rng, cells = np.random.default_rng(seed), np.take(shape, axes)
    rows = count, len(axes)
    start, extent = rng.uniform(-0.2, 0.5, rows) * cells, rng.uniform(0.1, 1.2, rows) * cells
    return {"start": start, "extent": extent.astype("f4"), "flip": rng.random(rows) < 0.5}


def check(device, x, extents, method, arrangement="dense", **options):
    placed = {k: device.put(v) if isinstance(v, np.ndarray) else v for k, v in options.items()}
    expected = reference(x, extents, method, **options)
    out = device.place(np.zeros_like(expected), arrangement)
    pyops.resize(device.put(x, arrangement), extents, method, **placed, out=out.array)
    moves = method == "nearest" and expected.dtype == x.dtype and "std" not in options
    (assert_same_bits if moves else assert_near)(out.read(), expected)
    if x.dtype.kind in "biu":
        return
    for name in "mean", "dtype", "constant":
        options.pop(name, None), placed.pop(name, None)
    grad, out = random_numbers(expected.shape, x.dtype), device.place(x, arrangement)
    pyops.resize_grad(device.put(grad, arrangement), x.shape, method, **placed, out=out.array)
    assert_near(out.read(), grad_reference(grad, x.shape, method, **options))


@each_geometry
@pytest.mark.parametrize("dtype", ["f4", "bfloat16", "f2", "f8", "u1", "i2", "u2"])
def test_whole_arrays(device, name, dtype):
    shape, axes, extents = GEOMETRIES[name]
    x = random_numbers(shape, dtype)
    for k, method in enumerate(METHODS if dtype == "f4" else METHODS[:3]):
        check(device, x, extents, method, axes=axes, antialias=k != 3)
    check(device, x, extents, "linear", axes=axes, antialias=False, dtype="f4")


@each_geometry
@pytest.mark.parametrize("dtype", ["f4", "bfloat16", "u1"])
def test_windows(device, name, dtype):
    shape, axes, extents = GEOMETRIES[name]
    x = random_numbers(shape, dtype)
    for k, method in enumerate(METHODS if dtype == "f4" else METHODS[:3]):
        windows = windows_for(shape, axes, shape[0], k)
        check(device, x, extents, method, axes=axes, constant=3, crop_first=k % 2 == 1, **windows)


@each_geometry
def test_windows_that_share_sources(device, name):
    shape, axes, extents = GEOMETRIES[name]
    windows = windows_for(shape, axes, 5, 0) | {"samples": np.array([1, 0, 1, -1, 1])}
    check(device, random_numbers(shape, "f4"), extents, "cubic", axes=axes, std=2, **windows)


@pytest.mark.parametrize("dtype", ["f4", "f2", "f8"])
@pytest.mark.parametrize("antialias", [False, True])
@pytest.mark.parametrize("name", ["planes that shrink", "pixels", "volumes of pixels", "signals"])
def test_neighbouring_rows_do_not_share_a_nan(device, name, antialias, dtype):
    shape, axes, extents = GEOMETRIES[name]
    x, marks = random_numbers(shape, dtype), np.zeros(shape)
    x.ravel()[::301], marks.ravel()[::301] = np.nan, 1
    for windows in {}, windows_for(shape, axes, shape[0], 4):
        options = {"axes": axes, "antialias": antialias, **windows}
        found = device.download(pyops.resize(device.put(x), extents, **options))
        is_reached = reference(marks, extents, "linear", **options) > 1e-12
        assert_same_bits(np.isnan(found), is_reached)
        clean = reference(np.nan_to_num(x), extents, "linear", **options)
        assert_near(found[~is_reached], clean[~is_reached])


def test_hundreds_of_small_windows_of_one_source(device):
    rng = np.random.default_rng(0)
    windows = {"start": rng.uniform(-3, 300, (600, 2)), "extent": rng.uniform(1, 9, (600, 2))}
    check(device, random_numbers((1, 2, 100, 300), "f4"), 3, "linear", axes=(2, 3), **windows)


def test_hundreds_of_windows_of_several_sources(device):
    """Source 3 has most of them, and source 1 none."""
    shape, samples = (6, 2, 9, 11), np.random.default_rng(0).choice([0, 2, 3, 3, 3, 3, 4, -1], 700)
    windows = windows_for(shape, (2, 3), 700, 0) | {"samples": samples}
    check(device, random_numbers(shape, "f8"), 3, "linear", axes=(2, 3), **windows)


@pytest.mark.parametrize("arrangement", ARRANGEMENTS)
@pytest.mark.parametrize("name", ["planes that grow", "pixels", "many channels", "volumes"])
def test_arrangements(device, name, arrangement):
    shape, axes, extents = GEOMETRIES[name]
    for dtype, method in ("f4", "linear"), ("f2", "cubic"), ("u1", "linear"), ("f2", "nearest"):
        x = random_numbers(shape, dtype)
        check(device, x, extents, method, arrangement, axes=axes)
        check(
            device,
            x,
            extents,
            method,
            arrangement,
            axes=axes,
            **windows_for(shape, axes, shape[0], 1),
        )


@pytest.mark.parametrize("to", ["f4", "f2", "bfloat16"])
@pytest.mark.parametrize("permute", [None, (0, 3, 1, 2)])
@pytest.mark.parametrize("width", [500, 333])
def test_normalised_crops_of_images(device, to, permute, width):
    x, values = random_bits((3, 120, width, 3), "u1"), np.float32([[120, 110, 100], [50, 60, 70]])
    options = windows_for(x.shape, (1, 2), 3, 2) | {"mean": values[0], "std": values[1]}
    for method in "linear", "cubic":
        check(
            device, x, 96, method, axes=(1, 2), constant=114.5, dtype=to, permute=permute, **options
        )
    planes = x.transpose(0, 3, 1, 2).copy()
    check(device, planes, 96, "linear", axes=(2, 3), dtype=to, **options)


@pytest.mark.parametrize("permute", [None, (0, 3, 1, 2)])
@pytest.mark.parametrize("dtype", ["u2", "f4", "f8"])
@pytest.mark.parametrize("bands", [24, 67, 530])
def test_each_of_many_bands_has_its_own_values(device, bands, dtype, permute):
    x, ramp = (
        random_numbers((2, 9, 11, bands), dtype),
        np.arange(bands, dtype=np.result_type(dtype, "f4")),
    )
    values = {"constant": ramp + 5, "mean": ramp / 8, "std": ramp / 64 + 1}
    windows = {"start": np.array([[-2.5, 1], [3, -4]]), "extent": np.array([[9.0, 14], [8, 9]])}
    check(device, x, 7, "cubic", axes=(1, 2), permute=permute, **values, **windows)


def test_a_last_tile_of_one_channel(device):
    check(device, random_numbers((3, 512 * 512 + 1), "f4"), 5, "linear", axes=(0,))


def test_a_list_of_unequal_images(device):
    x = [random_bits((h, w, 3), "u1") for h, w in [(40, 64), (1, 1), (33, 2001), (700, 9), (5, 7)]]
    for method in METHODS:
        found = pyops.resize([*map(device.put, x)], (2, 20), method, axes=(1, 2), dtype="f4")
        assert_near(device.download(found), reference(x, (2, 20), method, axes=(1, 2), dtype="f4"))


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "i8", "c16", "S3"])
@each_geometry
def test_nearest_keeps_every_bit(device, name, dtype):
    shape, axes, extents = GEOMETRIES[name]
    x = random_bits(shape, dtype)
    for windows in {}, windows_for(shape, axes, shape[0], 3):
        found = pyops.resize(device.put(x), extents, "nearest", axes=axes, **windows)
        assert_same_bits(
            device.download(found), reference(x, extents, "nearest", axes=axes, **windows)
        )


@pytest.mark.parametrize("method", METHODS)
def test_no_window_leaves_the_arrays(device, method):
    values = [np.nan, np.inf, -np.inf, 1e308, -1e308, 2.0**63, -(2.0**63), 5e-324, 1e-9, 0, 3, 9e15]
    start, extent = np.reshape(np.meshgrid(values, values), (2, -1, 1)).repeat(2, 2)
    options = {"start": start, "extent": extent, "axes": (1, 2), "check": False}
    for crop_first in False, True:
        x = device.put(np.ones((len(start), 7, 9, 3), "f4"))
        found = pyops.resize(x, 5, method, 1, crop_first=crop_first, **options)
        np.testing.assert_allclose(device.download(found), 1, 1e-5)
        dx = pyops.resize_grad(
            found, (len(start), 7, 9, 3), method, crop_first=crop_first, **options
        )
        assert np.isfinite(device.download(dx)).all()
