"""What importing and using pyops does to the process."""

import pytest

import pyops
from tests.cases import CALLS
from tests.support.process import run_python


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


@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        ({"OMP_NUM_THREADS": "5,2"}, 5),
        ({"OMP_NUM_THREADS": "5", "PYOPS_NUM_THREADS": "3"}, 3),
    ],
)
def test_default_thread_count(environment, expected):
    assert run_python("import pyops; print(pyops.get_num_threads())", **environment) == str(
        expected
    )


def test_the_default_thread_count_follows_the_cores_even_in_a_forked_child():
    program = """
        import os, pyops
        assert 1 <= pyops.get_num_threads() <= len(os.sched_getaffinity(0))
        if os.fork() == 0:
            os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
            os._exit(pyops.get_num_threads())
        print(os.waitstatus_to_exitcode(os.wait()[1]))
    """
    assert run_python(program) == "1"


def test_a_thread_that_openmp_has_pinned_does_not_confine_the_workers():
    pytest.importorskip("torch")
    program = """
        import os, numpy
        cores = os.sched_getaffinity(0)
        import torch, pyops
        print(pyops.get_num_threads())
        pyops.set_num_threads(2)
        others = set(os.listdir("/proc/self/task"))
        for _ in range(50):
            pyops.abs(numpy.ones(1 << 20))
        [worker] = set(os.listdir("/proc/self/task")) - others
        assert os.sched_getaffinity(int(worker)) == cores
    """
    expected = run_python("import pyops; print(pyops.get_num_threads())")
    assert run_python(program, OMP_PROC_BIND="close") == expected


@pytest.mark.parametrize("flushes_at_first", [True, False])
def test_every_thread_treats_subnormals_as_the_caller_does(flushes_at_first):
    pytest.importorskip("torch")
    program = f"""
        import numpy, torch, pyops
        pyops.set_num_threads(4)
        x, grad = numpy.ones(1 << 22, "u4").view("f4"), numpy.ones(1 << 22, "f4")
        for flushes in [{flushes_at_first}, {not flushes_at_first}] * 3:
            torch.set_flush_denormal(flushes)
            assert (pyops.abs_grad(grad, x) == pyops.abs_grad(grad[:64], x[:64])[0]).all()
    """
    run_python(program)


@pytest.mark.parametrize("count", [0, -1, 1025, 2**32 + 2])
def test_bad_thread_counts_are_refused(count):
    with pytest.raises(ValueError, match=f"the number of threads is {count}"):
        pyops.set_num_threads(count)


@pytest.mark.parametrize("variable", ["PYOPS_NUM_THREADS", "PYOPS_CPU_ISA"])
def test_bad_environment_variables_are_named(variable):
    program = """
        from tests.cases import CALLS
        from tests.support.arrays import random_arrays
        for call in CALLS.values():
            try:
                call(random_arrays((1000, 1000)))
            except ValueError as error:
                print(error)
    """
    messages = run_python(program, **{variable: "many"}).split("\n")
    assert len(messages) > len(CALLS) / 2  # a small result needs no threads
    assert all(message.startswith(f"{variable} is 'many'; expected") for message in messages)
