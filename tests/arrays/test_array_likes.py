"""Arrays with units are refused by name, and other array-likes are read as NumPy reads them."""

import numpy as np
import pytest

import pyops
from tests.cases import CALLS
from tests.support.arrays import random_arrays
from tests.support.data import assert_same_bits

ARRAYS = random_arrays((3, 8), "f8")


class OwnRules:
    """Stands for any type whose meaning NumPy's functions keep by asking it."""

    def __init__(self, values):
        self.values = np.asarray(values)
        self.shape = self.values.shape

    def __array__(self, dtype=None, copy=None):
        return self.values

    def __array_function__(self, function, types, args, kwargs):
        return NotImplemented


class OwnRulesSubclass(np.ndarray):
    def __array_function__(self, function, types, args, kwargs):
        return NotImplemented


def _astropy(values):
    units = pytest.importorskip("astropy.units")
    return units.Quantity(values, "km", dtype=np.asarray(values).dtype)


WITH_MEANING = {
    "astropy": (_astropy, "Quantity"),
    "astropy's mask": (lambda v: pytest.importorskip("astropy.utils.masked").Masked(v), "Masked"),
    "pint": (lambda v: pytest.importorskip("pint").Quantity(v, "km"), "Quantity"),
    "a wrapper": (OwnRules, "OwnRules"),
    "a subclass": (lambda v: np.asarray(v).view(OwnRulesSubclass), "OwnRulesSubclass"),
}
each_meaning = pytest.mark.parametrize(("wrap", "name"), WITH_MEANING.values(), ids=WITH_MEANING)


@each_meaning
@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_meaning_is_refused_in_each_operand(wrap, name, call):
    right = [call(ARRAYS) for _ in range(3)][-1]
    messages = []
    for field, values in ARRAYS._asdict().items():
        given = ARRAYS._replace(**{field: wrap(values)})
        try:
            result = call(given)
        except TypeError as error:
            messages.append(str(error))
        else:  # only a field that the call does not read
            assert_same_bits(result, right)
            assert_same_bits(call(ARRAYS._replace(**{field: np.zeros_like(values)})), right)
    assert messages
    assert all(name in message for message in messages)


_X = ARRAYS.x


@each_meaning
@pytest.mark.parametrize(
    "call",
    [
        lambda wrap: pyops.where([True, False], wrap([3.0, 4.0]), wrap([100.0, 200.0])),
        lambda wrap: pyops.where(_X > 0, _X, wrap(2.0)),
        lambda wrap: pyops.pad(_X, 1, constant=wrap(2.0)),
        lambda wrap: pyops.pad(_X, 1, constant=wrap(np.ones(10))),
        lambda wrap: pyops.pad(_X, 1, constant_values=wrap([1.0, 2.0])),
        lambda wrap: pyops.pad(_X, 1, constant_values=(wrap(1.0), wrap(2.0))),
        lambda wrap: pyops.pad(_X, 1, "linear_ramp", end_values=wrap(2.0)),
        lambda wrap: pyops.index_sample(_X[0], [9], mode="fill", fill_value=wrap(2.0)),
        lambda wrap: pyops.pad_batch([_X, wrap(_X)]),
        lambda wrap: pyops.pad_batch(wrap(_X)),
        lambda wrap: pyops.flip([wrap(_X[0]), wrap(_X[1])]),
        lambda wrap: pyops.flip(_X, out=wrap(_X.copy())),
        lambda wrap: pyops.fill_halo(wrap(_X.copy()), 1),
    ],
    ids=lambda call: f"line {call.__code__.co_firstlineno}",
)
def test_meaning_is_refused_in_other_places(wrap, name, call):
    for _ in range(3):
        call(np.asarray)
    with pytest.raises(TypeError, match=name):
        call(wrap)


def test_units_inside_an_xarray_are_refused():
    xarray, pint = pytest.importorskip("xarray"), pytest.importorskip("pint")
    with pytest.raises(TypeError, match="Quantity"):
        pyops.flip(xarray.DataArray(pint.Quantity(np.ones(2), "km")))


class OnlyArray:
    def __init__(self, values):
        self.values, self.shape = values, values.shape

    def __array__(self, dtype=None, copy=None):
        return self.values


PLAIN = {
    "DataArray": lambda v: pytest.importorskip("xarray").DataArray(v),
    "Variable": lambda v: pytest.importorskip("xarray").Variable(("a", "b")[: v.ndim], v),
    "pandas": lambda v: getattr(pytest.importorskip("pandas"), ["Series", "DataFrame"][v.ndim - 1])(
        v
    ),
    "__array__": OnlyArray,
    "memoryview": memoryview,
    "matrix": lambda v: v.view(np.matrix) if v.ndim == 2 else v,
}


@pytest.mark.parametrize("wrap", PLAIN.values(), ids=PLAIN)
@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_array_likes_give_an_ndarray(wrap, call):
    for seed in range(3):
        arrays = random_arrays((3, 8), seed=seed)
        result = call(arrays.map(wrap))
        assert type(result) is np.ndarray
        np.testing.assert_allclose(result, call(arrays), 1e-5, 1e-5, strict=True)


def test_pandas_is_read_by_position():
    pandas = pytest.importorskip("pandas")
    series = pandas.Series([5, 6, 7], index=[2, 0, 1])
    assert pyops.flip(series).tolist() == [7, 6, 5]
    assert pyops.flip(series.index).tolist() == [1, 0, 2]
    assert pyops.where(series > 5, series, 0).tolist() == [0, 6, 7]
    assert pyops.pad_batch([series, series[:1]]).tolist() == [[5, 6, 7], [5, 0, 0]]
    assert pyops.pad([1], pandas.Series([1, 2], index=[1, 0])).tolist() == [0, 1, 0, 0]
    rows = pandas.Series([[1, 2], [3]], index=[1, 0])
    assert pyops.pad_batch(rows).tolist() == [[1, 2], [3, 0]]


def test_an_xarray_that_holds_a_dask_array_stays_lazy():
    xarray, da = pytest.importorskip("xarray"), pytest.importorskip("dask.array")
    assert pyops.pad(xarray.DataArray(np.ones(2)), 1).tolist() == [0, 1, 1, 0]
    lazy = xarray.DataArray(da.from_array(_X, 2))
    for call in lambda x: pyops.pad(x, 1, "wrap"), pyops.abs, lambda x: pyops.where(_X > 0, 1, x):
        result = call(lazy)
        assert isinstance(result, da.Array)
        assert_same_bits(result.compute(scheduler="sync"), call(_X))


def test_a_dataset_is_refused():
    xarray = pytest.importorskip("xarray")
    with pytest.raises(TypeError, match="Dataset"):
        pyops.flip(xarray.Dataset({"a": ("t", [1, 2])}))
