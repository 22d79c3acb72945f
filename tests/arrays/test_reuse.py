"""Large results reuse the memory of freed ones, and never that of anything alive."""

import ctypes
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy._core.multiarray import get_handler_name

import pyops
from pyops._arrays import reuse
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
import os, resource, time, numpy as np, pyops
x = np.ones(10 << 20, "f4")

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
emptied = resident() - start
pyops.abs(x)
deadline = time.monotonic() + 60
while resident() - start > 20 and time.monotonic() < deadline:
    time.sleep(0.1)
print(*[round(each / 40) for each in (kept, grown, emptied, resident() - start)])
"""


@pytest.mark.skipif("asan" in os.environ.get("LD_PRELOAD", ""), reason="it keeps freed memory")
@pytest.mark.parametrize(("limit", "expected"), [("100", "2 0 0 0"), ("0", "0 1 0 0")])
def test_the_cache_is_bounded_and_empties_by_itself_too(limit, expected):
    assert run_python(FAULTS, PYOPS_CACHE_MB=limit) == expected


def test_a_programs_own_allocator_holds():
    swap, default, _ = reuse._handlers()
    python, pointer, anything = ctypes.pythonapi, ctypes.c_void_p, ctypes.py_object
    unwrap = ctypes.PYFUNCTYPE(pointer, anything, pointer)(("PyCapsule_GetPointer", python))
    wrap = ctypes.PYFUNCTYPE(anything, pointer, pointer, pointer)(("PyCapsule_New", python))
    name = b"mem_handler"
    theirs = ctypes.create_string_buffer(ctypes.string_at(unwrap(default, name), 168))
    theirs[:5] = b"mine\0"
    swap(wrap(theirs, name, None))
    try:
        assert get_handler_name(pyops.flip(X)) == "mine"
    finally:
        swap(default)


def test_numpys_setting_for_huge_pages_holds():
    program = """
        import re, numpy as np, pyops
        result = pyops.flip(np.ones(10 << 20, "f4"))
        print(bool(re.search("VmFlags:.* hg", open("/proc/self/smaps").read())))
    """
    assert run_python(program, NUMPY_MADVISE_HUGEPAGE="0") == "False"
