"""A numpy.ma array keeps its mask, or is refused."""

import numpy as np
import pytest

import pyops
from tests.support.data import random_bits, random_numbers


def masked(shape=(3, 5), seed=0, dtype="f4"):
    return np.ma.array(random_numbers(shape, dtype, seed), mask=random_bits(shape, "?", seed))


def assert_same_masked(actual, expected):
    assert isinstance(actual, np.ma.MaskedArray)
    assert (actual.dtype, actual.tolist()) == (expected.dtype, expected.tolist())


_INDEX = np.array([[4, 0, -1, 7]])

MOVES = {
    **{
        f"pad, {mode}": lambda x, mode=mode: pyops.pad(x, ((1, 4), (-1, 2)), mode)
        for mode in ("constant", "edge", "reflect", "symmetric", "wrap")
    },
    "pad, modes": lambda x: pyops.pad(x, 2, ["wrap", "constant"]),
    "pad_to": lambda x: pyops.pad_to(x, (5, 3), "reflect", side="center"),
    "pad_batch": lambda x: pyops.pad_batch([x, x[:1, :2]]),
    "pad_batch, rows": lambda x: pyops.pad_batch(x, 7, "wrap"),
    "flip": lambda x: pyops.flip(x, 1),
    "flip, a view": lambda x: pyops.flip(x.T[::2]),
    "index_sample": lambda x: pyops.index_sample(x, _INDEX, mode="wrap"),
    "index_sample, filled": lambda x: pyops.index_sample(x, _INDEX, mode="fill"),
}


@pytest.mark.parametrize("move", MOVES.values(), ids=MOVES)
def test_the_mask_moves_with_the_cells(move):
    for seed in range(3):
        x = masked(seed=seed)
        expected = np.ma.array(move(x.data), mask=move(x.mask))
        result = move(x)
        assert_same_masked(result, expected)
        assert not np.shares_memory(result.mask, x.mask)
        assert_same_masked(move(np.ma.array(x.data)), np.ma.array(move(x.data)))
        assert type(move(x.data)) is np.ndarray


def test_a_constant_is_unmasked():
    x = np.ma.masked_equal([0, 4, 6], 0)
    assert pyops.pad(x, 1, "wrap").tolist() == [6, None, 4, 6, None]
    assert pyops.pad(x, 1, constant=7).tolist() == [7, None, 4, 6, 7]
    assert pyops.pad(x, 1, constant_values=(7, 8)).tolist() == [7, None, 4, 6, 8]
    assert pyops.index_sample(x, [0, 5], mode="fill", fill_value=7).tolist() == [None, 7]
    assert pyops.pad_batch([[1], x], constant=7).tolist() == [[1, 7, 7], [None, 4, 6]]


def test_the_fill_value_is_kept_as_numpy_keeps_it():
    x = np.ma.masked_equal([-99, 4, -6], -99)
    assert pyops.flip(x).filled().tolist() == np.flip(x).filled().tolist()
    assert pyops.abs(x).filled().tolist() == np.abs(x).filled().tolist()


def test_records_keep_the_mask_of_each_field():
    x = np.ma.array([(1, 2.0), (3, 4.0)], "i2,f4", mask=[(0, 1), (0, 0)])
    assert pyops.flip(x).tolist() == [(3, 4.0), (1, None)]


def test_where_and_abs_are_numpys():
    x, y, condition = masked(), masked((5,), 1, "f8"), masked((3, 1), 2) > 0
    for operands in [
        (condition.data, x, y),
        (condition.data, x, 2),
        (condition.data, x.data, y),
        (x > 0, y.data, x.data),
        (condition, x, y),
        (condition.data, x.data.astype("f8"), np.ma.masked),
    ]:
        for _ in range(3):
            result, expected = pyops.where(*operands), np.ma.where(*operands)
            assert isinstance(result, np.ma.MaskedArray)
            assert result.tolist() == expected.tolist()
    for values in x, x * 1j:
        assert_same_masked(pyops.abs(values), np.abs(values))


_X, _PLAIN = masked(), masked().data.copy()


@pytest.mark.parametrize(
    "call",
    [
        *(
            lambda x, mode=mode: pyops.pad(x, 1, mode)
            for mode in ("mean", "median", "maximum", "minimum", "linear_ramp")
        ),
        lambda x: pyops.pad(x, 1, "reflect", reflect_type="odd"),
        lambda x: pyops.pad_grad(x, 1),
        lambda x: pyops.where_grad(x, _PLAIN > 0),
        lambda x: pyops.where_grad(_PLAIN, x > 0),
        lambda x: pyops.abs_grad(x, _PLAIN),
        lambda x: pyops.abs_grad(_PLAIN, x),
        lambda x: pyops.index_sample(_PLAIN, (x > 0).astype(int)),
        lambda x: pyops.index_sample_grad(x, np.zeros((3, 5), int), (3, 5)),
        lambda x: pyops.lrn(x),
        lambda x: pyops.lrn_grad(x, _PLAIN),
        lambda x: pyops.lrn_grad(_PLAIN, x),
        lambda x: pyops.flip(x, out=np.empty_like(_PLAIN)),
    ],
    ids=lambda call: f"line {call.__code__.co_firstlineno}",
)
def test_a_mask_is_refused_where_it_would_be_lost(call):
    for _ in range(3):
        call(_PLAIN)
    with pytest.raises(TypeError, match=r"(?i)masked"):
        call(_X)


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda x: pyops.fill_halo(x, 1, "wrap"), [None, 2, None, 2]),
        (lambda x: pyops.flip(np.arange(4), out=x), [3, 2, 1, 0]),
        (lambda x: pyops.pad([5], (1, 0), constant=np.ma.masked), [None, 5]),
        (lambda x: pyops.pad([5, 6], 1, constant=x), [1, 5, 6, 4]),
        (lambda x: pyops.pad([5, 6], (0, 2), constant=x), [5, 6, None, 4]),
        (lambda x: pyops.index_sample([5], [1], mode="fill", fill_value=np.ma.masked), [None]),
        (lambda x: pyops.flip([x, x], 1), [[4, None, 2, 1]] * 2),
    ],
    ids=["fill_halo", "out", "constant", "unused cells", "used cells", "fill_value", "in a list"],
)
def test_a_mask_is_kept_or_refused_in_other_places(call, expected):
    x, outcome = np.ma.array([1, 2, 3, 4], mask=[0, 0, 1, 0]), None
    try:
        outcome = call(x).tolist()
    except TypeError as error:
        outcome = expected if "masked" in str(error).lower() else error
    assert outcome == expected


def test_a_dask_array_of_masked_chunks():
    da = pytest.importorskip("dask.array")
    lazy = da.from_array(_X, 2, asarray=False)
    for call in MOVES["pad, wrap"], MOVES["pad, constant"], MOVES["flip"], pyops.abs:
        assert_same_masked(call(lazy).compute(scheduler="sync"), call(_X))
