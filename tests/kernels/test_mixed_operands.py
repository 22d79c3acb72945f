"""Large operands that disagree in order or dtype give what their plain copies give."""

import itertools

import numpy as np
import pytest

import pyops
from tests import cases
from tests.cases.pad import MODES
from tests.support.arrays import random_arrays
from tests.support.data import assert_close, assert_same_bits, random_bits
from tests.support.threads import using_threads

# Enough cells to be reordered, and for a CPU to cut them into pieces.
SHAPES = [(523, 701), (3, 37, 53, 61)]

CALLS = {
    "flip": lambda a, **k: pyops.flip(a.x, (0, -1), **k),
    "pad": lambda a, **k: pyops.pad(a.x, (2, -1), "reflect", axes=(0, -1), **k),
    "pad_grad": lambda a, **k: pyops.pad_grad(a.x, (1, 2), "edge", axes=-1, **k),
    "abs": lambda a, **k: pyops.abs(a.x, **k),
    "abs_grad": lambda a, **k: pyops.abs_grad(a.y, a.x, **k),
    "where": lambda a, **k: pyops.where(a.mask, a.x, a.y, **k),
    "index_sample": lambda a, **k: pyops.index_sample(a.x, a.index, **k),
    "index_sample_grad": lambda a, **k: pyops.index_sample_grad(a.x, a.index, shape_of(a.x), **k),
    "lrn_grad": lambda a, **k: pyops.lrn_grad(a.y, a.x, 3, 0.1, axis=-1, **k),
}


def shape_of(x):
    return getattr(x, "__cuda_array_interface__", {}).get("shape") or x.shape


def placed(device, arrays, turned):
    """The operands that are named in `turned` lie in Fortran's order."""
    fields = arrays._asdict().items()
    return type(arrays)(*[device.put(a, "fortran" if n in turned else "dense") for n, a in fields])


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("name", CALLS)
def test_operands_in_other_orders(name, shape, device):
    arrays, call = random_arrays(shape, index_dtype="i4"), CALLS[name]
    expected = call(arrays)
    compare = assert_close if name == "lrn_grad" else assert_same_bits
    for turned in [["x"], ["y", "mask", "index"], ["out"], ["x", "mask", "out"]]:
        out = device.place(np.ones_like(expected), "fortran" if "out" in turned else "pitched")
        call(placed(device, arrays, turned), out=out.array)
        compare(out.read(), expected)
    compare(device.download(call(placed(device, arrays, ["y", "index"]))), expected)


@pytest.mark.parametrize("mode", MODES)
def test_pads_of_any_width_around_tiles(mode, device):
    x = random_bits((3, 301, 299), "f4")
    widths = [(1, 4), (2, 0), (0, 650)]
    options = {"constant_values": 7} if mode == "constant" else {}
    expected = np.pad(x, widths, mode, **options)
    out = device.place(np.zeros_like(expected))
    pyops.pad(device.put(x, "fortran"), widths, mode, *options.values(), out=out.array)
    assert_same_bits(out.read(), expected)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_sums_of_where_grad(shape, device):
    a = random_arrays(shape)
    for x_shape, y_shape in [(shape, shape), (shape[-1:], shape), ((*shape[:-1], 1), ())]:
        expected = pyops.where_grad(a.x, a.mask, x_shape, y_shape)
        found = pyops.where_grad(device.put(a.x), device.put(a.mask, "fortran"), x_shape, y_shape)
        for actual, wanted in zip(found, expected, strict=True):
            assert_same_bits(device.download(actual), wanted)


@pytest.mark.parametrize(
    "dtypes",
    ["? f2 f4", "? f4 u1", "? f8 i8", "? f4 f8", "f4 f4 f4", "f8 i2 f2", "i4 >f4 f4", "? f4 c8"],
)
def test_where_of_mixed_dtypes(dtypes, device):
    a = random_arrays(SHAPES[0], "i1")
    mask, x, y = (
        v.astype(d) for v, d in zip([a.mask * a.x, a.x, a.y], dtypes.split(), strict=True)
    )
    for given, row in itertools.product(["dense", "fortran"], [..., 0]):
        result = pyops.where(device.put(mask), device.put(x, given), device.put(y[row]))
        assert_same_bits(device.download(result), np.where(mask, x, y[row]))


@pytest.mark.parametrize("shape", [(5, 7), SHAPES[0]], ids=str)
@pytest.mark.parametrize(("dtype", "given"), [("f2", "dense"), ("i1", "dense"), ("f4", "fortran")])
def test_a_result_that_is_an_input_does_not_hold_the_copy_of_another(shape, dtype, given, device):
    a = random_arrays(shape)
    y = device.place(a.y)
    pyops.where(device.put(a.mask), device.put(a.x.astype(dtype), given), y.array, out=y.array)
    assert_same_bits(y.read(), np.where(a.mask, a.x, a.y))


def erased(terms, into, index, **options):
    return pyops.erase(into, [[2]] * 5, [3], terms, **options)


@pytest.mark.parametrize(
    "call",
    [
        lambda terms, into, index, **k: pyops.scatter(terms, index, into, 1, **k),
        lambda terms, into, index, **k: pyops.stitch(terms, [[2]] * 5, into, "sum", **k),
        erased,
    ],
    ids=["scatter", "stitch", "erase"],
)
def test_a_result_that_starts_from_one_input_never_holds_another(call, device):
    a = random_arrays((5, 7), "f8")
    expected = call(a.x, a.y, a.index)
    for terms, index in itertools.product([a.x, a.x.astype("f4")], [a.index, a.index.astype("i2")]):
        if call is erased and device.on_cuda and terms.dtype != a.y.dtype:
            with pytest.raises(TypeError, match="value has dtype float32; convert it to float64"):
                call(device.put(terms), device.put(a.y), index)
            continue
        for given in "dense", "offset by a byte", "fortran":
            found = call(device.put(terms, given), device.put(a.y), device.put(index, given))
            assert_same_bits(device.download(found), expected)
    into = device.place(a.y)
    with pytest.raises(ValueError, match="out may overlap"):
        call(into.array, into.array, device.put(a.index), out=into.array)
    assert_same_bits(into.read(), a.y)


@pytest.mark.parametrize("field", ["x", "y", "index"])
@pytest.mark.parametrize("name", cases.CALLS)
def test_any_operator_with_one_operand_swapped_or_as_its_result(name, field):
    arrays, call = random_arrays((5, 7), "f8"), cases.CALLS[name]
    expected, own = call(arrays), getattr(arrays, field)
    swapped = own.astype(own.dtype.newbyteorder())
    np.testing.assert_array_equal(call(arrays._replace(**{field: swapped})), expected)
    if (own.shape, own.dtype) == (expected.shape, expected.dtype):
        try:
            assert_same_bits(call(arrays, out=own), expected)
        except ValueError as error:
            assert "may overlap" in str(error)  # noqa: PT017


def test_a_bad_index_is_placed_in_the_whole_array(device):
    a = random_arrays(SHAPES[0])
    a.index[400, 5] = a.index[500, 1] = 701
    with using_threads(3), pytest.raises(IndexError, match=r"701 at position \(400, 5\)"):
        pyops.index_sample(device.put(a.x, "fortran"), device.put(a.index))
