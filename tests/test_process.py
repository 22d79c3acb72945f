"""What importing and using pyops does to the process."""

import os
import platform
from concurrent.futures import ThreadPoolExecutor

import pytest

import pyops
from tests.support.data import random_bits
from tests.support.process import ROOT, run_python


def test_importing_changes_nothing():
    program = """
        import os, sys, numpy
        threads = len(os.listdir("/proc/self/task"))
        import pyops
        assert len(os.listdir("/proc/self/task")) == threads
        assert "libcuda.so" not in open("/proc/self/maps").read()
        assert sys.float_info.min / 2 > 0
        print(sorted({"torch", "cupy", "jax", "ml_dtypes"} & set(sys.modules)))
    """
    assert run_python(program) == "[]"


def test_the_pool_survives_fork():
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


def test_threads_share_the_pool():
    arrays = [random_bits((300, 1001), "f8", seed) for seed in range(4)]

    def flips_right(x):
        return all(pyops.flip(x, 1).tobytes() == x[:, ::-1].tobytes() for _ in range(20))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(flips_right, arrays))


@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        ({}, len(os.sched_getaffinity(0))),
        ({"OMP_NUM_THREADS": "5,2"}, 5),
        ({"OMP_NUM_THREADS": "5", "PYOPS_NUM_THREADS": "3"}, 3),
    ],
)
def test_default_thread_count(environment, expected):
    assert run_python("import pyops; print(pyops.get_num_threads())", **environment) == str(
        expected
    )


@pytest.mark.parametrize("count", [0, -1, 1025, 2**32 + 2])
def test_bad_thread_counts_are_refused(count):
    with pytest.raises(ValueError, match=f"the number of threads is {count}"):
        pyops.set_num_threads(count)


@pytest.mark.parametrize("variable", ["PYOPS_NUM_THREADS", "PYOPS_CPU_ISA"])
def test_bad_environment_variables_are_named(variable):
    program = """
        import numpy as np, pyops
        try:
            pyops.flip(np.zeros(1 << 20))
        except ValueError as error:
            print(error)
    """
    assert run_python(program, **{variable: "many"}).startswith(f"{variable} is 'many'; expected")


@pytest.mark.parametrize("isa", ["baseline", "avx2", "avx512"])
def test_each_instruction_set_passes_the_kernel_tests(isa):
    if isa != "baseline" and platform.machine() != "x86_64":
        pytest.skip(f"{isa} is for x86-64")
    program = f"""
        import sys, pytest, pyops
        try:
            pyops.show_config()
        except NotImplementedError as error:
            sys.exit(print("absent:", error))
        options = ["-q", "-x", "-p", "no:cacheprovider", "-m", "not cuda", "--pretend-large"]
        sys.exit(pytest.main([*options, *{KERNEL_TESTS}]))
    """
    printed = run_python(program, PYOPS_CPU_ISA=isa)
    if printed.startswith("absent:"):
        pytest.skip(printed)
    assert f"CPU: {isa}," in printed


KERNEL_TESTS = [str(path) for path in sorted(ROOT.glob("tests/test_*_layouts.py"))]


def test_without_a_gpu_cuda_says_why():
    program = """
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
    reasons = run_python(program, CUDA_VISIBLE_DEVICES="").split("\n")
    assert len(reasons) == 4
    assert reasons[0].startswith(
        ("no NVIDIA driver", "no CUDA device", "this build of pyops has no")
    )


def test_a_library_of_another_version_is_refused(monkeypatch):
    library = pyops._native.library
    monkeypatch.setattr(library, "VERSION", "9.9.9")
    with pytest.raises(ImportError, match=r"not 9\.9\.9; install pyops again"):
        library._load(library.PATH)
