"""Pad and flip at sizes that reach the tuned kernels, several blocks and several threads."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pyops
from tests.cases.pad import MODES, constant_for, reference
from tests.support.data import assert_same_bits, random_bits
from tests.support.memory import ARRANGEMENTS
from tests.support.threads import using_threads

WIDTHS = ["u1", "f2", "f4", "f8", "c16"]

PADS = {
    "long rows": ((7, 1031), [(2, 1), (3, 5)]),
    "aligned rows": ((3, 5, 512), [(0, 0), (0, 2), (16, 32)]),
    "wide pads": ((5, 301), [(0, 1), (700, 333)]),
    "pads of many periods": ((3, 3), [(1, 0), (2500, 1700)]),
    "medium planes": ((7, 64, 64), [(0, 0), (1, 1), (1, 1)]),
    "small planes": ((701, 7, 5), [(0, 0), (1, 2), (1, 1)]),
    "cropped planes": ((301, 9, 11), [(0, 0), (-1, 1), (2, -3)]),
    "short rows": ((3001, 5), [(2, 2), (1, 2)]),
    "pixels": ((2, 9, 401, 3), [(0, 0), (3, 1), (3, 2), (0, 0)]),
    "wide pads of pixels": ((3, 61, 3), [(4, 1), (150, 47), (0, 0)]),
    "wide pads of cropped pixels": ((3, 61, 4), [(4, 1), (47, 150), (-1, 0)]),
    "wide pads of short rows": ((3, 150, 13), [(0, 0), (350, 64), (24, 7)]),
    "wide pads of channels": ((2, 9, 75, 37), [(0, 0), (11, 2), (5, 119), (0, 0)]),
    "volumes": ((3, 37, 31, 29), [(0, 0), (1, 2), (3, 1), (2, 4)]),
    "a batch of large volumes": ((9, 23, 31, 67), [(0, 0), (1, 2), (30, 1), (2, 40)]),
    "an added channel": ((5, 1201, 3), [(0, 0), (0, 0), (0, 1)]),
    "a dropped channel": ((5, 1201, 4), [(1, 0), (2, 1), (0, -1)]),
    "every axis of five": ((3, 2, 4, 3, 131), [(1, 1)] * 5),
}

FLIPS = {
    "rows": ((9, 1785), 1),
    "one long axis": ((40001,), 0),
    "mirrored pixels": ((2, 5, 643, 3), 2),
    "turned pixels": ((2, 5, 643, 3), (1, 2)),
    "channels": ((7, 1001, 3), 2),
    "pixels and channels apart": ((5, 3, 333, 5), (1, 3)),
    "outer axes": ((3, 6, 11, 128), (1, 2)),
    "small planes": ((501, 6, 7), 1),
    "small planes, in reverse": ((7, 105, 10, 11), (1, 3)),
    "short rows": ((1501, 13), 1),
}


def check_with_and_without_out(device, x, expected, call):
    assert_same_bits(device.download(call(device.put(x))), expected)
    out = device.place(np.zeros_like(expected), "offset by an element")
    call(device.put(x, "offset by an element"), out=out.array)
    assert_same_bits(out.read(), expected)


@pytest.mark.parametrize("dtype", WIDTHS)
@pytest.mark.parametrize(("shape", "widths"), PADS.values(), ids=PADS)
def test_pad(shape, widths, dtype, device):
    x = random_bits(shape, dtype)
    for options in [*((mode,) for mode in MODES), ("constant", constant_for(dtype))]:
        expected = reference(x, widths, *options)
        check_with_and_without_out(
            device, x, expected, lambda a, o=options, **more: pyops.pad(a, widths, *o, **more)
        )


@pytest.mark.parametrize("dtype", [*WIDTHS, "S3"])
@pytest.mark.parametrize(("shape", "axis"), FLIPS.values(), ids=FLIPS)
def test_flip(shape, axis, dtype, device):
    x = random_bits(shape, dtype)
    check_with_and_without_out(
        device, x, np.flip(x, axis), lambda a, **more: pyops.flip(a, axis, **more)
    )


@pytest.mark.parametrize("threads", [1, 2, 7])
@pytest.mark.parametrize("name", PADS)
def test_threads_split_the_work_anywhere(name, threads):
    shape, widths = PADS[name]
    one = reference(np.zeros(shape, "u1"), widths).size
    x = random_bits((shape[0] * (1 + (2 << 20) // one), *shape[1:]), "u1")
    with using_threads(threads):
        for mode in ("constant", "reflect"):
            assert_same_bits(pyops.pad(x, widths, mode), reference(x, widths, mode))


@pytest.mark.parametrize("batch", [8, 9, 11, 37])
@pytest.mark.parametrize("dtype", ["u1", "f4"])
def test_a_batch_of_strided_items(batch, dtype, device):
    x, widths = random_bits((batch, 7, 45), dtype), [(0, 0), (2, 1), (0, 3)]
    for lie in ARRANGEMENTS:
        given = device.put(x, lie)
        assert_same_bits(device.download(pyops.flip(given, (0, 2))), np.flip(x, (0, 2)))
        for mode in "constant", "reflect":
            padded = pyops.pad(given, widths, mode)
            assert_same_bits(device.download(padded), reference(x, widths, mode))


def test_reference_is_numpy_pad():
    x = random_bits((3, 4, 5), "i4")
    widths = [(1, 7), (0, 2), (11, 3)]
    for mode in MODES:
        assert_same_bits(reference(x, widths, mode), np.pad(x, widths, mode))


@st.composite
def arrays(draw):
    """Small axes, and at most one long one anywhere among them."""
    shape = draw(st.lists(st.integers(1, 6), min_size=1, max_size=4))
    if draw(st.booleans()):
        shape[draw(st.integers(0, len(shape) - 1))] = draw(st.integers(0, 300))
    return random_bits(shape, draw(st.sampled_from([*WIDTHS, "u1", "S3", "S12"])))


arrangements = st.sampled_from(["dense"] * 4 + list(ARRANGEMENTS))


@given(x=arrays(), lies=st.tuples(arrangements, arrangements), data=st.data())
def test_random_pads(x, lies, data, device):
    wide = data.draw(st.integers(0, 2 * x.ndim))
    widths, modes = [], []
    for axis, n in enumerate(x.shape):
        width = st.just(0) | st.integers(-(n // 3), 100 if axis == wide else 3)
        widths.append(data.draw(st.just((0, 0)) | st.tuples(width, width)))
        modes.append(data.draw(st.sampled_from(MODES)) if n else "constant")
    constant = constant_for(x.dtype) if "constant" in modes and data.draw(st.booleans()) else None
    expected = reference(x, widths, modes, constant)
    out = device.place(random_bits(expected.shape, x.dtype, seed=1), lies[1])
    pyops.pad(device.put(x, lies[0]), widths, modes, constant, out=out.array)
    assert_same_bits(out.read(), expected)


@given(x=arrays(), lies=st.tuples(arrangements, arrangements), data=st.data())
def test_random_flips(x, lies, data, device):
    axes = tuple(data.draw(st.sets(st.integers(0, x.ndim - 1))))
    out = device.place(random_bits(x.shape, x.dtype, seed=1), lies[1])
    pyops.flip(device.put(x, lies[0]), axes, out=out.array)
    assert_same_bits(out.read(), np.flip(x, axes))
