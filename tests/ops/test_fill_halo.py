import hypothesis
import hypothesis.strategies as st
import numpy as np
import pytest

import pyops
from tests.cases.pad import MODES, constant_for, reference
from tests.cases.record import MOVED_DTYPES
from tests.support.data import assert_same_bits, random_bits
from tests.support.memory import ARRANGEMENTS


def check(device, shape, dtype, widths, mode, constant=None, arrangement="dense"):
    widths = np.broadcast_to(widths, (len(shape), 2)).tolist()
    a = random_bits([n + sum(pair) for n, pair in zip(shape, widths, strict=True)], dtype)
    interior = a[tuple(slice(pair[0], pair[0] + n) for n, pair in zip(shape, widths, strict=True))]
    placed = device.place(a, arrangement)
    given = device.put(constant) if isinstance(constant, np.ndarray) else constant
    assert pyops.fill_halo(placed.array, widths, mode, given) is placed.array
    assert_same_bits(placed.read(), reference(interior, widths, mode, constant))


@pytest.mark.parametrize("dtype", MOVED_DTYPES, ids=str)
def test_the_halo_is_the_interiors_padding(dtype, device):
    for mode in MODES:
        check(device, (3, 4, 19), dtype, [(1, 0), (2, 3), (4, 1)], mode)
        check(device, (2, 1, 5), dtype, [(9, 14), (2, 2), (3, 45)], mode)
    check(device, (3, 4, 5), dtype, 2, ["wrap", "constant", "edge"], constant_for(dtype))
    check(device, (3, 4, 5), dtype, [(1, 2), (2, 1), (0, 0)], "constant", random_bits(5, dtype))


@pytest.mark.parametrize("arrangement", ARRANGEMENTS)
@pytest.mark.parametrize("mode", MODES)
def test_the_array_may_lie_in_any_way(arrangement, mode, device):
    check(device, (6, 50, 3), "f2", [(2, 2), (3, 1), (0, 0)], mode, arrangement=arrangement)
    check(device, (5, 6, 70), "f8", 2, mode, arrangement=arrangement)


_AXIS = st.tuples(st.integers(1, 9), st.integers(0, 20), st.integers(0, 20), st.sampled_from(MODES))


@hypothesis.given(axes=st.lists(_AXIS, min_size=1, max_size=3), dtype=st.sampled_from(["u1", "f4"]))
def test_random_layouts(axes, dtype, device):
    check(
        device,
        [axis[0] for axis in axes],
        dtype,
        [axis[1:3] for axis in axes],
        [axis[3] for axis in axes],
    )


def test_each_kind_of_array_is_changed_in_place(library):
    for seed in range(2):  # a repeated call takes a shorter path
        values = random_bits((5, 6), "f4", seed)
        a = library.put(values)
        if not library.writable:
            with pytest.raises(TypeError, match="a is a JAX array, which cannot be written"):
                pyops.fill_halo(a, 1)
            return
        assert pyops.fill_halo(a, 1, "wrap", axes=1) is a
        expected = np.pad(values[:, 1:-1], ((0, 0), (1, 1)), "wrap")
        assert_same_bits((library.read_back or library.get)(a), expected)


@pytest.mark.parametrize(
    ("arguments", "pattern"),
    [
        ((2, "wrap"), r"a halo of \(2, 2\) leaves axis 0 no interior"),
        (([(0, 0), (9, 0)],), "leaves axis 1 no interior"),
        (((1, -1),), "a halo cannot crop"),
        ((1, "mean"), "mode 'mean' is not supported here"),
        ((1, "edge", 4), "constant is 4, but mode 'edge' does not use it"),
    ],
)
def test_bad_arguments_are_named_and_change_nothing(arguments, pattern, device):
    values = random_bits((4, 5), "f4")
    a = device.place(values)
    with pytest.raises(ValueError, match=pattern):
        pyops.fill_halo(a.array, *arguments)
    assert_same_bits(a.read(), values)


def test_the_array_must_be_writable():
    a = np.zeros((4, 5))
    pyops.fill_halo(a, 1)
    with pytest.raises(ValueError, match="a may overlap constant"):
        pyops.fill_halo(a, 1, constant=a[1])
    with pytest.raises(TypeError, match="a must be an array, not list"):
        pyops.fill_halo(a.tolist(), 1)
    a.flags.writeable = False
    with pytest.raises(ValueError, match="a is read-only"):
        pyops.fill_halo(a, 1)
