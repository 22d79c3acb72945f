"""Known values and faults of roll and of the operators on sequences."""

import numpy as np
import pytest

import pyops


@pytest.mark.parametrize(
    ("shift", "axis", "expected"),
    [
        (np.uint64(1), None, [2, 0, 1]),
        (np.uint8(200), 0, [1, 2, 0]),
        (7, None, [2, 0, 1]),
        (-(2**63), 0, [2, 0, 1]),
        (2**64 + 1, 0, [1, 2, 0]),
        ((1, 1), (0, 0), [1, 2, 0]),
        (np.array([1, 1]), None, [1, 2, 0]),
        ([2**63 - 1, 2**63 - 1], 0, [1, 2, 0]),
        (True, 0, [2, 0, 1]),
    ],
)
def test_shifts_of_any_size_and_type(shift, axis, expected, device):
    for _ in range(3):
        assert device.download(pyops.roll(device.put([0, 1, 2]), shift, axis)).tolist() == expected


def test_one_plan_serves_every_single_shift(device):
    x = np.arange(10).reshape(2, 5)
    given = device.put(x)
    for axis in 1, None:
        for shift in range(-6, 7):
            rolled = device.download(pyops.roll(given, shift, axis))
            assert rolled.tolist() == np.roll(x, shift, axis).tolist()


def test_an_empty_sample_is_neither_zeroed_nor_refused(device):
    x = device.put([[1, 2, 3], [4, 5, 6]])
    assert device.download(pyops.flip(x, 1, lengths=[2, 0])).tolist() == [[2, 1, 3], [4, 5, 6]]
    packed = pyops.pack(x, [2, 0])
    assert device.download(packed).tolist() == [1, 2]
    unpacked = pyops.unpack(packed, [2, 0], 3, "reflect", 9)
    assert device.download(unpacked).tolist() == [[1, 2, 1], [9, 9, 9]]


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric", "wrap"])
@pytest.mark.parametrize("side", ["after", "before"])
def test_unpack_is_pad_batch_of_the_samples(mode, side):
    rows = [np.arange(count) + 10 * count for count in (3, 1, 9, 2)]
    options = {"side": side, "multiple_of": 4}
    for length in None, 5:
        actual = pyops.unpack(np.concatenate(rows), [3, 1, 9, 2], length, mode, **options)
        assert actual.tolist() == pyops.pad_batch(rows, length, mode, **options).tolist()


def test_a_sliced_arrow_list_array():
    arrow = pytest.importorskip("pyarrow")
    rows = arrow.array([[1], [2, 3], [], [4, 5, 6], [7]])[1:4]
    assert pyops.unpack(rows.values, offsets=rows.offsets).tolist() == [
        [2, 3, 0],
        [0] * 3,
        [4, 5, 6],
    ]


def test_a_refused_length_leaves_out_alone_and_the_next_call_works(device):
    x, out = device.put([[1, 2], [3, 4]]), device.place([7, 7, 7])
    for lengths in [1, 3], device.put([1, 3]):
        for _ in range(3):
            with pytest.raises(ValueError, match="length 3 at position 1"):
                pyops.pack(x, lengths, 3, out=out.array)
    assert out.read().tolist() == [7, 7, 7]
    assert device.download(pyops.pack(x, [1, 2], 3)).tolist() == [1, 3, 4]


def test_masks_move_with_their_cells():
    x = np.ma.masked_equal([[1, 0, 3], [4, 5, 0]], 0)
    assert pyops.roll(x, 1, 1).tolist() == [[3, 1, None], [None, 4, 5]]
    assert pyops.flip(x, 1, lengths=[2, 1]).tolist() == [[None, 1, 3], [4, 5, None]]
    packed = pyops.pack(x, [2, 1], 4)
    assert packed.tolist() == [1, None, 4, 0]
    assert pyops.unpack(packed, [2, 1], constant=9).tolist() == [[1, None], [4, 9]]


# Each takes a padded batch of 7 cells a row, and its lengths.
UNCHECKED = {
    "pack": lambda x, n: pyops.pack(x, n, 4 * len(x), check=False),
    "unpack": lambda x, n: pyops.unpack(x.reshape(-1), n, 9, "wrap", check=False),
    "offsets": lambda x, n: pyops.unpack(x.reshape(-1), offsets=n.cumsum(0), length=5, check=False),
    "flip": lambda x, n: pyops.flip(x, 1, lengths=n, check=False),
    "mask": lambda x, n: pyops.sequence_mask(n, 7),
    "roll": lambda x, n: pyops.roll(x, n[:, None], 1),
    "a list, which is checked on the host": lambda x, n: pyops.pack(x, [2] * len(x)),
}


@pytest.mark.cuda
@pytest.mark.parametrize("call", UNCHECKED.values(), ids=UNCHECKED)
@pytest.mark.parametrize("samples", [5, 3000])
def test_a_captured_call_reads_the_lengths_at_each_replay(call, samples):
    torch = pytest.importorskip("torch")
    x, lengths = torch.randn(samples, 7, device="cuda"), torch.ones(samples, device="cuda").long()
    call(x, lengths)  # loads the kernels
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        result = call(x, lengths)
    for _ in range(2):
        x.normal_(), lengths.random_(0, 8)
        graph.replay()
        assert torch.equal(result.cpu(), call(x.cpu(), lengths.cpu()))


@pytest.mark.cuda
def test_a_call_that_would_wait_is_refused_and_spoils_no_capture():
    torch = pytest.importorskip("torch")
    x, lengths = torch.ones(2, 3, device="cuda"), torch.tensor([1, 2], device="cuda")
    pyops.pack(x, lengths, 4, check=False)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        with pytest.raises(ValueError, match="pass check=False"):
            pyops.pack(x, lengths, 4)
        with pytest.raises(ValueError, match="total must be given"):
            pyops.pack(x, lengths, check=False)
        result = pyops.pack(x, lengths, 4, check=False)
    graph.replay()
    assert result.tolist() == [1, 1, 1, 0]


def test_an_unsigned_shift_past_int64():
    assert pyops.roll(np.arange(7), np.uint64(2**64 - 1)).tolist() == [6, 0, 1, 2, 3, 4, 5]
