"""No memory, or a broken installation, gives an error that says why, and the next call works."""

import contextlib
import shutil
import subprocess

import numpy as np
import pytest

import pyops
from pyops._native import library
from tests.cases import CALLS
from tests.support.arrays import random_arrays
from tests.support.memory import Interface
from tests.support.process import ROOT, run_python

CAPPED = """
import resource, numpy as np, pyops
from tests.cases import CALLS
from tests.support.arrays import random_arrays

def cap(more_bytes):
    # The cap on processor time stands for "at once": a plan that walked the cells would pass it.
    used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + more_bytes, -1))
    resource.setrlimit(resource.RLIMIT_CPU, (int(sum(resource.getrusage(0)[:2])) + 20, -1))

def outcome(call):
    try:
        call()
    except (MemoryError, ValueError) as error:
        return "MemoryError" if isinstance(error, MemoryError) else f"ValueError: {error}"
    return "done"
"""


@pytest.mark.parametrize("module", ["numpy", "torch"])
def test_an_absurd_result_is_refused_at_once(module):
    pytest.importorskip(module)
    program = f"""
import {module} as xp
small = random_arrays((1, 8)).map(xp.asarray)
expected = [call(small).tolist() for call in CALLS.values()]
vast = small.map(lambda a: xp.broadcast_to(a, (2**40, *a.shape[1:])))
cap(256 << 20)
for call, right in zip(CALLS.values(), expected):
    assert outcome(lambda: call(vast)) == "MemoryError"
    assert call(small).tolist() == right
for mode in "constant", "wrap", "linear_ramp", "median":
    for width in 2**20, 2**29, 2**62, 2**64 + 1:
        print(outcome(lambda: pyops.pad(small.x, width, mode)))
print(outcome(lambda: pyops.pad(small.x, 2**40, "reflect", axes=1, reflect_type="odd")))
print(outcome(lambda: pyops.pad_batch([small.x], multiple_of=2**20)))
print(outcome(lambda: pyops.pad_grad(small.x, (-2**40, 0), "edge", axes=1)))
print(outcome(lambda: pyops.index_sample_grad(small.x, small.index, (1, 2**40))))
"""
    outcomes = run_python(CAPPED + program).split("\n")
    assert len(outcomes) == 20
    for each in outcomes:
        assert each == "MemoryError" or any(word in each for word in ("too large", "64 bits"))


def test_no_host_memory_for_scratch_or_for_threads():
    program = """
x, out = np.ones(2**24, "f4"), np.zeros(2**24 + 2, "f4")
swapped, index = x.astype(">f4"), np.zeros(2**24, "i2")
calls = [
    lambda: pyops.abs(swapped, out=out[2:]),
    lambda: pyops.index_sample(x, index, out=out[2:]),
    lambda: pyops.pad(x, 1, "median", out=out),
    lambda: pyops.lrn(x, 2**23, axis=0, out=out[2:]),
]
cap(4 << 20)
print(*map(outcome, calls), outcome(lambda: pyops.pad(x, 1, "edge", out=out)), out.min())
resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
print(*map(outcome, calls[:3]))
"""
    capped, free = run_python(CAPPED + program, PYOPS_NUM_THREADS="7").split("\n")
    assert capped == "done " + "MemoryError " * 3 + "done 1.0"  # a cast goes piece by piece
    assert free == "done done done"


@pytest.mark.cuda
@pytest.mark.parametrize("module", ["torch", "cupy", "pyops"])
def test_a_result_that_no_device_holds(module):
    xp = pytest.importorskip("torch" if module == "torch" else "cupy")
    small = random_arrays((1, 8)).map(lambda a: xp.from_dlpack(pyops.cuda.to_device(a)))
    vast = small.map(lambda a: xp.broadcast_to(a, (2**36, *a.shape[1:])))
    if module == "pyops":
        vast = vast.map(Interface)
        vast.x.shape = 2**36, 8
    for call in CALLS.values():
        expected = call(small).tolist()
        with pytest.raises(MemoryError):
            call(vast)
        assert call(small).tolist() == expected


@pytest.mark.cuda
@pytest.mark.huge
def test_a_full_device():
    x, out = pyops.cuda.to_device(np.ones(2**26, ">f4")), pyops.cuda.empty(2**26, "f4")
    # One swapped operand is converted within the result, and the other in scratch memory.
    pyops.abs_grad(x, x, out=out)
    held = []
    for size in 2**33, 2**30, 2**27:
        with contextlib.suppress(MemoryError):
            while True:
                held.append(pyops.cuda.empty(size, "u1"))
    for call in lambda: pyops.flip(x), lambda: pyops.abs_grad(x, x, out=out):
        with pytest.raises(MemoryError, match=f"allocate {2**28} bytes"):
            call()
    held.clear()
    assert (pyops.abs(x).numpy() == 1).all()


def import_error(tmp_path, library_source):
    """Import a copy of the package whose library is made from some C, or is absent."""
    package = shutil.copytree(ROOT / "pyops", tmp_path / "pyops", ignore=lambda *_: ["lib"])
    if library_source is not None:
        (package / "lib").mkdir()
        compile_library(library_source, package / "lib/libpyops.so")
    program = f"""
        import os, sys, numpy
        others = [p for p in sys.path if not os.path.isdir(os.path.join(p, "pyops"))]
        sys.path = [{str(tmp_path)!r}, *others]
        try:
            import pyops
        except ImportError as error:
            print(error)
    """
    return run_python(program)


def compile_library(source, path):
    subprocess.run(["cc", "-shared", "-xc", "-", "-o", path], input=source.encode(), check=True)


@pytest.mark.parametrize(
    ("source", "advice"),
    [
        (None, "libpyops.so was not found; build it with `pip install .`"),
        ("int unrelated;", "cannot be used"),
        ("int pyops_version(void) { return 3; }", "is version 0.0.3, not "),
        (f"int pyops_version(void) {{ return {library._library.pyops_version()}; }}", "another"),
    ],
    ids=["missing", "a stranger's", "old", "of another build"],
)
def test_a_wrong_library_is_refused(source, advice, tmp_path):
    message = import_error(tmp_path, source)
    assert advice in message
    assert "install" in message


WITHOUT_CUDA = """
    import pyops
    assert not pyops.cuda.is_available() and pyops.cuda.device_count() == 0
    assert pyops.flip([1, 2]).tolist() == [2, 1]
    cuda = pyops.cuda
    for call in cuda.Stream, cuda.Event, cuda.synchronize, lambda: cuda.to_device([1]):
        try:
            call()
        except pyops.CudaError as error:
            print(error)
"""


def test_without_a_gpu_cuda_says_why():
    reasons = run_python(WITHOUT_CUDA, CUDA_VISIBLE_DEVICES="").split("\n")
    assert len(reasons) == 4
    assert reasons[0].startswith(
        ("no NVIDIA driver", "no CUDA device", "this build of pyops has no")
    )


def test_an_old_driver_is_named(tmp_path):
    if not library.function("pyops_private_cuda_build")():
        pytest.skip("this build has no CUDA code")
    source = "int cuDriverGetVersion(int* version) { *version = 11040; return 0; }"
    compile_library(source, tmp_path / "libcuda.so.1")
    reasons = run_python(WITHOUT_CUDA, LD_LIBRARY_PATH=str(tmp_path)).split("\n")
    assert len(reasons) == 4
    assert "supports CUDA 11.4, but pyops was built with" in reasons[0]
    assert "update the driver" in reasons[0]
