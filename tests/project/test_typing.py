"""What a user's type checker learns from the annotations."""

import re
import subprocess
import sys

import pytest

from tests.support.process import ROOT

pytest.importorskip("mypy")

# Stands for torch, whose own annotations take mypy minutes to read.
TORCH = """
class Tensor:
    device: object
    def __dlpack_device__(self) -> object: ...
"""

CALLS = [
    "pad(x, 1)",
    "pad(x, [(1, 2), (0, 3)], ['edge', 'constant'], 0.5)",
    "pad(x, 1, 'mean', stat_length=2)",
    "pad_grad(x, 1, 'reflect')",
    "pad_to(x, (4, None), side='center')",
    "pad_batch([x, x])",
    "fill_halo(x, 1, 'wrap')",
    "flip(x, 0)",
    "crop(x, x, 2, 'reflect')",
    "crop([x, x], x, (2, 3))",
    "crop_grad(x, x, (2, 3))",
    "transpose(x)",
    "roll(x, 1)",
    "pack(x, x)",
    "unpack(x, x)",
    "sequence_mask(x)",
    "abs(x)",
    "abs_grad(x, x)",
    "where(x, x, 0.0)",
    "index_sample(x, x, mode='clip')",
    "index_sample_grad(x, x, (2, 3))",
    "lrn(x)",
    "lrn(x, return_scale=True)[1]",
    "lrn_grad(x, x)",
]
MISTAKES = [
    "pad(x, 1, 'refelct')",
    "pad_grad(x, 1, 'mean')",
    "pad_to(x, 4, side='left')",
    "index_sample(x, x, mode='drop')",
    "flip(x, axes=0)",
]
KINDS = {"numpy.typing.NDArray[numpy.float32]": "ndarray", "torch.Tensor": "Tensor"}


@pytest.fixture(scope="module")
def findings(tmp_path_factory):
    """What mypy says about each call, for each kind of array."""
    folder, lines, places = tmp_path_factory.mktemp("typing"), [], {}
    lines.append("import numpy, numpy.typing, pyops, torch")
    for number, kind in enumerate(KINDS):
        lines.append(f"def use_{number}(x: {kind}) -> None:")
        for call in CALLS + MISTAKES:
            lines.append(f"    reveal_type(pyops.{call})")
            places[kind, call] = len(lines)
    (folder / "user.py").write_text("\n".join(lines))
    (folder / "torch.pyi").write_text(TORCH)
    (folder / "pyops").symlink_to(ROOT / "pyops")
    options = "--follow-imports=silent", "--ignore-missing-imports", "--config-file=mypy.ini"
    (folder / "mypy.ini").write_text(
        "[mypy]\n[mypy-torch.*,jax.*,dask.*,cupy.*,onnx.*,xarray.*,pandas.*]\n"
        "follow_imports = skip\nfollow_imports_for_stubs = true\n"
        "[mypy-torch]\nfollow_imports = silent\n"
    )
    command = [sys.executable, "-m", "mypy", *options, "user.py"]
    report = subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout
    return {key: "\n".join(re.findall(rf"user.py:{n}: (.*)", report)) for key, n in places.items()}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("call", CALLS)
def test_a_result_is_of_the_inputs_kind(call, kind, findings):
    pattern = rf'note: Revealed type is "[\w.]*\.{KINDS[kind]}(\[.*\])?"'
    assert re.fullmatch(pattern, findings[kind, call])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("call", MISTAKES)
def test_a_misspelt_name_is_refused(call, kind, findings):
    assert "error: " in findings[kind, call]
