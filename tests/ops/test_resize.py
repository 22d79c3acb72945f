"""resize against other libraries, and the faults that they have had."""

import ml_dtypes
import numpy as np
import pytest

import pyops
from tests.cases.resize import METHODS, matrix
from tests.support.data import random_numbers

IMAGE = np.random.default_rng(0).uniform(0, 255, (37, 53)).astype("f4")
SHAPES = pytest.mark.parametrize("shape", [(16, 21), (80, 131), (12, 97)])


@pytest.fixture
def resize(device):
    def call(x, *args, **options):
        return device.download(pyops.resize(device.put(x), *args, **options))

    return call


def assert_alike(found, expected):
    np.testing.assert_allclose(found, np.squeeze(expected), atol=5e-3)


@SHAPES
@pytest.mark.parametrize("method", ["nearest", "linear", "cubic", "lanczos"])
def test_pillow_and_its_box(resize, method, shape):
    image = pytest.importorskip("PIL.Image")
    theirs = {"linear": "BILINEAR", "cubic": "BICUBIC"}.get(method, method.upper())
    source, resample = image.fromarray(IMAGE), image.Resampling[theirs]
    found = resize(IMAGE, shape, method, start=[3.3, 5.7], extent=[30.1, 41.9])
    assert_alike(found, source.resize(shape[::-1], resample, (5.7, 3.3, 47.6, 33.4)))
    if method != "nearest":  # it rounds ties otherwise
        assert_alike(resize(IMAGE, shape, resample), source.resize(shape[::-1], resample))


@SHAPES
@pytest.mark.parametrize("method", ["linear", "cubic", "lanczos"])
@pytest.mark.parametrize("antialias", [False, True])
def test_jax(resize, method, antialias, shape):
    jax = pytest.importorskip("jax")
    with jax.default_matmul_precision("highest"):
        expected = jax.image.resize(IMAGE, shape, method.replace("os", "os3"), antialias)
    assert_alike(resize(IMAGE, shape, method, antialias=antialias), expected)
    if method != "lanczos":
        member = jax.image.ResizeMethod[method.upper()]
        assert_alike(resize(IMAGE, shape, member, antialias=antialias), expected)


@SHAPES
def test_opencv(resize, shape):
    cv2 = pytest.importorskip("cv2")
    flags = {"linear": cv2.INTER_LINEAR, "opencv-cubic": cv2.INTER_CUBIC}
    for method, flag in (flags | ({"area": cv2.INTER_AREA} if shape == (16, 21) else {})).items():
        expected = cv2.resize(IMAGE, shape[::-1], interpolation=flag)
        assert_alike(resize(IMAGE, shape, method, antialias=False), expected)
    found = resize(IMAGE, shape, "nearest", start=1e-9 - np.divide(IMAGE.shape, shape) / 2)
    assert_alike(found, cv2.resize(IMAGE, shape[::-1], interpolation=cv2.INTER_NEAREST))


@SHAPES
def test_torch(resize, shape):
    torch = pytest.importorskip("torch")

    def theirs(mode, x=IMAGE, size=shape, **options):
        return torch.nn.functional.interpolate(
            torch.tensor(x)[None, None], size, mode=mode, **options
        )

    assert_alike(resize(IMAGE, shape), theirs("bilinear", antialias=True))
    assert_alike(resize(IMAGE, shape, "bilinear", antialias=False), theirs("bilinear"))
    assert_alike(resize(IMAGE, shape, "bicubic"), theirs("bicubic", antialias=True))
    assert_alike(resize(IMAGE, shape, "opencv-cubic", antialias=False), theirs("bicubic"))
    assert_alike(resize(IMAGE, (12, 97), "nearest"), theirs("nearest-exact", size=(12, 97)))

    box = resize(IMAGE, shape, start=[3, 5], extent=[30, 41], crop_first=True)
    assert_alike(box, theirs("bilinear", IMAGE[3:33, 5:46], antialias=True))  # resized_crop
    step = np.subtract(IMAGE.shape, 1) / np.subtract(shape, 1)
    corners = resize(IMAGE, shape, start=0.5 - step / 2, extent=step * shape, antialias=False)
    assert_alike(corners, theirs("bilinear", align_corners=True))
    scaled = np.floor(np.multiply(IMAGE.shape, 1.7)).astype(int)
    assert_alike(
        resize(IMAGE, scaled, extent=scaled / 1.7), theirs("bilinear", size=None, scale_factor=1.7)
    )


