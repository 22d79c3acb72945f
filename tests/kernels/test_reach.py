"""The layout tests reach every kernel. This runs last, and needs them all to have run."""

import ctypes
from pathlib import Path

import pytest

from pyops._native.library import text
from pyops._native.plan import CPU
from pyops._native.status import call


@pytest.mark.parametrize("number", [CPU, 0], ids=["on the CPU", "on a GPU"])
def test_every_kernel_is_reached(number, reach):
    if reach.waiting or reach.files != set(Path(__file__).parent.glob("test_*_layouts.py")):
        pytest.skip("only some of the layout tests have run in this process")
    if number != CPU and not text("pyops_private_cuda_build"):
        pytest.skip("this build has no CUDA kernels")
    names = ctypes.create_string_buffer(1 << 14)
    call("pyops_private_all_kernels", number, names, len(names))
    every = set(names.value.decode().split())
    assert every
    assert reach.kernels[number] == every
