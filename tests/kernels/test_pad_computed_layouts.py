"""pad's computed modes on each kernel, and the values that need care."""

import numpy as np
import pytest

import pyops
from tests.cases.pad_computed import STATISTICS, numbers, reference
from tests.cases.record import INTEGER_DTYPES
from tests.support.data import assert_close, assert_same_bits, random_numbers
from tests.support.threads import assert_repeatable

SHAPES = [(70_001,), (3, 9001), (9001, 3), (1100, 130), (300, 40, 3)]


def padded(device, x, *args, **keywords):
    return device.download(pyops.pad(device.put(x), *args, **keywords))


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("mode", STATISTICS)
@pytest.mark.parametrize("dtype", ["u1", "i4", "f4", "c16"])
def test_statistics_of_long_and_of_many_lines(shape, mode, dtype, device):
    x = numbers(shape, dtype)
    axes = [(2, 1)] + [(0, 0)] * (len(shape) - 1)
    for widths, length in (axes, None), (axes[::-1], None), (axes, (shape[0] - 1, 2)):
        actual = padded(device, x, widths, mode, stat_length=length)
        assert_close(actual, reference(x, widths, mode, stat_length=length), 8 * (mode == "mean"))


@pytest.mark.parametrize(
    "shape",
    [(170, 1031), (3, 70, 1031), (70, 45, 131), (900, 9, 11), (90, 700, 3), (3, 40_001)],
    ids=str,
)
@pytest.mark.parametrize("mode", ["maximum", "minimum", "mean"])
@pytest.mark.parametrize("dtype", ["u1", "i8", "f2", "f4", "f8"])
def test_statistics_of_several_axes_at_once(shape, mode, dtype, device):
    x = numbers(shape, dtype)
    widths = [(1, 2), (0, 3), (2, 0)][: len(shape)]
    for pads, arrangement in (
        (widths, "dense"),
        (widths, "fortran"),
        ([(0, 0), *widths[1:]], "dense"),
        ([*widths[:-1], (0, 0)], "reversed"),
    ):
        actual = device.download(pyops.pad(device.put(x, arrangement), pads, mode))
        assert_close(actual, reference(x, pads, mode), 8 * (mode == "mean"))


@pytest.mark.parametrize("mode", ["maximum", "minimum"])
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_nan_wins_from_any_place_in_a_block(mode, dtype, device):
    x = random_numbers((600, 600), dtype)
    places = np.arange(0, 600, 7)
    x[places, places] = np.resize([np.nan, -np.nan, np.inf, -np.inf, np.nan], len(places))
    for axis, pads in enumerate([((1, 1), (0, 0)), ((0, 0), (1, 1))]):
        np.testing.assert_array_equal(padded(device, x, 1, mode, axes=axis), np.pad(x, pads, mode))


@pytest.mark.parametrize(
    "line",
    [np.arange(5000.0), np.ones(5000), np.arange(5001.0) % 2, np.arange(6300.0) % 100, -np.ones(6)],
    ids=["sorted", "equal", "two values", "in step with a sample", "negative"],
)
def test_medians_of_orderly_lines(line, device):
    assert_same_bits(padded(device, line, 1, "median"), np.pad(line, 1, "median"))


@pytest.mark.parametrize("mode", STATISTICS)
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "c8"])
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_nan_and_infinities_reach_only_their_lines(mode, dtype, device):
    x = np.round(random_numbers((6, 300), dtype) * 4)
    x[1, 7], x[2, 299], x[3, 0], x[4, 8] = np.nan, -np.nan, np.inf, -np.inf
    actual, expected = padded(device, x, 2, mode, axes=1), np.pad(x, ((0, 0), (2, 2)), mode)
    np.testing.assert_allclose(actual.real, expected.real, rtol=1e-3)


@pytest.mark.parametrize("dtype", INTEGER_DTYPES, ids=str)
def test_integers_keep_their_extremes(dtype, device):
    limits = np.iinfo(dtype)
    for mode in (*STATISTICS, "linear_ramp"):
        for value in limits.min, limits.max:
            ends = {"end_values": value} if mode == "linear_ramp" else {}
            assert padded(device, np.full(4, value, dtype), 2, mode, **ends).tolist() == [value] * 8


@pytest.mark.parametrize("dtype", ["i2", "f4", "f8"])
@pytest.mark.parametrize("has_flat_ramp", [False, True])
def test_ramps_round_as_numpys(dtype, has_flat_ramp, device):
    x = np.arange(not has_flat_ramp, 400).astype(dtype)[:, None]
    for width in 7, 22, 49:
        expected = np.pad(x, ((0, 0), (width, width + 1)), "linear_ramp")
        assert_same_bits(padded(device, x, (width, width + 1), "linear_ramp", axes=1), expected)


def test_a_ramp_of_integers_may_end_at_a_fraction(device):
    x = np.int32([-7, 9])
    expected = np.pad(x, 5, "linear_ramp", end_values=(2.5, -0.5))
    assert_same_bits(padded(device, x, 5, "linear_ramp", end_values=(2.5, -0.5)), expected)


@pytest.mark.parametrize("mode", ["reflect", "symmetric"])
@pytest.mark.parametrize("dtype", ["u1", "f2", "f4"])
def test_wide_odd_reflections_have_numpys_bits(mode, dtype, device):
    for extent in 2, 3, 7:
        x = random_numbers(extent, dtype)
        for widths in (1, 50), (33, 4), (0, 19), (20, 21):
            expected = np.pad(x, widths, mode, reflect_type="odd")
            assert_same_bits(padded(device, x, widths, mode, reflect_type="odd"), expected)


def test_a_mean_of_halves_neither_stalls_nor_overflows(device):
    assert padded(device, np.full(5000, 60_000, "f2"), 1, "mean")[0] == 60_000


def test_the_crop_comes_first(device):
    x = np.int32([100, 1, 2, 6])
    assert padded(device, x, (-1, 2), "mean").tolist() == [1, 2, 6, 3, 3]
    assert padded(device, x, (2, -3), "empty").shape == (3,)


def test_keywords_speak_of_the_chosen_axes(device):
    x = numbers((4, 5, 6), "i4")
    for mode, name in ("constant", "constant_values"), ("maximum", "stat_length"):
        expected = np.pad(x, ((3, 3), (0, 0), (1, 2)), mode, **{name: ((3, 4), (1, 1), (1, 2))})
        actual = padded(device, x, ((1, 2), (3, 3)), mode, axes=(2, 0), **{name: ((1, 2), (3, 4))})
        assert_same_bits(actual, expected)


@pytest.mark.parametrize("shape", [(400_001,), (700, 1100)])
def test_threads_do_not_change_a_mean(shape):
    x = random_numbers(shape, "f8")
    assert_close(assert_repeatable(lambda: pyops.pad(x, 40, "mean")), np.pad(x, 40, "mean"))
