"""No CPU kernel touches a byte outside its arrays: the pages on either side are protected."""

import ctypes
import mmap

import numpy as np
import pytest

import pyops
from tests import cases
from tests.cases.pad import MODES
from tests.support.data import as_bytes, assert_same_bits, random_bits, random_numbers

_libc = ctypes.CDLL(None)
_libc.mprotect.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int


@pytest.fixture(params=["at the start", "at the end"])
def fenced(request):
    """Copies an array to where it touches a page that cannot be read or written."""

    def put(values):
        page = mmap.PAGESIZE
        room = -(-values.nbytes // page) * page
        block = np.frombuffer(mmap.mmap(-1, room + 2 * page), np.uint8)
        for offset in 0, page + room:
            assert _libc.mprotect(block.ctypes.data + offset, page, 0) == 0
        start = page + (room - values.nbytes) * (request.param == "at the end")
        array = np.ndarray(values.shape, values.dtype, block, start)
        as_bytes(array)[...] = as_bytes(values)
        return array

    return put


@pytest.mark.parametrize("case", cases.ALL, ids=lambda case: case.name)
def test_the_samples_of_every_operator(case, fenced):
    for dtype in case.dtypes:
        for sample in case.samples(dtype):
            expected = sample(case.function)
            out = fenced(random_bits(expected.shape, expected.dtype))
            assert_same_bits(sample(case.function, fenced, out=out), expected)


@pytest.mark.parametrize("shape", [(3, 9, 201), (40, 67, 1), (2, 300, 3), (1, 7, 2500)], ids=str)
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_rows_long_enough_for_the_vector_loops(shape, dtype, fenced):
    x = random_numbers(shape, dtype)
    calls = [
        lambda x, **out: pyops.lrn(x, 7, 1.0, **out),
        lambda x, **out: pyops.lrn_grad(x, x, 7, 1.0, **out),
        lambda x, **out: pyops.flip(x, 1, **out),
        lambda x, **out: pyops.flip(x, 2, **out),
        lambda x, **out: pyops.pad_grad(x, (1, 2), "reflect", axes=1, **out),
        *(lambda x, m=m, **out: pyops.pad(x, 2, m, **out) for m in (*MODES, "mean", "median")),
    ]
    for call in calls:
        expected = call(x)
        assert_same_bits(call(fenced(x), out=fenced(random_bits(expected.shape, dtype))), expected)


@pytest.mark.parametrize("pitch", [2, 3, 5, 7, 16, 19])
@pytest.mark.parametrize("dtype", ["u1", "f2", "f4"])
def test_short_sliced_rows(pitch, dtype, fenced):
    x, mask = random_bits((700, pitch), dtype), random_bits((700, pitch), "?")
    fenced_x, fenced_mask = fenced(x), fenced(mask)
    for part in slice(1, None), slice(-1), slice(None, None, 2), slice(-1, None), slice(-2, None):
        result = pyops.where(fenced_mask[:, part], fenced_x[:, part], 0)
        assert_same_bits(result, np.where(mask[:, part], x[:, part], 0))


@pytest.mark.parametrize("plane", [(3, 3), (4, 7), (17, 9), (18, 4), (5, 66)], ids=str)
@pytest.mark.parametrize("dtype", ["u1", "f2", "f8"])
def test_small_cropped_or_broadcast_planes(plane, dtype, fenced):
    x = (
        random_bits((3, 70, *plane), dtype)
        if dtype == "u1"
        else random_numbers((3, 70, *plane), dtype)
    )
    fenced_x = fenced(x)
    crops = np.s_[..., 1:, 1:], np.s_[..., :-1, :-1], np.s_[:, ::-1, :0:-1, ::-2]
    views = [fenced_x[crop] for crop in crops]
    for part in np.s_[..., -1:, :], np.s_[:, -1:, :, -1:]:
        views.append(np.broadcast_to(fenced_x[part], x.shape))
    for view in views:
        mask, dense = random_bits(view.shape, "?"), np.ascontiguousarray(view)
        assert_same_bits(pyops.where(mask, view, 0), np.where(mask, view, 0))
        if dtype != "u1":
            for call in (
                lambda a: pyops.lrn(a, 3, 1.0),
                lambda a: pyops.pad_grad(a, (0, 1), "edge", axes=3),
            ):
                assert_same_bits(call(view), call(dense))


@pytest.mark.parametrize("repeats", [2, 5, 30, 700])
@pytest.mark.parametrize(
    ("dtype", "width"), [("u1", 2), ("u1", 3), ("u1", 8), ("u1", 9), ("f2", 3), ("f4", 2)]
)
def test_short_rows_that_repeat(dtype, width, repeats, fenced):
    for pitch in width, width + 3, 2 * mmap.PAGESIZE:
        x = fenced(random_bits((150, 1, pitch), dtype))
        for rows in x[..., :width], x[..., -width:], x[::-1, :, -width:]:
            mask = random_bits((150, repeats, width), "?")
            assert_same_bits(pyops.where(mask, rows, 0), np.where(mask, rows, 0))


@pytest.mark.parametrize("plane", [(2, 2), (11, 4), (30, 3), (60, 17), (700, 3)], ids=str)
@pytest.mark.parametrize("dtype", ["u1", "f2", "f8"])
def test_small_planes_that_repeat(plane, dtype, fenced):
    x = fenced(random_bits((9, 1, plane[0], plane[1] + 1), dtype))
    columns = fenced(random_bits((9, 1, plane[0], 1), dtype))
    for planes in x[..., 1:], x[..., :-1], x[::-1, :, ::-1, 1:], columns:
        for repeats in 2, 3, 40:
            mask = random_bits((9, repeats, *plane), "?")
            assert_same_bits(pyops.where(mask, planes, 0), np.where(mask, planes, 0))


@pytest.mark.parametrize("width", [1, 3, 7, 15, 16])
@pytest.mark.parametrize("mode", MODES)
def test_padded_rows_shorter_than_a_load(width, mode, fenced):
    for rows, pitch in (2, width), (300, width), (300, width + 5), (5, 2 * mmap.PAGESIZE):
        x = fenced(random_bits((2, rows, pitch), "u1"))
        for view in x[..., :width], x[..., -width:], x[:, ::-1, : -width - 1 : -1]:
            widths = (0, 0), (2 * rows + 1, 40), (3, 2)
            expected = np.pad(view, widths, mode)
            out = fenced(random_bits(expected.shape, "u1", 1))
            assert_same_bits(pyops.pad(view, widths, mode, out=out), expected)


@pytest.mark.parametrize("size", range(2, 18))
def test_mirrored_pixels_of_any_size(size, fenced):
    for pixels in 2, 3, 4, 700:
        x = random_bits((2, pixels, size), "u1")
        assert_same_bits(pyops.flip(fenced(x), 1, out=fenced(x)), x[:, ::-1])
        for mode in "reflect", "symmetric":
            for width in 1, 2, 3, pixels, 2 * pixels + 1:
                widths = (0, 0), (width, width), (0, 0)
                expected = np.pad(x, widths, mode)
                out = fenced(random_bits(expected.shape, "u1", 1))
                assert_same_bits(pyops.pad(fenced(x), widths, mode, out=out), expected)
