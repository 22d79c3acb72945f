"""Arrays as `constant`, and batches of many arrays."""

import numpy as np
import pytest

import pyops
from tests.cases.pad import reference
from tests.cases.pad_batch import reference as batch_reference
from tests.support.data import assert_same_bits, random_bits


@pytest.mark.parametrize(
    "colour",
    [
        [255, 0, 7],
        (255, 0, 7),
        np.array([255, 0, 7]),
        np.array([255.5, 0, 7]),
        np.uint8([[255, 0, 7]]),
    ],
    ids=repr,
)
def test_a_colour_on_the_host_serves_on_any_device(colour, library):
    x = random_bits((4, 5, 3), "u1")
    expected = reference(x, 2, constant=np.uint8([255, 0, 7]), axes=(0, 1))
    for _ in range(2):
        assert_same_bits(
            library.get(pyops.pad(library.put(x), 2, constant=colour, axes=(0, 1))), expected
        )


@pytest.mark.parametrize("shape", [(), (5,), (2000, 5)])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_changed_constant_is_read_again(shape, dtype, library):
    x = random_bits((1998, 3), "f4")
    for value in 1, 2, 3:
        constant = np.full(shape, value, dtype)
        expected = reference(x, 1, constant=value)
        assert_same_bits(library.get(pyops.pad(library.put(x), 1, constant=constant)), expected)
        if dtype == "f4":
            result = pyops.pad(library.put(x), 1, constant=library.put(constant))
            assert_same_bits(library.get(result), expected)


def test_a_list_is_converted_exactly():
    result = pyops.pad(np.int64([0]), 1, constant=[2**62 + 1, 0.5, -3.5])
    assert result.tolist() == [2**62 + 1, 0, -3]


@pytest.mark.parametrize(
    ("values", "error"), [([1, 300], OverflowError), ([1, np.nan], ValueError)]
)
def test_an_array_that_does_not_fit_is_refused(values, error):
    with pytest.raises(error, match="constant is"):
        pyops.pad(np.uint8([0]), (1, 0), constant=np.array(values))


@pytest.mark.cuda
def test_a_constant_on_a_device_must_suit_x():
    on_device = pyops.cuda.to_device
    with pytest.raises(TypeError, match="constant has dtype float64; convert it to float32"):
        pyops.pad(on_device(np.float32([1])), 1, constant=on_device(np.array(1.0)))
    with pytest.raises(ValueError, match="constant is on CUDA device 0, but x is on the CPU"):
        pyops.pad(np.ones(1), 1, constant=on_device(np.array(1.0)))
    with pytest.raises(ValueError, match=r"arrays\[1\] is on the CPU"):
        pyops.pad_batch([on_device(np.ones(1)), np.ones(1)])


@pytest.mark.parametrize("trailing", [(), (8,)])
def test_a_batch_of_many_arrays(trailing, library):
    lengths = np.random.default_rng(0).integers(1, 700, 300)
    arrays = [random_bits((n, *trailing), "i4", seed) for seed, n in enumerate(lengths)]
    batch = pyops.pad_batch(map(library.put, arrays), constant=-100)
    assert_same_bits(library.get(batch), batch_reference(*arrays, constant=-100))


def test_a_batch_of_a_few_large_arrays(device):
    arrays = [random_bits((n, 600), "f4") for n in (1800, 77)]
    batch = pyops.pad_batch(map(device.put, arrays), mode="reflect")
    assert_same_bits(device.download(batch), batch_reference(*arrays, mode="reflect"))


def test_a_batch_of_lists():
    assert pyops.pad_batch([[1, 2], [3]], side="before").tolist() == [[1, 2], [0, 3]]


def test_a_batch_may_not_overlap_its_arrays():
    out = np.zeros((2, 3))
    with pytest.raises(ValueError, match="out may overlap an array"):
        pyops.pad_batch([np.ones(3), out[1, :2]], out=out)
