"""pack, unpack, masks, flips by length and rolls, on layouts that reach each of their kernels."""

import numpy as np
import pytest

import pyops
from pyops._core.invoke import bind
from pyops._ops.sequences.pack_primitives import Pack
from tests.cases import roll, sequences
from tests.cases.sequences import REPEATING_MODES, SIDES
from tests.support.data import assert_same_bits, assert_same_values, random_bits, random_summands
from tests.support.threads import assert_repeatable

# A padded shape and a dtype. Above 1,024 samples their starts are found in several steps.
LAYOUTS = {
    "whole vectors": ((9, 31, 8), "f4"),
    "odd bytes": ((40, 701), "u1"),
    "odd words": ((40, 333), "i4"),
    "pixels": ((7, 150, 3), "u1"),
    "many rows of a few bytes": ((2100, 5), "u1"),
    "many rows of less than a word": ((1100, 3), "u1"),
    "many rows of many bytes": ((1030, 1301), "u1"),
    "many rows of halves": ((1100, 37), "f2"),
    "many rows of pixels": ((1100, 9, 3), "u1"),
    "many rows of ids": ((1030, 70), "i8"),
    "many rows of vectors": ((1100, 3), "c16"),
    "many long rows": ((1030, 2, 263), "i4"),
}
each_layout = pytest.mark.parametrize(("shape", "dtype"), LAYOUTS.values(), ids=LAYOUTS)

# How the input lies, how the result does, the side, and whether some lengths are bad.
VARIANTS = [
    ("dense", "dense", "after", False),
    ("offset by an element", "offset by an element", "before", False),
    ("offset by an element", "dense", "before", True),
    ("pitched", "fortran", "after", True),
]
each_variant = pytest.mark.parametrize(("lie", "out_lie", "side", "wild"), VARIANTS)


