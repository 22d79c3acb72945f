"""pad_batch on each kernel: short arrays, long ones, and those that are cast."""

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pyops
from tests.cases.pad import MODES
from tests.cases.pad_batch import mask_and_lengths, reference
from tests.support.data import assert_same_bits, random_bits
from tests.support.memory import ARRANGEMENTS

BATCHES = {
    "tokens": [(7,), (90,), (1,)],
    "clips": [(9001,), (2,), (30_000,)],
    "frames": [(5, 40), (301, 40), (64, 40)],
    "images": [(31, 57, 3), (70, 9, 3), (1, 1, 3)],
}


@pytest.mark.parametrize("shapes", BATCHES.values(), ids=BATCHES)
@pytest.mark.parametrize(
    ("own", "dtype"), [("u1", "u1"), ("f8", "f8"), ("u1", "f4"), (">i2", "i8")]
)
def test_values(shapes, own, dtype, device):
    rows = [random_bits(shape, own, seed) for seed, shape in enumerate(shapes)]
    for options in *({"mode": mode} for mode in MODES), {"constant": 7}:
        expected = reference(*rows, side="center", dtype=dtype, **options)
        found = pyops.pad_batch(map(device.put, rows), side="center", dtype=dtype, **options)
        assert_same_bits(device.download(found), expected)


@pytest.mark.parametrize("dtype", ["f2", ml_dtypes.bfloat16, "f4", "c8"])
def test_each_array_has_its_own_cast(dtype, device):
    rows = [np.array([1, 0, 3][: 1 + k % 3], own) for k, own in enumerate("?bHilefd")]
    found = pyops.pad_batch(map(device.put, rows), constant=-0.5, dtype=dtype)
    assert_same_bits(device.download(found), reference(*rows, constant=-0.5, dtype=dtype))


@settings(max_examples=100)
@given(data=st.data(), rank=st.integers(1, 3), dtype=st.sampled_from(["u1", "i4"]))
def test_random_batches(data, rank, dtype, device):
    axes = data.draw(st.permutations(range(rank)))[: data.draw(st.integers(0, rank))]

    def each_axis(*choices):
        return [data.draw(st.sampled_from(choices)) for _ in axes]

    options = {"axes": axes, "mode": each_axis(*MODES), "shape": each_axis(None, None, 0, 2, 11)}
    options["side"] = each_axis("after", "center", "before")
    rows, shape = [], data.draw(st.lists(st.integers(0, 4), min_size=rank, max_size=rank))
    for seed in range(data.draw(st.integers(1, 4))):
        for axis, mode in zip(axes, options["mode"], strict=True):
            shape[axis] = data.draw(st.integers(mode != "constant", 6))
        rows.append(random_bits(shape, "u1", seed))
    expected = reference(*rows, dtype=dtype, **options), *mask_and_lengths(*rows, **options)
    lies = st.sampled_from(ARRANGEMENTS)
    outs = [device.place(random_bits(x.shape, x.dtype), data.draw(lies)) for x in expected]
    arrays = [device.put(row, data.draw(lies)) for row in rows]
    options |= {"dtype": dtype, "return_mask": True, "return_lengths": True}
    pyops.pad_batch(arrays, out=[out.array for out in outs], **options)
    again = pyops.pad_batch(arrays, **options)
    for out, result, wanted in zip(outs, again, expected, strict=True):
        assert_same_bits(out.read(), wanted)
        assert_same_bits(device.download(result), wanted)