def test_shrinking_skips_no_cell_and_nothing_shifts(resize):
    assert resize(np.float32([0, 255] * 8), 4)[1:3].tolist() == [127.5, 127.5]
    assert resize(np.float32([0, 4]), 4).tolist() == [0, 1, 3, 4]


def test_labels_pass_through_no_float(resize):
    assert resize(np.array([2**62 + 1]), 2, "nearest").tolist() == [2**62 + 1] * 2
    found = resize(np.uint8([7]), 2, "nearest", 2**62 + 1, extent=4, start=-0.5, dtype="int64")
    assert found.tolist() == [7, 2**62 + 1]


def test_overshoot_does_not_wrap(resize):
    found = resize(np.uint8([0, 0, 255, 255]), 8, "cubic")
    assert (found[0], found[-1], sorted(found)) == (0, 255, [*found])
    assert resize(np.uint8([0, 0, 255, 255]), 8, "cubic", dtype="f4").max() == 255


@pytest.mark.parametrize("method", METHODS[1:])
@pytest.mark.parametrize(("cells", "length"), [(20_000, 1), (20_000, 3), (1, 5_000)])
def test_any_ratio(device, resize, method, cells, length):
    x, (weights, _) = random_numbers(cells, "f8"), matrix(cells, length, method)
    np.testing.assert_allclose(resize(x, length, method), weights @ x, 1e-7, 1e-9)
    dx = pyops.resize_grad(device.put(np.ones(length)), cells, method)
    np.testing.assert_allclose(device.download(dx), weights.sum(0), 1e-7, 1e-12)


def test_a_long_axis_is_as_exact_as_a_short_one(resize):
    cells = 3 * 10**7
    found = resize(np.arange(float(cells)), 100, start=cells - 60, extent=50)
    np.testing.assert_array_equal(found, cells - 60.25 + np.arange(100) / 2)


def test_a_half_precision_sum_does_not_stall(device):
    dx = pyops.resize_grad(device.put(np.ones(5000, ml_dtypes.bfloat16)), 1)
    assert device.download(dx).tolist() == [4992]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(30, 30), (60, 90), (10, 12)])
@pytest.mark.parametrize("windows", [{}, {"start": 0}])
def test_a_nan_reaches_only_the_cells_that_cover_it(resize, method, shape, windows):
    x = np.ones((30, 30), "f4")
    x[14, 10] = np.nan
    rows, columns = [abs(matrix(30, m, method)[0]) > 1e-9 for m in shape]
    found = np.isnan(resize(x, shape, method, **windows))
    assert found[np.outer(rows[:, 14], columns[:, 10])].all()
    spans = [
        np.maximum.accumulate(w, 1) & np.maximum.accumulate(w[:, ::-1], 1)[:, ::-1]
        for w in (rows, columns)
    ]
    assert not found[~np.outer(spans[0][:, 14], spans[1][:, 10])].any()


def test_an_infinity_stays_one(resize):
    assert resize(np.float32([1, 1, np.inf, np.inf]), 8).tolist() == [1] * 3 + [np.inf] * 5


def test_lists_of_numbers():
    assert pyops.resize([0.0, 4.0], 4).tolist() == [0, 1, 3, 4]
    assert pyops.resize([[0.0, 4.0]], (2, 4)).tolist() == [[0, 1, 3, 4]] * 2
    assert pyops.resize([[0.0, 4.0], [2.0]], 4).tolist() == [[0, 1, 3, 4], [2] * 4]


def test_windows_have_no_gradient():
    torch, jax = pytest.importorskip("torch"), pytest.importorskip("jax")
    with pytest.raises(NotImplementedError, match="no gradient in start"):
        pyops.resize(torch.ones(3), 2, start=torch.zeros(1, requires_grad=True))
    with pytest.raises(NotImplementedError, match="no gradient in extent"):
        jax.grad(lambda extent: pyops.resize(jax.numpy.ones(3), 2, extent=extent).sum())(2.0)


def test_only_nearest_keeps_a_mask():
    x = np.ma.array([1.0, 2.0], mask=[False, True])
    assert pyops.resize(x, 4, "nearest").mask.tolist() == [False, False, True, True]
    with pytest.raises(TypeError, match="only the method 'nearest'"):
        pyops.resize(x, 4)
