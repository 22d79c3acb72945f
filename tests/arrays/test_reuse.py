"""Large results reuse the memory of freed ones, and never that of anything alive."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy._core.multiarray import get_handler_name

import pyops
from tests.support.process import run_python

X = np.arange(9 << 20, dtype="f4")


@pytest.fixture(params=["numpy", "torch"])
def x(request):
    pyops.empty_cache()
    yield X if request.param == "numpy" else pytest.importorskip("torch").from_numpy(X)
    pyops.empty_cache()


def test_ndarrays_stay_ordinary():
    result = pyops.flip(X)
    assert (result.flags.owndata, result.base) == (True, None)
    assert (get_handler_name(result), get_handler_name()) == ("pyops", "default_allocator")
    result.resize(2 * len(X), refcheck=False)
    assert (result[0], result[len(X) - 1], result[-1]) == (X[-1], 0, 0)


def test_tensors_stay_ordinary():
    torch = pytest.importorskip("torch")
    for _ in range(3):
        result = pyops.flip(torch.from_numpy(X))
        assert result._base is None
        del result
    assert pyops.flip(torch.from_numpy(X)).resize_(2 * len(X))[0] == X[-1]


@pytest.mark.parametrize(
    "hold",
    [
        lambda result: result[1:],
        np.from_dlpack,
        np.asarray,
        lambda result: result.detach() if hasattr(result, "detach") else memoryview(result),
        lambda result: result.untyped_storage() if hasattr(result, "detach") else result.data,
    ],
)
def test_memory_that_anything_holds_is_not_handed_out(x, hold):
    held = hold(pyops.flip(x))
    before = [held[k] for k in (100_001, 100_002, 100_003)]
    before = [float(each) for each in before]
    for _ in range(3):
        pyops.abs(x)
    assert [float(held[k]) for k in (100_001, 100_002, 100_003)] == before


def test_threads_get_memory_of_their_own(x):
    def is_right(shift):
        results = [pyops.roll(x, shift + k) for k in range(2)]
        return all(
            each[shift + k] == 0 and each[shift + k + 9] == 9 for k, each in enumerate(results)
        )

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(is_right, range(0, 48, 2)))


FAULTS = """
import os, resource, numpy as np, pyops
x = np.ones(10 << 20, "f4")
if LIBRARY == "torch":
    import torch
    x = torch.from_numpy(x)

def resident():
    return int(open("/proc/self/statm").read().split()[1]) * resource.getpagesize() >> 20

pyops.abs(x, out=x)
start = resident()
results = [pyops.abs(x) for _ in range(6)]
del results
kept = resident() - start
result = pyops.abs(x)
grown = resident() - start - kept
if os.fork() == 0:
    os._exit(int(pyops.abs(x)[5] != 1))
assert os.wait()[1] == 0
del result
pyops.empty_cache()
print(*[round(each / 40) for each in (kept, grown, resident() - start)])
"""


@pytest.mark.skipif("asan" in os.environ.get("LD_PRELOAD", ""), reason="it keeps freed memory")
@pytest.mark.parametrize("library", ["numpy", "torch"])
@pytest.mark.parametrize(("limit", "expected"), [("100", "2 0 0"), ("0", "0 1 0")])
def test_the_cache_is_bounded_and_can_be_emptied(library, limit, expected):
    pytest.importorskip(library)
    assert run_python(f"LIBRARY = {library!r}" + FAULTS, PYOPS_CACHE_MB=limit) == expected
