"""crop and crop_grad on layouts that reach each of their kernels."""

import ml_dtypes
import numpy as np
import pytest

import pyops
from tests.cases.crop import MODES, grad_reference, reference
from tests.support.data import (
    assert_close,
    assert_same_bits,
    assert_same_values,
    random_bits,
    random_numbers,
    random_summands,
)
from tests.support.memory import ARRANGEMENTS
from tests.support.threads import assert_repeatable

# The source's shape, the axes, the window, and the permutation.
LAYOUTS = {
    "pixels": ((5, 37, 41, 3), (1, 2), (32, 24), None),
    "pixels to planes": ((5, 37, 41, 3), (1, 2), (33, 40), (0, 3, 1, 2)),
    "planes": ((3, 4, 19, 70), (2, 3), (21, 67), None),
    "planes to pixels": ((3, 5, 19, 30), (2, 3), (16, 16), (0, 2, 3, 1)),
    "wide pixels": ((2, 9, 11, 80), (1, 2), (9, 7), None),
    "tall planes": ((2, 270, 140), (1, 2), (261, 131), None),
    "long rows": ((3, 20_011), (1,), (17_003,), None),
    "stereo": ((3, 5003, 2), (1,), (4099,), None),
    "volumes": ((2, 13, 18, 35), (1, 2, 3), (9, 20, 33), None),
    "many repeats": ((4, 3, 2), (1, 2), (40, 50), None),
    "the batch last": ((9, 12, 13), (1, 2), (5, 6), (1, 2, 0)),
    "many axes": ((2, 3, 2, 3, 2, 3, 2, 3), (1, 2, 3, 4, 5, 6, 7), (2,) * 7, None),
    "many windows": ((700, 5, 6), (1, 2), (4, 4), None),
}
each_layout = pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)


def drawn(layout, seed, sources=None):
    """Random arguments. Some windows lie inside, and others cross an edge or miss the source."""
    shape, axes, window, permute = layout
    rng, count = np.random.default_rng(seed), shape[0] if sources is None else 2 * shape[0] + 1
    room = np.array([shape[axis] for axis in axes]) - window
    reach = rng.choice([0, 2, 2, 100], (count, 1))
    start = rng.integers(np.minimum(room, 0) - reach, np.maximum(room, 0) + reach + 1)
    options = {"flip": rng.random(start.shape) < 0.5}
    if sources is not None:
        options["samples"] = rng.integers(-sources, sources, count)
    return start, options, {"axes": axes, "permute": permute}


def on(device, options):
    return {name: device.put(value) for name, value in options.items()}


@each_layout
@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "c16", "S3"])
def test_moves(layout, dtype, device):
    x, window = random_bits(layout[0], dtype), layout[2]
    for seed, mode in enumerate(MODES):
        start, data, options = drawn(layout, seed, len(x) if seed % 2 else None)
        constant = random_bits(1, dtype)[0] if mode == "constant" else None
        expected = reference(x, start, window, mode, constant, **data, **options)
        given = device.put(x), device.put(start), window, mode, constant
        result = pyops.crop(*given, **on(device, data), **options)
        assert_same_bits(device.download(result), expected)


CASTS = ["u1 f2", "u1 f4", "i2 f4", "f4 bfloat16", "f2 f8", "f8 f4", ">f4 f4", "? f4", "f4 c8"]


@each_layout
@pytest.mark.parametrize("cast", CASTS)
def test_normalised(layout, cast, device):
    source, target = (getattr(ml_dtypes, name, name) for name in cast.split())
    x, (shape, axes, window, _) = random_numbers(layout[0], source), layout
    for seed, mode in enumerate(["constant", "reflect"]):
        start, data, options = drawn(layout, seed)
        spread = [1 if axis in axes or axis == seed - 1 else n for axis, n in enumerate(shape)]
        data["mean"], data["std"] = (
            np.random.default_rng(0).uniform(1, 9, (2, *spread)).astype("f4")
        )
        expected = reference(x, start, window, mode, dtype=target, **data, **options)
        given = device.put(x), device.put(start), window, mode
        result = pyops.crop(*given, dtype=target, **on(device, data), **options)
        assert_close(device.download(result), expected, 2)