def random_lengths(shape, wild=False):
    """With a long run of empty samples, which a search has to pass."""
    rng = np.random.default_rng(shape)
    lengths = rng.integers(0, shape[1] + 1, shape[0])
    lengths[shape[0] // 3 : shape[0] // 2] = 0
    if wild:
        lengths[::3] = rng.integers(-shape[1], 4 * shape[1], len(lengths[::3]))
    return lengths


def check(device, out_lie, expected, function, *args, **options):
    out = device.place(random_bits(expected.shape, expected.dtype, 5), out_lie)
    function(*args, out=out.array, **options)
    assert_same_bits(out.read(), expected)


@each_layout
@each_variant
def test_pack(shape, dtype, lie, out_lie, side, wild, device):
    x, lengths = random_bits(shape, dtype), random_lengths(shape, wild)
    total = int(lengths.clip(0, shape[1]).sum()) + (-3 if wild else 50)
    expected = sequences.pack_reference(x, lengths, total, side=side)
    arrays = device.put(x, lie), device.put(lengths)
    check(device, out_lie, expected, pyops.pack, *arrays, total, side=side, check=not wild)


@each_layout
@each_variant
@pytest.mark.parametrize("by", ["lengths", "offsets"])
def test_unpack(shape, dtype, lie, out_lie, side, wild, by, device):
    lengths = random_lengths(shape, wild)
    values = random_bits((lengths.sum() + (-3 if wild else 9), *shape[2:]), dtype)
    given = lengths if by == "lengths" else np.cumsum([2, *lengths], dtype="i4")
    options = {"length": shape[1], "constant": 7, "side": side, "check": not wild}
    expected = sequences.unpack_reference(values, **{by: given}, **options)
    options[by] = device.put(given)
    check(device, out_lie, expected, pyops.unpack, device.put(values, lie), **options)


@pytest.mark.parametrize("shape", [(40, 301), (9, 31, 8), (30, 20, 3), (1030, 4)], ids=str)
@pytest.mark.parametrize("mode", ["constant", *REPEATING_MODES])
@pytest.mark.parametrize("side", SIDES)
def test_each_mode_and_its_gradient(shape, mode, side, device):

    lengths = np.abs(random_lengths(shape, wild=True))
    lengths[:3] = 1, 2, 3
    total, on_device = int(lengths.sum()) + 2, device.put(lengths)
    sources = sequences.unpack_sources(
        sequences.starts_of(lengths, None, total), shape[1], mode, side
    )
    values = random_bits((total, *shape[2:]), "u2")
    expected = sequences.unpack_reference(values, lengths, shape[1], mode, side=side)
    arguments = device.put(values), on_device, shape[1], mode
    check(device, "dense", expected, pyops.unpack, *arguments, side=side)

    gradient = Pack(total, side, True, mode, trims=True)
    for dtype in "f2", "f4", "c16":
        grad = random_summands(shape, dtype)
        sums = np.zeros(values.shape, np.result_type(dtype, "f8"))
        np.add.at(sums, sources[sources >= 0], grad[sources >= 0])
        given = device.put(grad)
        actual = assert_repeatable(lambda g=given: device.download(bind(gradient, g, on_device)))
        assert_same_values(actual, sums.astype(dtype))


@each_layout
@each_variant
def test_flip_and_mask(shape, dtype, lie, out_lie, side, wild, device):
    x, lengths = random_bits(shape, dtype), random_lengths(shape, wild)
    for batch_axis, own in (0, x), (1, x.swapaxes(0, 1)):
        options = {"batch_axis": batch_axis, "check": not wild}
        expected = sequences.flip_reference(own, 1 - batch_axis, lengths=lengths, **options)
        arguments = device.put(own, lie), 1 - batch_axis
        check(
            device,
            out_lie,
            expected,
            pyops.flip,
            *arguments,
            lengths=device.put(lengths),
            **options,
        )
    lengths = np.abs(lengths)
    expected = sequences.mask_reference(lengths, shape[1], side=side)
    check(device, out_lie, expected, pyops.sequence_mask, device.put(lengths), shape[1], side=side)


@each_layout
@pytest.mark.parametrize(("lie", "out_lie"), [variant[:2] for variant in VARIANTS])
def test_roll(shape, dtype, lie, out_lie, device):
    x = random_bits(shape, dtype)
    given, inner = device.put(x, lie), tuple(range(1, x.ndim))
    for shift, axis in (2, 1), (-1, inner), (4, (0, *inner)), (1234, None):
        check(device, out_lie, roll.reference(x, shift, axis), pyops.roll, given, shift, axis)
    shifts = random_bits((shape[0], 1), "i2")
    for axis in 1, inner, None:
        expected = roll.reference(x, shifts, axis)
        check(device, out_lie, expected, pyops.roll, given, device.put(shifts), axis)


@pytest.mark.parametrize("features", [(), (300,)], ids=["tiles", "rows"])
def test_more_samples_than_one_step_adds_up(features, device):
    """On CUDA the sums of the tiles, or the lengths, are themselves added up in parts."""
    lengths = random_lengths((5000 if features else 1_100_000, 2))
    mask = np.arange(2) < lengths[:, None]
    x = random_bits((*mask.shape, *features), "i4")
    packed = pyops.pack(device.put(x), device.put(lengths))
    assert_same_bits(device.download(packed), x[mask])
    x[~mask] = 0
    for given in {"lengths": lengths}, {"offsets": np.cumsum(np.r_[0, lengths])}:
        on_device = {name: device.put(array) for name, array in given.items()}
        assert_same_bits(device.download(pyops.unpack(packed, **on_device)), x)


@pytest.mark.parametrize("position", [0, 4321, 8999])
def test_a_bad_length_is_found_among_many(position, device):
    x, lengths = device.put(np.zeros((9000, 2), "u1")), np.ones(9000, "i8")
    with pytest.raises(ValueError, match=f"position {position} takes the sum"):
        pyops.pack(x, device.put(lengths), position)
    lengths[position] = -1
    with pytest.raises(ValueError, match=f"-1 at position {position} is negative"):
        pyops.pack(x, device.put(lengths), 9000)
    with pytest.raises(ValueError, match=f"at position {position + 1} is less than"):
        pyops.unpack(x, offsets=device.put(np.cumsum([1, *lengths])), length=1)


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "f8", "S3"])
@pytest.mark.parametrize("shape", [(2,) * 14, (5, 3, 2, 3, 2, 3), (7, 900, 2, 3, 4)])
def test_rolls_of_many_short_axes(device, dtype, shape):
    x, axes = random_bits(shape, dtype), tuple(range(1, len(shape)))
    shifts = np.random.default_rng(0).integers(-4, 5, (len(x), len(axes)))
    expected = x.copy()
    for k, axis in enumerate(axes):
        expected = np.stack(
            [np.roll(own, shifts[n, k], axis - 1) for n, own in enumerate(expected)]
        )
    assert_same_bits(device.download(pyops.roll(device.put(x), device.put(shifts), axes)), expected)
    shared = pyops.roll(device.put(x[:1].repeat(3, 0)), shifts[0].tolist(), axes)
    assert_same_bits(device.download(shared), expected[:1].repeat(3, 0))
    assert_same_bits(device.download(pyops.roll(device.put(x, "fortran"), 5)), np.roll(x, 5))
