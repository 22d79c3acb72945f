"""Threads, fork and exit."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pyops
from tests.cases import CALLS, calls_of
from tests.support.arrays import random_arrays
from tests.support.data import assert_same_bits
from tests.support.process import run_python
from tests.support.threads import using_threads


@pytest.fixture
def switch_interval():
    before = sys.getswitchinterval()
    yield sys.setswitchinterval
    sys.setswitchinterval(before)


def test_many_threads_call_every_operator(library, switch_interval):
    # The large shape is shared out to the pool. Threads with one shape also share its plans.
    inputs = [random_arrays([(3, 40), (300, 401)][seed % 2], seed=seed) for seed in range(8)]
    placed = [arrays.map(library.put) for arrays in inputs]
    for arrays, values in zip(placed, inputs, strict=True):
        if not hasattr(arrays.x, "shape"):  # some calls ask for it
            arrays.x.shape = values.x.shape
    calls = [call for name, call in CALLS.items() if library.writable or name != "fill_halo"]
    expected = [[library.get(call(arrays)) for call in calls] for arrays in placed]

    def run(thread):
        for turn in range(thread, thread + 2 * len(calls)):
            k = turn % len(calls)
            assert_same_bits(library.get(calls[k](placed[thread])), expected[thread][k])

    switch_interval(1e-5)
    with using_threads(3), ThreadPoolExecutor(len(inputs)) as pool:
        list(pool.map(run, range(len(inputs))))


@pytest.mark.cuda
def test_many_threads_each_on_a_stream_of_its_own():
    def run(seed):
        stream = pyops.cuda.Stream()
        arrays = random_arrays((300, 401), seed=seed).map(pyops.cuda.to_device)
        results = [call(arrays, stream=stream) for call in CALLS.values()]
        for call, result in zip(CALLS.values(), results, strict=True):
            assert_same_bits(result.numpy(), call(arrays).numpy())

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(run, range(16)))


@pytest.mark.parametrize("name", calls_of(lambda case: "rows" in case.repeats_in))
def test_the_gil_is_released_during_large_work(name):
    arrays = random_arrays((2000, 1000))
    out = CALLS[name](arrays)
    ends = out.reshape(2000, -1)[::1999, out.shape[-1] // 2]

    def is_seen_half_written():
        ends[:] = np.nan
        thread = threading.Thread(target=CALLS[name], args=[arrays], kwargs={"out": out})
        thread.start()
        while thread.is_alive() and np.isnan(ends).all():
            thread.join(1e-5)
        seen = np.isnan(ends).sum() == 1
        thread.join()
        return seen

    with using_threads(1):
        assert any(is_seen_half_written() for _ in range(3000))


FORKING = """
import os, signal, threading, warnings, numpy as np, pyops
from tests.cases import CALLS
from tests.support.arrays import random_arrays
warnings.simplefilter("ignore", DeprecationWarning)
arrays = random_arrays((300, 1001))
expected = [call(arrays).tobytes() for call in CALLS.values()]

def check_in_a_child(put=lambda array: array):
    if os.fork() == 0:
        signal.alarm(60)
        results = [np.asarray(call(arrays.map(put))).tobytes() for call in CALLS.values()]
        os._exit(results != expected)
    print(os.wait()[1], end="")
"""


def test_a_forked_child_starts_a_pool_of_its_own():
    program = """
        import os, signal, numpy as np, pyops
        x = np.arange(1 << 21)
        def works():
            before = len(os.listdir("/proc/self/task"))
            right = (pyops.flip(x) == x[::-1]).all()
            return right, len(os.listdir("/proc/self/task")) - before
        print(*works(), flush=True)
        if os.fork() == 0:
            signal.alarm(60)
            print(*works(), flush=True)
            os._exit(0)
        assert os.wait()[1] == 0
        print(*works())
    """
    assert run_python(program, PYOPS_NUM_THREADS="3").split("\n") == ["True 2", "True 2", "True 0"]


def test_fork_while_the_pool_is_busy():
    program = """
def keep_busy():
    while True:
        for call in CALLS.values():
            call(arrays)

threading.Thread(target=keep_busy, daemon=True).start()
for _ in range(20):
    check_in_a_child()
"""
    assert run_python(FORKING + program, PYOPS_NUM_THREADS="3") == "0" * 20


def test_fork_after_torch_has_used_its_threads():
    pytest.importorskip("torch")
    program = """
import torch
torch.set_num_threads(2)
torch.ones(1 << 22).exp().sum()
check_in_a_child()
check_in_a_child(torch.from_numpy)
"""
    assert run_python(FORKING + program, PYOPS_NUM_THREADS="3") == "00"


@pytest.mark.cuda
@pytest.mark.parametrize(
    "start",
    [
        "put = pyops.cuda.to_device",
        "import torch; put = lambda a: torch.as_tensor(a, device='cuda')",
        "import cupy; put = cupy.asarray",
    ],
    ids=["pyops", "torch", "cupy"],
)
def test_cuda_in_a_forked_child_gives_an_error(start):
    program = f"""
{start}
placed = arrays.map(put)
if os.fork() == 0:
    signal.alarm(60)
    for call in [*CALLS.values(), lambda _: pyops.cuda.Stream()]:
        try:
            call(placed)
        except pyops.CudaError as error:
            print(error, flush=True)
    del placed
    name = next(iter(CALLS))
    os._exit(pyops.cuda.is_available() or CALLS[name](arrays).tobytes() != expected[0])
assert os.wait()[1] == 0
assert pyops.flip(pyops.cuda.to_device([1, 2])).numpy().tolist() == [2, 1]
"""
    messages = run_python(FORKING + program).split("\n")
    assert len(messages) == len(CALLS) + 1
    assert all("use the 'spawn' start method" in message for message in messages)


def test_exit_while_arrays_live_and_threads_work(place):
    program = f"""
        import atexit, threading, pyops
        from tests.cases import CALLS
        from tests.support.arrays import random_arrays
        arrays, keywords = random_arrays((300, 1001)), {{}}
        if "{place}" == "cuda":
            arrays, keywords = arrays.map(pyops.cuda.to_device), {{"stream": pyops.cuda.Stream()}}
        cycle = [call(arrays, **keywords) for call in CALLS.values()]
        cycle += [cycle, keywords, cycle[0].__dlpack__()]

        def keep_busy():
            while True:
                for call in CALLS.values():
                    call(arrays, **keywords)

        for _ in range(3):
            threading.Thread(target=keep_busy, daemon=True).start()
        atexit.register(lambda: print(CALLS["pad"](arrays).shape))
    """
    for _ in range(3):
        assert run_python(program) == "(300, 1004)"