@each_layout
@pytest.mark.parametrize("arrangement", ARRANGEMENTS)
def test_any_strides_and_a_wider_integer(layout, arrangement, device):
    x, window = random_bits(layout[0], "i2"), layout[2]
    start, data, options = drawn(layout, 0)
    expected = reference(x, start, window, "symmetric", dtype="i8", **data, **options)
    for lies in (arrangement, "dense"), ("dense", arrangement):
        out = device.place(random_bits(expected.shape, "i8"), lies[1])
        given = device.put(x, lies[0]), start, window, "symmetric"
        pyops.crop(*given, dtype="i8", out=out.array, **data, **options)
        assert_same_bits(out.read(), expected)


@each_layout
@pytest.mark.parametrize("dtype", ["u1", "f2", "f4"])
@pytest.mark.parametrize("lie", ["offset by an element", "offset by a vector", "pitched"])
def test_a_result_that_begins_inside_a_sector(layout, dtype, lie, device):
    x, window = random_bits(layout[0], "u1"), layout[2]
    start, data, options = drawn(layout, 1)
    expected = reference(x, start, window, "constant", 7, dtype=dtype, **data, **options)
    out = device.place(random_bits(expected.shape, dtype), lie)
    given = device.put(x), start, window, "constant", 7
    pyops.crop(*given, dtype=dtype, out=out.array, **data, **options)
    assert_same_bits(out.read(), expected)


@each_layout
def test_lists(layout, device):
    shape, axes, window, _ = layout
    start, data, options = drawn(layout, 0)
    x = [
        random_bits(
            [max(n - k % 4, 1) if a in axes else n for a, n in enumerate(shape)][1:], "u1", k
        )
        for k in range(shape[0])
    ]
    arrays = [
        device.put(each, ARRANGEMENTS[k % 8] * (k > 2) or "dense") for k, each in enumerate(x)
    ]
    expected = reference(x, start, window, "reflect", dtype="f4", **data, **options)
    result = pyops.crop(arrays, start, window, "reflect", dtype="f4", **data, **options)
    assert_same_bits(device.download(result), expected)


@each_layout
@pytest.mark.parametrize(
    ("dtype", "arrangement"), [("f2", "dense"), ("f4", "dense"), ("c16", "offset by a byte")]
)
def test_sums(layout, dtype, arrangement, device):
    for seed, mode in enumerate(MODES):
        shape = (1, *layout[0][1:]) if seed == 4 else layout[0]
        start, data, options = drawn(layout, seed, shape[0] if seed % 2 else None)
        windows = reference(np.zeros(shape, "?"), start, layout[2], mode, **data, **options)
        grad = random_summands(windows.shape, dtype)
        out = device.place(random_bits(shape, dtype), arrangement)
        given = device.put(grad), device.put(start), shape, mode
        pyops.crop_grad(*given, out=out.array, **on(device, data), **options)
        assert_same_values(out.read(), grad_reference(grad, start, shape, mode, **data, **options))


def test_overlapping_windows_give_the_same_bits_every_time(device):
    start, data, _ = drawn(((900, 40, 50), (1, 2), (16, 16), None), 0, 3)
    grad = device.put(random_numbers((len(start), 16, 16), "f4"))
    assert_repeatable(
        lambda: device.download(pyops.crop_grad(grad, start, (3, 40, 50), "edge", **data))
    )


def test_a_division_is_rounded_once(device):
    """The quotients are those of IEEE division, whatever way a kernel finds them."""
    x = np.arange(256, dtype="u1").reshape(1, 16, 16, 1).repeat(64, 3)
    mean, std = np.random.default_rng(0).uniform(0.1, 200, (2, 64)).astype("f4")
    result = pyops.crop(device.put(x), [[0, 0]], 16, axes=(1, 2), mean=mean, std=std)
    assert_same_bits(device.download(result), (x - mean) / std)
