"""torch's private names stand in one file, which says which of them a new torch has moved."""

import importlib
import re

import pytest

from tests.support.process import ROOT

torch = pytest.importorskip("torch")

FILE = ROOT / "pyops" / "_arrays" / "torch_internals.py"
PATHS = re.findall(r'_find\("([\w.]+)"\)', FILE.read_text())


@pytest.mark.parametrize("path", PATHS)
def test_torch_has(path):
    if "_cuda_" in path and not torch.backends.cuda.is_built():
        pytest.skip("a CPU build has none")
    holder = torch
    for name in path.split("."):
        assert hasattr(holder, name), f"torch {torch.__version__} has moved torch.{path}"
        holder = getattr(holder, name)


def test_a_convolution_has_its_widths():
    assert torch.nn.Conv2d(1, 1, 1, padding=(1, 2))._reversed_padding_repeated_twice == (2, 2, 1, 1)


def test_a_name_that_has_moved_is_named():
    internals = importlib.import_module("pyops._arrays.torch_internals")
    with pytest.raises(
        ImportError, match=r"pyops needs torch\._C\._gone, which torch \S+ does not"
    ):
        internals._find("_C._gone")


def test_no_other_file_uses_one():
    private = re.compile(r"(?<![\w.])torch(\.\w+)*\._[^_]|from torch\S* import .*\b_[^_]")
    files = [path for path in (ROOT / "pyops").rglob("*.py") if path != FILE]
    assert [path.name for path in files if private.search(path.read_text())] == []
