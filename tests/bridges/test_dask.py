"""Dask arrays, on a cluster of two processes where a test asks for it."""

import hypothesis
import hypothesis.strategies as st
import numpy as np
import pytest

import pyops
from tests.cases.pad import MODES, reference
from tests.support.data import assert_same_bits, random_bits, random_numbers

da = pytest.importorskip("dask.array")


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        distributed.LocalCluster(2, processes=True, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as connected,
    ):
        yield connected


def _refuse(chunk):
    raise AssertionError("a chunk was computed")


def never_computed(shape, chunks, dtype="f4"):
    return da.zeros(shape, chunks=chunks, dtype=dtype).map_blocks(_refuse, meta=np.zeros(0, dtype))


_X, _G = random_numbers((6, 7, 5), "f4"), random_numbers((6, 7, 5), "f4", 1)
_INDEX = np.random.default_rng(0).integers(-9, 9, (6, 11, 1))

CALLS = {
    **{
        f"pad, {m}": lambda put, m=m: pyops.pad(put(_X), [(1, 2), (9, 16), (-1, 3)], m)
        for m in MODES
    },
    "pad, a constant": lambda put: pyops.pad(put(_X), 2, ["wrap", "constant"], 7, axes=(2, 0)),
    "pad, values": lambda put: pyops.pad(put(_X), 2, constant_values=[(1, 2), (3, 4), (5, 6)]),
    "pad_to": lambda put: pyops.pad_to(put(_X), (3, 12, None), "edge", side="center"),
    "flip": lambda put: pyops.flip(put(_X), (0, 2)),
    "where": lambda put: pyops.where(_X[0] > 0, put(_X[:, :1]), -np.inf),
    "abs": lambda put: pyops.abs(put(_X + 1j * _G)),
    "abs_grad": lambda put: pyops.abs_grad(put(_G[0]), put(_X)),
    "index_sample": lambda put: pyops.index_sample(
        put(_X), put(_INDEX), 1, mode="fill", fill_value=3
    ),
    "index_sample, host x": lambda put: pyops.index_sample(_X[:1], put(_INDEX), 1, mode="wrap"),
    "lrn": lambda put: pyops.lrn(put(_X), 4, 1.0),
    "lrn's scale": lambda put: pyops.lrn(put(_X.astype("f2")), axis=-1, return_scale=True)[1],
    "lrn_grad": lambda put: pyops.lrn_grad(_G, put(_X), 3, 1.0),
}


@pytest.mark.parametrize("name", CALLS)
def test_results_are_lazy_and_equal_the_eager_ones(name, client):
    expected = CALLS[name](lambda x: x)
    lazy = CALLS[name](lambda x: never_computed(x.shape, 2, x.dtype))
    assert (type(lazy), lazy.shape, lazy.dtype) == (da.Array, expected.shape, expected.dtype)
    result = CALLS[name](lambda x: da.from_array(x, (2, 3, 4)[-x.ndim :]))
    assert_same_bits(client.compute(result).result(), expected)


_AXIS = st.tuples(
    st.lists(st.integers(0, 4), min_size=1, max_size=3),
    st.integers(-3, 14),
    st.integers(-3, 14),
    st.sampled_from(MODES),
)


@hypothesis.settings(max_examples=150)
@hypothesis.given(axes=st.lists(_AXIS, min_size=1, max_size=2))
def test_random_chunks_and_widths(axes):
    chunks, before, after, modes = zip(*axes, strict=True)
    x, widths = (
        random_bits([sum(sizes) for sizes in chunks], "i2"),
        list(zip(before, after, strict=True)),
    )
    lazy = da.from_array(x, tuple(map(tuple, chunks)))
    try:
        expected = pyops.pad(x, widths, modes)
    except ValueError:
        with pytest.raises(ValueError, match=r"negative length|empty axis"):
            pyops.pad(lazy, widths, modes)
    else:
        assert_same_bits(pyops.pad(lazy, widths, modes).compute(scheduler="sync"), expected)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("chunks", [700, 2000])
def test_a_wide_pad_does_not_make_a_wide_chunk(mode, chunks):
    x = random_bits(2000, "u1")
    padded = pyops.pad(da.from_array(x, chunks), (9001, 5000), mode)
    assert max(padded.chunks[0]) <= max(chunks, 1024)
    assert_same_bits(padded.compute(scheduler="sync"), reference(x, (9001, 5000), mode))


def test_only_the_operators_own_axis_is_rechunked():
    x = never_computed((6, 8), (2, 4))
    assert pyops.lrn(x).chunks == ((2, 2, 2), (8,))
    assert pyops.index_sample(x, never_computed((6, 9), (2, 3), int)).chunks == (
        (2, 2, 2),
        (3, 3, 3),
    )
    assert pyops.pad(x, 1, "reflect").chunks == ((3, 2, 3), (5, 5))


@pytest.mark.parametrize(
    ("call", "error", "pattern"),
    [
        (lambda x: pyops.pad(x, 1, "mean"), NotImplementedError, "only in the index modes"),
        (
            lambda x: pyops.pad(x, 1, "reflect", reflect_type="odd"),
            NotImplementedError,
            "index modes",
        ),
        (
            lambda x: pyops.pad(np.ones(4), 1, constant=x[0, 0]),
            NotImplementedError,
            "constant a scalar",
        ),
        (lambda x: pyops.pad(x, 1, "edge", 3), ValueError, "constant is 3"),
        (lambda x: pyops.pad_grad(x, 1), TypeError, "grad is a Dask collection"),
        (lambda x: pyops.pad_batch([x, x]), TypeError, "is a Dask collection"),
        (lambda x: pyops.fill_halo(x, 1), TypeError, "a is a Dask"),
        (lambda x: pyops.where_grad(np.ones((4, 4)), x), TypeError, "condition is a Dask"),
        (lambda x: pyops.index_sample_grad(x, x.astype(int), (4, 4)), TypeError, "Dask collection"),
        (lambda x: pyops.flip(x, out=np.empty((4, 4), "f4")), TypeError, "out and stream cannot"),
        (lambda x: pyops.flip(x[x[:, 0] > 0]), ValueError, "unknown chunk sizes"),
        (lambda x: pyops.lrn(x.astype(int)), TypeError, "x has dtype int64"),
    ],
)
def test_what_is_not_supported_raises_and_computes_nothing(call, error, pattern):
    with pytest.raises(error, match=pattern):
        call(never_computed((4, 4), 2))


@pytest.mark.parametrize(
    "call",
    [lambda a: pyops.roll(a, len(a), 0), lambda a: pyops.roll(a, 0), lambda a: pyops.pad(a, 0)],
)
@pytest.mark.parametrize("chunks", [2, 4])
def test_a_result_is_never_its_input(call, chunks):
    cells = np.arange(1, 5)
    result = call(lazy := da.from_array(cells, chunks))
    assert not np.shares_memory(result.compute(scheduler="sync"), cells)
    result[0] = 0
    assert lazy.compute(scheduler="sync").tolist() == [1, 2, 3, 4]
