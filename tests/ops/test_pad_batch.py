"""Batches as people have them."""

import collections

import numpy as np
import pytest

import pyops
from tests.support.data import assert_same_bits


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([[4, 2], [], [9]], np.array([[4, 2], [0, 0], [9, 0]])),
        ([[], [4]], np.array([[0], [4]])),
        ([(), range(2), (7,)], np.array([[0, 0], [0, 1], [7, 0]])),
        ([[1, 2.5], [3]], np.array([[1, 2.5], [3, 0]])),
        ([[3], [1, 2.5]], np.array([[3, 0], [1, 2.5]])),
        ([[True], [], [False, True]], np.array([[1, 0], [0, 0], [0, 1]], bool)),
        ([[True], [2]], np.array([[1], [2]])),
        ([[1], [2j]], np.array([[1], [2j]])),
        ([[2**62 + 1], []], np.array([[2**62 + 1], [0]])),
        ([[], []], np.zeros((2, 0))),
        (
            [[[1, 2]], [], [[3, 4], [5, 6]]],
            np.array([[[1, 2], [0, 0]], [[0, 0]] * 2, [[3, 4], [5, 6]]]),
        ),
        ([np.int16([1, 2]), []], np.int16([[1, 2], [0, 0]])),
        ([np.int16([1, 2]), np.float32([0.5])], np.float32([[1, 2], [0.5, 0]])),
        ([np.uint8([200]), np.int8([-1])], np.int16([[200], [-1]])),
        ([np.array([1], ">i4"), np.array([2], "<i4")], np.int32([[1], [2]])),
        ([[np.float32(1)], [np.float32(2), np.float32(3)]], np.float32([[1, 0], [2, 3]])),
    ],
    ids=lambda value: repr(value)[:40] if isinstance(value, list) else "",
)
def test_rows_are_promoted_together(rows, expected):
    for _ in range(3):
        assert_same_bits(pyops.pad_batch(rows), expected)


def test_arrays_are_promoted_on_each_back_end(device):
    rows = [device.put(np.int16([1, 2])), device.put(np.float32([0.5])), []]
    for _ in range(3):
        result = device.download(pyops.pad_batch(rows))
        assert_same_bits(result, np.float32([[1, 2], [0.5, 0], [0, 0]]))


@pytest.mark.parametrize("requires_grad", [False, True])
def test_tensors_are_promoted_as_torch_does(requires_grad, place):
    torch = pytest.importorskip("torch")
    floats = torch.tensor([0.5, 2], device=place, requires_grad=requires_grad)
    integers = torch.tensor([3], device=place)
    for _ in range(3):
        result = pyops.pad_batch([integers, floats, []])
        assert (result.dtype, result.tolist()) == (torch.float32, [[3, 0], [0.5, 2], [0, 0]])
    if requires_grad:
        assert torch.autograd.grad(result.square().sum(), floats)[0].tolist() == [1, 4]


def test_words_stay_whole():
    for _ in range(3):
        result = pyops.pad_batch([["a", "cat"], [], ["elephants"]], constant="[PAD]")
        assert result.tolist() == [["a", "cat"], ["[PAD]"] * 2, ["elephants", "[PAD]"]]
        result = pyops.pad_batch([["a", "cat"], ["is"]], constant="[PAD]")
        assert result.tolist() == [["a", "cat"], ["is", "[PAD]"]]
        rows = [np.array([b"a", b"b"]), np.array([b"long"])]
        assert pyops.pad_batch(rows, constant=b"").tolist() == [[b"a", b"b"], [b"long", b""]]


def _objects(rows):
    array = np.empty(len(rows), object)
    array[:] = rows
    return array


@pytest.mark.parametrize(
    "collect",
    [tuple, iter, collections.deque, _objects, lambda rows: dict(enumerate(rows)).values()],
    ids=["tuple", "iterator", "deque", "object array", "a dict's values"],
)
def test_any_ordered_collection_of_rows(collect):
    for _ in range(3):
        assert pyops.pad_batch(collect([[1, 2], [3]])).tolist() == [[1, 2], [3, 0]]


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (lambda: {0: [1, 2], 1: [3]}, "dict"),
        (lambda: collections.UserDict({0: [1, 2], 1: [3]}), "UserDict"),
        (lambda: pytest.importorskip("pandas").DataFrame([[1, 2], [3, 4]]), "DataFrame"),
        (lambda: pytest.importorskip("xarray").Dataset({"a": ("t", [1, 2])}), "Dataset"),
        (lambda: {(1, 2), (3,)}, "set"),
        (lambda: "words", "str"),
        (lambda: [{0: 5, 1: 6}, {0: 7}], "dict"),
        (lambda: [collections.UserDict({0: 5, 1: 6})], "UserDict"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mapping_is_not_read_as_its_keys(make, name):
    with pytest.raises(TypeError, match=name):
        pyops.pad_batch(make())


@pytest.mark.parametrize("mapping", [dict, collections.UserDict])
def test_nor_is_it_in_other_arguments(mapping):
    x, given = np.ones((2, 2)), mapping({0: 3, 1: 4})
    for call in (
        lambda: pyops.flip(given),
        lambda: pyops.flip(x, given),
        lambda: pyops.pad_to(x, given),
        lambda: pyops.pad_batch([x], given),
        lambda: pyops.pad(x, 1, mapping({"edge": 0, "wrap": 1})),
        lambda: pyops.pad(x, 1, constant_values=given),
        lambda: pyops.index_sample(x[0], given),
        lambda: pyops.where_grad(x, True, mapping({2: 0})),
    ):
        with pytest.raises(TypeError):
            call()
