"""What NumPy or torch takes, pyops takes, with their result; and a refusal says what would work."""

import enum
import functools
from fractions import Fraction

import numpy as np
import pytest

import pyops
from tests.support.data import assert_same_bits, random_bits, random_numbers

_X = random_numbers((3, 4), "f4")


class Axis(enum.IntEnum):
    COLUMNS = 1


def assert_as_numpy(ours, theirs, device, *args, **kwargs):
    expected = np.asarray(theirs(*args, **kwargs))
    args = [device.put(args[0]), *args[1:]]
    for _ in range(3):
        assert_same_bits(device.download(ours(*args, **kwargs)), expected)


@pytest.mark.parametrize(
    ("args", "keywords"),
    [
        ([(1, True)], {}),
        ([[(np.True_, 0), (False, 2)]], {}),
        ([np.int8([[1], [2]])], {}),
        ([np.array(2)], {}),
        ([range(1, 3)], {}),
        ([[np.array([1, 2]), np.array([0, 1])]], {}),
        ([Axis.COLUMNS, np.str_("wrap")], {}),
        ([1, "reflect"], {"reflect_type": None}),
        ([1, "symmetric"], {"reflect_type": None}),
        ([1, "maximum"], {"stat_length": None}),
        ([1, "maximum"], {"stat_length": 2.0}),
        ([1, "minimum"], {"stat_length": (True, 2)}),
        ([1], {"constant_values": Fraction(1, 2)}),
        ([1], {"constant_values": np.array([[1], [2]])}),
    ],
    ids=repr,
)
def test_forms_of_pad(args, keywords, device):
    assert_as_numpy(pyops.pad, np.pad, device, _X, *args, **keywords)


def test_a_bool_is_a_width():
    assert pyops.pad([5], True).tolist() == [0, 5, 0]
    assert pyops.pad_grad([1.0, 2.0], (True, False), "edge").tolist() == [3]
    assert pyops.fill_halo(np.ones(2), (True, False)).tolist() == [0, 1]


@pytest.mark.parametrize(
    "axes",
    [{0, 1}, frozenset([1]), np.array([1]), np.array(0), np.uint8(1), Axis.COLUMNS],
    ids=repr,
)
def test_forms_of_axes(axes, device):
    assert_as_numpy(pyops.flip, np.flip, device, _X, axes)


def test_axes_from_an_iterator_or_as_a_set():
    for axis in 0, 1, 0:
        assert_same_bits(pyops.flip(_X, iter([axis])), np.flip(_X, axis))
    assert_same_bits(pyops.pad(_X, 1, axes={1}), pyops.pad(_X, 1, axes=1))


@pytest.mark.parametrize("module", ["numpy", "torch", "jax.numpy"])
def test_0d_arrays_as_options(module):
    xp = pytest.importorskip(module)
    cpu = pytest.importorskip("jax").devices("cpu")[0] if "jax" in module else "cpu"
    scalar = functools.partial(xp.asarray, device=cpu)
    index = np.array([[0, 3, 9]])
    for call in [
        lambda s, n: pyops.lrn(_X, s(n + 1), s(n / 2), s(0.5), s(2.0), axis=s(1), before=s(n)),
        lambda s, n: pyops.lrn_grad(_X, _X, s(n + 1), s(n / 2), s(0.5), s(2), average=s(False)),
        lambda s, n: pyops.pad(_X, s(n), constant=s(n / 2), axes=s(1)),
        lambda s, n: pyops.pad(_X, (s(n), 1), constant_values=(s(n), s(2.5))),
        lambda s, n: pyops.pad_to(_X, (s(n), None)),
        lambda s, n: pyops.pad_batch([_X], multiple_of=s(n + 2)),
        lambda s, n: pyops.flip(_X, s(n - 1)),
        lambda s, n: pyops.index_sample(
            _X, index, s(1), mode="fill", fill_value=s(n), ignore_index=s(n + 1)
        ),
    ]:
        for n in 1, 1, 1, 2:
            assert_same_bits(np.asarray(call(scalar, n)), call(lambda value: value, n))


@pytest.mark.parametrize("dtype", ["?", "m8[s]", ">m8[D]"])
def test_abs_of_bools_and_durations(dtype, device):
    x = np.array([0, -3, 7, -(2**63)] * 20).astype(dtype)  # the last is NaT
    assert_as_numpy(pyops.abs, np.abs, device, x)


def test_index_sample_of_a_flattened_array(device):
    index = np.array([11, 0, -2, 5])
    for x in _X, _X.T, _X[::-1]:
        for arrangement in "dense", "fortran", "pitched":
            result = pyops.index_sample(device.put(x, arrangement), device.put(index), None)
            assert_same_bits(device.download(result), np.take_along_axis(x, index, None))
    dx = pyops.index_sample_grad(
        device.put(np.float32([1, 2, 3, 4])), device.put(index), (3, 4), None
    )
    assert device.download(dx).tolist() == [[2, 0, 0, 0], [0, 4, 0, 0], [0, 0, 3, 1]]


