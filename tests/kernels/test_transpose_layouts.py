"""transpose at sizes that reach the tiles, with every cast."""

import itertools

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pyops
from tests.cases.record import INTEGER_DTYPES
from tests.support.data import assert_same_bits, random_bits, random_numbers
from tests.support.memory import ARRANGEMENTS

LAYOUTS = {
    "a matrix": ((301, 523), (1, 0)),
    "an aligned matrix": ((256, 384), (1, 0)),
    "pixels to planes": ((3, 37, 211, 3), (0, 3, 1, 2)),
    "planes to pixels": ((3, 3, 37, 211), (0, 2, 3, 1)),
    "pairs": ((20001, 2), (1, 0)),
    "seven planes to pixels": ((7, 5003), (1, 0)),
    "to channels last": ((2, 64, 29, 29), (0, 2, 3, 1)),
    "turned pixels": ((2, 83, 131, 3), (0, 2, 1, 3)),
    "heads": ((2, 37, 12, 40), (0, 2, 1, 3)),
    "small matrices": ((2001, 7, 5), (0, 2, 1)),
    "a volume": ((41, 37, 53), (2, 1, 0)),
    "patches": ((2, 3, 5, 16, 6, 16), (0, 2, 4, 3, 5, 1)),
    "many short axes": ((2, 3) * 6, range(11, -1, -1)),
}

FLOATS = [*map(np.dtype, ["f2", ml_dtypes.bfloat16, "f4", "f8"])]
NUMBERS = [np.dtype("?"), *INTEGER_DTYPES, *FLOATS, np.dtype("c8"), np.dtype("c16")]


def check(device, x, axes, dtype=None, given="dense", taken="dense"):
    with np.errstate(over="ignore"):
        expected = np.transpose(x, axes).astype(dtype or x.dtype, order="C")
    out = device.place(random_bits(expected.shape, expected.dtype, seed=1), taken)
    pyops.transpose(device.put(x, given), axes, dtype=dtype, out=out.array)
    assert_same_bits(out.read(), expected)


@pytest.mark.parametrize("dtype", ["u1", "f2", "S3", "f4", "f8", "c16"])
@pytest.mark.parametrize(("shape", "axes"), LAYOUTS.values(), ids=LAYOUTS)
def test_layouts(shape, axes, dtype, device):
    x = random_bits(shape, dtype)
    check(device, x, axes)
    check(device, x, axes, None, "offset by an element", "offset by a byte")
    check(device, x, axes, None, "dense", "offset by a vector")


@pytest.mark.parametrize(("shape", "axes"), LAYOUTS.values(), ids=LAYOUTS)
def test_layouts_with_a_cast(shape, axes, device):
    check(device, random_bits(shape, "u1"), axes, "f4")
    check(device, random_numbers(shape, "f4"), axes, "f2", "pitched", "offset by an element")


def is_safe(source, target):
    if source.kind in "iu" and target.kind in "iu":
        return np.can_cast(source, target)
    rank = {"b": 0, "i": 1, "u": 1, "f": 2, "V": 2, "c": 3}
    return rank[source.kind] <= rank[target.kind]


@pytest.mark.parametrize("source", NUMBERS, ids=str)
def test_every_cast_is_numpys_or_is_refused(source, device):
    x = random_numbers((19, 45), source)
    for target in NUMBERS:
        if not is_safe(source, target):
            with pytest.raises(TypeError, match="cannot cast x of dtype"):
                pyops.transpose(device.put(x), dtype=target)
            continue
        check(device, x, (1, 0), target)
        check(device, x, (0, 1), target, "offset by a byte")
        if source.kind != "V" and target.kind != "V":
            check(device, x.astype(source.newbyteorder()), (0, 1), target)
            check(device, x, (1, 0), target.newbyteorder())


def test_a_double_is_rounded_once(device):
    """By way of float32 these would fall on ties, and go to the even neighbour."""
    for dtype, step in [("f2", 2**-10), (ml_dtypes.bfloat16, 2**-7)]:
        x = np.tile([1 + step / 2 + 2**-40, 1 + 3 * step / 2 - 2**-40, -1e300], (50, 1))
        for lie in ["dense", "offset by a byte"]:
            result = device.download(pyops.transpose(device.put(x, lie), dtype=dtype))
            assert ([1 + step, 1 + step, -np.inf] == result.astype("f8").T).all()


def test_any_byte_but_zero_is_cast_as_one(device):
    x = np.tile(np.uint8([0, 2, 128, 255]), (40, 1)).view("?")
    for dtype in ["u1", "i8", "f2"]:
        assert (
            device.download(pyops.transpose(device.put(x), dtype=dtype)).T == [0, 1, 1, 1]
        ).all()


@given(data=st.data())
def test_random_layouts(data, device):
    room, shape = 40_000, []
    for most in data.draw(st.lists(st.sampled_from([3, 9, 40, 300]), min_size=2, max_size=5)):
        shape.append(data.draw(st.integers(1, min(most, room))))
        room //= shape[-1]
    dtypes = [(d, None) for d in ["u1", "f2", "S3", "f4", "S6", "f8", "S12", "c16"]]
    source, target = data.draw(st.sampled_from([*dtypes, ("u1", "f2"), ("f8", "f4"), ("i2", "c8")]))
    axes = data.draw(st.permutations(range(len(shape))))
    given, taken = (data.draw(st.sampled_from(ARRANGEMENTS)) for _ in range(2))
    x = (random_numbers if target else random_bits)(shape, source)
    check(device, x, axes, target, given, taken)


def test_a_broadcast_input(device):
    x = random_bits((67, 1, 45), "i2")
    wide = device.broadcast(x, (67, 9, 45))
    for axes, dtype in itertools.product(itertools.permutations(range(3)), ["i2", "f4"]):
        expected = np.broadcast_to(x, (67, 9, 45)).transpose(axes).astype(dtype)
        assert_same_bits(device.download(pyops.transpose(wide, axes, dtype=dtype)), expected)
