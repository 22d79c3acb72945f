"""Calls on tensors run on torch's own threads."""

import pytest

from tests.support.process import run_python

pytest.importorskip("torch")

STARTED = """
import os, signal, sys, torch
torch.set_num_threads(3)
x = torch.arange(1 << 22).abs()

def new_threads_of(call, expected):
    before = set(os.listdir("/proc/self/task"))
    assert (call().numpy() == expected).all()
    return len(set(os.listdir("/proc/self/task")) - before)
"""


@pytest.mark.parametrize("ours", ["2", "5"])
def test_no_thread_is_started_unless_torch_has_only_one(ours):
    program = """
import pyops
print(new_threads_of(lambda: pyops.flip(x), x.numpy()[::-1]))
print(new_threads_of(lambda: pyops.pad_batch([x, x]), x.numpy()))
print(new_threads_of(x.abs, x.numpy()))  # so none of torch's was ended
torch.set_num_threads(1)
print(new_threads_of(lambda: pyops.flip(x), x.numpy()[::-1]) + 1)
"""
    assert run_python(STARTED + program, PYOPS_NUM_THREADS=ours).split() == ["0", "0", "0", ours]


def test_a_child_that_was_forked_before_the_import_does_not_hang():
    program = """
if os.fork() == 0:
    signal.alarm(60)
    import pyops
    os._exit(new_threads_of(lambda: pyops.flip(x), x.numpy()[::-1]))
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""
    assert run_python(STARTED + program, PYOPS_NUM_THREADS="3") == "2"


def test_torchs_threads_keep_their_floating_point_mode():
    program = """
import pyops
tiny = torch.ones(1 << 22, dtype=torch.int32).view(torch.float32)
ones = torch.ones(1 << 22)
torch.set_flush_denormal(True)  # on this thread alone
for _ in range(10):
    assert not pyops.abs_grad(ones, tiny).any()
torch.set_flush_denormal(False)
assert (tiny * 2).numpy().all()
"""
    run_python(STARTED + program, PYOPS_NUM_THREADS="3")