def test_0d_tensors_as_torch_takes_them(place):
    torch = pytest.importorskip("torch")
    x, zero = torch.tensor(5.0, device=place, requires_grad=True), torch.tensor(0, device=place)
    for source, index in (x, zero), (x, zero.expand(3)), (x.expand(2), zero):
        for given in source, source.detach():
            result = pyops.index_sample(given, index, 0)
            torch.testing.assert_close(result, given.gather(0, index))
        (dx,) = torch.autograd.grad(pyops.index_sample(source, index, 0).sum(), x)
        assert dx.tolist() == index.numel()


def test_index_sample_of_a_flattened_tensor_has_a_gradient(place):
    torch = pytest.importorskip("torch")
    x = torch.ones(2, 3, device=place).T.requires_grad_()
    picked = pyops.index_sample(x, torch.tensor([1, 1, 4], device=place), None)
    assert torch.autograd.grad(picked.sum(), x)[0].tolist() == [[0, 2], [0, 0], [1, 0]]


@pytest.mark.parametrize(
    "dtypes",
    [
        [
            np.dtype("u1", metadata={"enum": {"a": 1}}),
            np.dtype("u1"),
            np.dtype("u1", metadata={"b": 2}),
        ],
        [np.dtype("u1,f4"), np.dtype((np.record, "u1,f4"))],
        [np.dtype("i4,f4"), np.dtype("i4,f4", align=True)],
        [np.dtype("l"), np.dtype("q")],
        [np.dtype([("a", np.dtype("u1", metadata={"b": 2}))]), np.dtype([("a", "u1")])],
    ],
    ids=["metadata", "records", "alignment", "long long", "a field's metadata"],
)
@pytest.mark.parametrize(
    "call",
    [
        pyops.flip,
        lambda x: pyops.pad(x, 1, "edge"),
        lambda x: pyops.pad(x, 1),
        lambda x: pyops.pad_to(x, 9, "wrap"),
        lambda x: pyops.pad_batch([x, x[:2]]),
        lambda x: pyops.index_sample(x, np.array([0, 1])),
    ],
    ids=["flip", "pad", "pad constant", "pad_to", "pad_batch", "index_sample"],
)
def test_equal_dtypes_are_not_confused(dtypes, call):
    def facts(dtype):
        fields = [dtype[name].metadata for name in dtype.names or ()]
        return dtype, dtype.type, dtype.metadata, dtype.isalignedstruct, fields

    for dtype in dtypes * 2:
        x = random_bits(5, dtype)
        for _ in range(3):
            assert facts(call(x).dtype) == facts(x.dtype)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: pyops.pad(_X, (1, 1, 2, 2)), ValueError, ["pad_width", "pyops.torch.pad"]),
        (lambda: pyops.pad_grad(_X, (1, 1, 0, 0)), ValueError, ["pad_width", "pair"]),
        (lambda: pyops.fill_halo(_X.copy(), (1, 1, 0, 0)), ValueError, ["pad_width", "pair"]),
        (lambda: pyops.pad_to(_X, 5, side="left"), ValueError, ["'left'", "before"]),
        (lambda: pyops.pad_batch([_X], side="right"), ValueError, ["'right'", "after"]),
        (lambda: pyops.pad_batch([_X], side="pre"), ValueError, ["'pre'", "before"]),
        (lambda: pyops.pad(_X, 1, "mirror"), ValueError, ["'mirror'", "reflect"]),
        (lambda: pyops.pad(_X, 1, "nearest"), ValueError, ["'nearest'", "edge"]),
        (lambda: pyops.pad(_X, 1, "REFLECT"), ValueError, ["'REFLECT'", "reflect"]),
        (lambda: pyops.pad_grad(_X, 1, "zeros"), ValueError, ["'zeros'", "constant"]),
        (lambda: pyops.index_sample(_X, [[0]], mode="drop"), ValueError, ["'drop'", "fill"]),
        (lambda: pyops.flip([[1, 2], [3]]), ValueError, ["x ", "pad_batch"]),
        (lambda: pyops.flip(None), TypeError, ["x ", "None"]),
        (lambda: pyops.fill_halo([1, 2, 3], 1), TypeError, ["a ", "list"]),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_a_refusal_names_the_cause_and_the_spelling_that_works(call, error, words):
    with pytest.raises(error) as caught:
        call()
    assert [word for word in words if word not in str(caught.value)] == []


def test_a_dask_array_is_called_so_where_it_cannot_be_written():
    lazy = pytest.importorskip("dask.array").ones(4, chunks=2)
    for call in lambda: pyops.fill_halo(lazy, 1), lambda: pyops.flip(np.ones(4), out=lazy):
        with pytest.raises(TypeError, match="Dask"):
            call()
