"""What every operator must do, run on each record in cases/."""

import numpy as np
import pytest

from tests import cases
from tests.support.data import assert_same_bits, random_bits
from tests.support.memory import ARRANGEMENTS

each_case = pytest.mark.parametrize("case", cases.ALL, ids=lambda case: case.name)


def check(case, sample, actual):
    try:
        case.compare(actual, sample(case.reference))
    except AssertionError as error:
        raise AssertionError(f"{sample}: {error}") from None


def unwritten(case, sample):
    """An array for `out`, in which a cell that is left out would show."""
    expected = sample(case.reference)
    return random_bits(expected.shape, expected.dtype, seed=99)


@pytest.mark.parametrize(
    ("case", "dtype"),
    [pytest.param(c, dtype, id=f"{c.name}-{dtype}") for c in cases.ALL for dtype in c.dtypes],
)
def test_samples_match_the_reference(case, dtype, device):
    for sample in case.samples(dtype):
        check(case, sample, device.download(sample(case.function, device.put)))


@each_case
@pytest.mark.parametrize("arrangement", ARRANGEMENTS)
@pytest.mark.parametrize("dtype", ["f2", "f8"])
def test_inputs_may_lie_in_any_way_and_are_left_alone(case, arrangement, dtype, device):
    inputs = []

    def put(values):
        inputs.append((device.place(values, arrangement), values))
        return inputs[-1][0].array

    for sample in case.samples(case.dtype_like(dtype)):
        check(case, sample, device.download(sample(case.function, put)))
    for placed, values in inputs:
        assert_same_bits(placed.read(), values)


@each_case
@pytest.mark.parametrize("arrangement", ARRANGEMENTS)
@pytest.mark.parametrize("dtype", ["f2", "f8"])
def test_out_may_lie_in_any_way_and_nothing_else_is_written(case, arrangement, dtype, device):
    for sample in case.samples(case.dtype_like(dtype)):
        out = device.place(unwritten(case, sample), arrangement)
        assert sample(case.function, device.put, out=out.array) is out.array
        check(case, sample, out.read())


@each_case
def test_result_is_of_the_inputs_kind(case, library):
    for sample in case.samples(case.dtype_like("f4")):
        for _ in range(2):  # a repeated call takes a shorter path
            check(case, sample, library.get(sample(case.function, library.put)))


@each_case
def test_out_of_each_kind(case, library):
    sample = case.first_sample()
    for _ in range(2):
        out = library.put(unwritten(case, sample))
        if library.writable:
            assert sample(case.function, library.put, out=out) is out
            check(case, sample, (library.read_back or library.get)(out))
        else:
            with pytest.raises(TypeError, match="cannot be written"):
                sample(case.function, library.put, out=out)


@each_case
@pytest.mark.parametrize("arrangement", ARRANGEMENTS)
def test_result_keeps_a_dense_order_and_is_otherwise_c_ordered(case, arrangement, device):
    sample = case.first_sample()
    result = device.download(sample(case.function, lambda x: device.put(x, arrangement)))
    kept = arrangement if case.keeps_order and arrangement in ("fortran", "permuted") else "dense"
    assert result.strides == device.place(result, kept).strides


@pytest.mark.parametrize(
    ("case", "sample", "error", "pattern"),
    [pytest.param(c, *row, id=f"{c.name}-{row[2]}") for c in cases.ALL for row in c.errors],
)
def test_bad_arguments_are_named(case, sample, error, pattern, device):
    with pytest.raises(error, match=pattern):
        sample(case.function, device.put)


@each_case
@pytest.mark.parametrize(
    ("spoil", "error", "pattern"),
    [
        (lambda right: right[1:], ValueError, r"out\S* has shape"),
        (lambda right: right[None], ValueError, r"out\S* has shape"),
        (lambda right: np.ones(right.shape, "u4"), TypeError, r"out\S* has dtype uint32"),
        (lambda right: np.ones(right.shape, ">f4"), TypeError, r"out\S* has dtype >f4"),
    ],
)
def test_unfit_out_is_refused_and_left_alone(case, spoil, error, pattern, device):
    sample = case.first_sample()
    before = spoil(unwritten(case, sample))
    out = device.place(before)
    with pytest.raises(error, match=pattern):
        sample(case.function, device.put, out=out.array)
    assert_same_bits(out.read(), before)


@each_case
def test_out_must_be_a_writable_array_of_separate_cells(case):
    sample = case.first_sample()
    out = unwritten(case, sample).copy()
    sample(case.function, out=out)
    overlapping = np.lib.stride_tricks.as_strided(
        out, strides=(out.itemsize * (out.ndim > 1),) * out.ndim
    )
    with pytest.raises(ValueError, match="may overlap itself"):
        sample(case.function, out=overlapping)
    with pytest.raises(TypeError, match="must be an array, not list"):
        sample(case.function, out=out.tolist())
    out.flags.writeable = False
    with pytest.raises(ValueError, match=r"out\S* is read-only"):
        sample(case.function, out=out)


@each_case
def test_stream_is_refused_with_host_arrays(case):
    with pytest.raises(ValueError, match=r"stream was given, but \S+ is on the CPU"):
        case.first_sample()(case.function, stream=0)


@each_case
def test_object_arrays_are_refused(case):
    with pytest.raises(TypeError, match="has dtype object"):
        case.first_sample()(case.function, lambda x: np.full(x.shape, None))
