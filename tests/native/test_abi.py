"""The Python layer and the library agree with pyops.h."""

import re
import struct
import subprocess

import pytest

import pyops
from pyops._native import dtypes, library, records
from pyops._native.prototypes import PROTOTYPES
from pyops._ops.index_sample.primitives import IndexSample
from pyops._ops.lrn.primitives import Lrn
from pyops._ops.sequences.lengths import packed_options
from tests.support.interface import INCLUDE, run_c
from tests.support.process import ROOT


def c_integers(expressions, folder):
    body = f"int32_t m[] = {{{', '.join(expressions)}}}; fwrite(m, sizeof m, 1, stdout);"
    return dict(
        zip(expressions, struct.unpack(f"{len(expressions)}i", run_c(body, folder)), strict=True)
    )


def written_by_c(struct_name, fields, folder):
    body = f"{struct_name} o = {{{fields}}}; fwrite(&o, sizeof o, 1, stdout);"
    return run_c(body, folder)


def test_dim_info_is_packed_as_the_header_lays_it_out(tmp_path):
    names = "extent", "in_stride", "out_stride", "before", "after", "mode", "reversed"
    values = 2**40, -2, 3, -(2**33), 5, 3, 1
    fields = ", ".join(f".{name} = {value}" for name, value in zip(names, values, strict=True))
    assert written_by_c("pyops_dim_info", fields, tmp_path) == records.DIM_INFO.pack(*values)


@pytest.mark.parametrize(
    ("struct_name", "fields", "packed"),
    [
        (
            "pyops_index_options",
            ".axis = -2, .mode = PYOPS_INDEX_CLIP, .has_ignore_index = 1, .ignore_index = -100, "
            ".allow_atomics = 1",
            IndexSample(-2, "clip", -100).options(allow_atomics=True),
        ),
        (
            "pyops_lrn_options",
            ".axis = -2, .window = 7, .before = 4, .alpha = 0.5, .beta = 3, .k = 9, .average = 1",
            Lrn(7, 0.5, 3, 9, -2, True, 4).options(),
        ),
        (
            "pyops_sequence_options",
            ".mode = PYOPS_MODE_WRAP, .pads_before = 1, .trims = 1",
            packed_options("before", True, "wrap", trims=True),
        ),
    ],
)
def test_options_are_packed_as_the_header_lays_them_out(struct_name, fields, packed, tmp_path):
    assert written_by_c(struct_name, f"sizeof o, {fields}", tmp_path) == packed


def test_modes_and_dtypes_have_the_headers_numbers(tmp_path):
    numbers = {f"PYOPS_MODE_{name.upper()}": code for name, code in records.MODE_CODES.items()}
    numbers |= {f"PYOPS_{name.upper()}": code for name, code in dtypes.DTYPE_CODES.items()}
    numbers |= {"PYOPS_SWAPPED": dtypes.SWAPPED, "PYOPS_SCALAR": records.SCALAR_RANK}
    assert c_integers(numbers, tmp_path) == numbers


def test_the_library_exports_the_header_and_the_private_functions_alone():
    listing = subprocess.run(
        ["nm", "-D", "--defined-only", library.PATH], capture_output=True, text=True, check=True
    )
    exported = {line.split()[-1] for line in listing.stdout.splitlines()}
    declared = set(
        re.findall(r"PYOPS_API [\w *]+?(pyops_\w+)\(", (INCLUDE / "pyops.h").read_text())
    )
    private = {name for name in PROTOTYPES if name.startswith("pyops_private_")}
    private |= {"pyops_private_read_ndarrays", "pyops_private_read_lists"}  # they hold the GIL
    assert exported - private == declared


def test_the_distribution_has_the_librarys_version():
    assert f'\nversion = "{pyops.__version__}"\n' in (ROOT / "pyproject.toml").read_text()
