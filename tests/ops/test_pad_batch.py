"""Batches as people have them."""

import collections

import numpy as np
import pytest

import pyops
from tests.cases.pad_batch import mask_and_lengths, reference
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


def test_a_mask_is_not_inferred_from_the_fill_value():
    for _ in range(2):
        batch, mask = pyops.pad_batch([[5, 0], [7], []], return_mask=True)
        assert batch.tolist() == [[5, 0], [7, 0], [0, 0]]
        assert mask.tolist() == [[True, True], [True, False], [False, False]]
        _, lengths = pyops.pad_batch([[5, 0, 1], [7], []], 2, return_lengths=True)
        assert_same_bits(lengths, np.int64([2, 1, 0]))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"axes": 0, "side": "before", "multiple_of": 4, "dtype": "float32"},
        {"axes": (1, 0), "shape": (None, 3), "mode": "reflect", "side": "center"},
    ],
    ids=str,
)
def test_batches_of_new_shapes_one_after_another(options, library):
    own = {name: value for name, value in options.items() if name != "dtype"}
    for count in 2, 1, 5, 3:
        rows = [np.arange(2 * (k + count), dtype="i2").reshape(2, -1).T for k in range(count)]
        arrays = [library.put(row) for row in rows]
        found = pyops.pad_batch(arrays, return_mask=True, return_lengths=True, **options)
        expected = reference(*rows, **options), *mask_and_lengths(*rows, **own)
        assert [library.get(x).tolist() for x in found] == [x.tolist() for x in expected]
        assert_same_bits(library.get(pyops.pad_batch(arrays, **options)), expected[0])


@pytest.mark.parametrize("make", [list, np.array])
def test_integers_are_narrowed_only_if_they_fit(make):
    for _ in range(2):
        found = pyops.pad_batch([make([1, 255]), make([3])], dtype=np.uint8)
        assert_same_bits(found, np.uint8([[1, 255], [3, 0]]))
        for value in 256, -1:
            with pytest.raises(OverflowError, match=rf"arrays\[1\] is {value}"):
                pyops.pad_batch([make([1]), make([value])], dtype=np.uint8)
        with pytest.raises(TypeError, match="fractions"):
            pyops.pad_batch([make([1]), make([0.5])], dtype=np.uint8)


def test_listed_floats_do_not_become_infinite():
    for _ in range(2):
        found = pyops.pad_batch([[0.1, np.inf], [2]], constant=np.nan, dtype="float16")
        assert_same_bits(found, np.float16([[0.1, np.inf], [2, np.nan]]))
        with pytest.raises(OverflowError, match="float16"):
            pyops.pad_batch([[0.1], [-1e9]], constant=np.nan, dtype="float16")


def test_a_repeated_call_still_looks_at_every_row():
    first = np.int64([1, 2])
    for row, expected in [
        (np.int64([3]), [3, 0]),
        (np.int64([3, 9, 4])[::2], [3, 4]),
        (np.float64([0.5]), [0.5, 0]),
        (np.array([3], ">i8"), [3, 0]),
        (np.ma.masked_equal([3], 3), [None, 0]),
        ([3], [3, 0]),
        ([True], [1, 0]),
        ([2**63], [2.0**63, 0]),
        ((0.5, 2**53), [0.5, 2**53]),
    ]:
        for lead in first, first, [1, 2], [1, 2]:
            assert pyops.pad_batch([lead, row]).tolist() == [[1, 2], expected]
    with pytest.raises(ValueError, match="rank 2"):
        pyops.pad_batch([first, first[None]])
    pyops.pad_batch([np.ones((1, 2)), np.ones((2, 2))], axes=0)
    with pytest.raises(ValueError, match="which is not padded"):
        pyops.pad_batch([np.ones((1, 2)), np.ones((2, 3))], axes=0)


def test_a_repeated_call_still_looks_at_every_tensor(place):
    torch = pytest.importorskip("torch")
    x = torch.tensor([1 + 2j, 3j], device=place)
    for _ in range(2):
        assert pyops.pad_batch([x, x[1:]]).tolist() == [[1 + 2j, 3j], [3j, 0]]
    assert pyops.pad_batch([x, x.conj()])[1].tolist() == [1 - 2j, -3j]
    for _ in range(2):
        assert pyops.pad_batch([x.real, x.conj().imag])[1].tolist() == [-2, -3]
        assert pyops.pad_batch([x.real, x.imag])[1].tolist() == [2, 3]
    assert pyops.pad_batch([x, x.clone().requires_grad_()]).requires_grad
    for other in x.to_sparse(), torch.empty(3, dtype=x.dtype, device="meta")[1:]:
        with pytest.raises((TypeError, ValueError)):
            pyops.pad_batch([x, other])


def test_a_repeated_call_still_looks_at_out():
    rows, frozen = [np.ones(2), np.ones(1)], np.zeros((2, 2))
    frozen.flags.writeable = False
    for out in np.zeros((2, 2)), np.zeros((2, 2)), np.zeros((2, 2)).T:
        assert pyops.pad_batch(rows, out=out) is out
        assert out.tolist() == [[1, 1], [1, 0]]
    for out, error in (frozen, "read-only"), (np.zeros((2, 3)), "shape"):
        with pytest.raises(ValueError, match=error):
            pyops.pad_batch(rows, out=out)
    out = np.ones((2, 2))
    with pytest.raises(ValueError, match="overlap"):
        pyops.pad_batch([out[1], out[0, :1]], out=out)
    assert out.all()


@pytest.mark.parametrize("first", [False, True])
def test_an_empty_array_has_no_say_in_the_dtype(library, first):
    rows = [np.array([2**24 + 1], "i4"), np.zeros(0, "f4")][:: -1 if first else 1]
    given = [library.put(row) for row in rows]
    for found in pyops.pad_batch(given), pyops.crop(given, [[0], [0]], 1):
        assert (library.get(found).dtype, library.get(found).sum()) == (np.int32, 2**24 + 1)


@pytest.mark.parametrize("cls", [bool, np.bool_, np.int8, np.uint16, np.int64, np.float32])
def test_lists_of_any_one_type_of_number(cls):
    found = pyops.pad_batch([[], [cls(1), cls(0), cls(1)], (cls(1),)])
    np.testing.assert_array_equal(
        found, np.array([[0] * 3, [1, 0, 1], [1, 0, 0]], cls), strict=True
    )
    mixed = pyops.pad_batch([[cls(1)], [2.5]])
    assert mixed.tolist() == [[1], [2.5]]


@pytest.mark.parametrize("own", ["i1", "u1", "i4", "u4", "i8", "u8"])
@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "i4", "u4", "i8", "u8"])
def test_integers_take_a_dtype_exactly_if_they_all_fit(own, dtype):
    have, want = np.iinfo(own), np.iinfo(dtype)
    for value in {want.min - 1, want.min, want.max, want.max + 1, have.min, have.max, -1}:
        if not have.min <= value <= have.max:
            continue
        rows = [np.ones((2, 2), own), np.array([[0, 1], [1, value]], own).T]
        if want.min <= value <= want.max:
            assert int(pyops.pad_batch(rows, dtype=dtype)[1, 1, 1]) == value
        else:
            with pytest.raises(OverflowError):
                pyops.pad_batch(rows, dtype=dtype)
