"""The layout tests again with each instruction set, on threads and with streaming stores."""

import platform

import pytest

from tests.kernels.reach import FILES
from tests.support.process import ROOT, run_python

# Under AVX-512 the other families run their code for AVX2.
WIDEST = {f"test_{path.parent.name}_layouts.py" for path in ROOT.glob("native/cpu/*/*.avx512.cpp")}


@pytest.mark.parametrize(
    ("isa", "file"),
    [
        (isa, file)
        for isa, files in [("baseline", FILES), ("avx2", FILES), ("avx512", WIDEST)]
        for file in sorted(files)
    ],
)
def test_each_instruction_set(isa, file):
    if isa != "baseline" and platform.machine() != "x86_64":
        pytest.skip(f"{isa} is for x86-64")
    program = f"""
        import sys, pytest, pyops
        try:
            pyops.show_config()
        except NotImplementedError as error:
            sys.exit(print("absent:", error))
        options = ["-q", "-x", "-p", "no:cacheprovider", "-m", "not cuda", "--pretend-large"]
        sys.exit(pytest.main([*options, "tests/kernels/{file}"]))
    """
    printed = run_python(program, PYOPS_CPU_ISA=isa)
    if printed.startswith("absent:"):
        pytest.skip(printed)
    assert f"CPU: {isa}," in printed
