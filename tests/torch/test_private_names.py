"""torch's private names stand in one file, which says which of them a new torch has moved."""

import importlib
import re

import pytest

from tests.support.process import ROOT, run_python

torch = pytest.importorskip("torch")

FILE = ROOT / "pyops" / "_arrays" / "torch_internals.py"
PATHS = re.findall(r'_find\("([\w.]+)"\)', FILE.read_text())


@pytest.mark.parametrize("path", PATHS)
def test_torch_has(path):
    if "_cuda" in path and not torch.backends.cuda.is_built():
        pytest.skip("a CPU build has none")
    holder = torch
    for name in path.split("."):
        assert hasattr(holder, name), f"torch {torch.__version__} has moved torch.{path}"
        holder = getattr(holder, name)


def test_a_convolution_has_its_widths():
    assert torch.nn.Conv2d(1, 1, 1, padding=(1, 2))._reversed_padding_repeated_twice == (2, 2, 1, 1)


def test_a_name_that_has_moved_is_named_where_it_is_used():
    missing = importlib.import_module("pyops._arrays.torch_internals")._find("_C._gone")
    with pytest.raises(ImportError, match=r"needs torch\._C\._gone, which torch \S+ does not"):
        missing()


def test_calls_work_without_the_names_that_only_save_time():
    program = """
        import torch, pyops
        guards = torch._C._dynamo.guards
        del guards.TensorGuards, guards._empty_strided_cpu
        print([pyops.flip(torch.arange(2)).tolist() for _ in range(3)])
    """
    assert run_python(program) == str([[1, 0]] * 3)


def test_no_other_file_uses_one():
    private = re.compile(r"(?<![\w.])torch(\.\w+)*\._[^_]|from torch\S* import .*\b_[^_]")
    files = [path for path in (ROOT / "pyops").rglob("*.py") if path != FILE]
    assert [path.name for path in files if private.search(path.read_text())] == []
