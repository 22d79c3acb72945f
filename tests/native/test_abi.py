"""The Python layer and the library agree with pyops.h."""

import re
import struct
import subprocess

import pyops
from pyops._native import dim_info, layouts, library
from pyops._native.prototypes import PROTOTYPES
from pyops._ops import lrn
from pyops._ops.index_sample import _options
from tests.support.interface import INCLUDE, run_c
from tests.support.process import ROOT


def c_integers(expressions, folder):
    body = f"int32_t m[] = {{{', '.join(expressions)}}}; fwrite(m, sizeof m, 1, stdout);"
    return dict(
        zip(expressions, struct.unpack(f"{len(expressions)}i", run_c(body, folder)), strict=True)
    )


def test_dim_info_is_packed_as_the_header_lays_it_out(tmp_path):
    dim = dim_info.DimInfo(2**40, -2, 3, -(2**33), 5, dim_info.SYMMETRIC, True)
    fields = ", ".join(f".{name} = {int(value)}" for name, value in dim._asdict().items())
    written = run_c(f"pyops_dim_info d = {{{fields}}}; fwrite(&d, sizeof d, 1, stdout);", tmp_path)
    assert written == dim_info.RECORD.pack(*dim)


def test_index_options_are_packed_as_the_header_lays_them_out(tmp_path):
    fields = ".axis = 2, .mode = PYOPS_INDEX_CLIP, .has_ignore_index = 1, .ignore_index = -100"
    body = f"pyops_index_options o = {{sizeof o, {fields}, .allow_atomics = 1}};"
    assert run_c(body + "fwrite(&o, sizeof o, 1, stdout);", tmp_path) == _options(
        2, "clip", -100, False
    )


def test_lrn_options_are_packed_as_the_header_lays_them_out(tmp_path):
    fields = ".axis = 2, .window = 7, .before = 4, .alpha = 0.5, .beta = 3, .k = 9, .average = 1"
    body = f"pyops_lrn_options o = {{sizeof o, {fields}}}; fwrite(&o, sizeof o, 1, stdout);"
    assert run_c(body, tmp_path) == lrn._options(3, 7, 0.5, 3, 9, 2, True, 4)


def test_modes_have_the_headers_numbers(tmp_path):
    names = ["CONSTANT", "EDGE", "REFLECT", "SYMMETRIC", "WRAP", "LINEAR_RAMP", "MAXIMUM"]
    names += ["MINIMUM", "MEAN", "MEDIAN", "REFLECT_ODD", "SYMMETRIC_ODD"]
    numbers = {f"PYOPS_MODE_{name}": getattr(dim_info, name) for name in names}
    assert c_integers(numbers, tmp_path) == numbers


def test_layouts_and_dtypes_are_the_headers(tmp_path):
    records = {"pyops_layout": layouts.Record, "pyops_pad_options": dim_info.OptionsRecord}
    numbers = {
        f"offsetof({struct_name}, {name})": getattr(record, name).offset
        for struct_name, record in records.items()
        for name, _ in record._fields_
    }
    numbers |= {f"PYOPS_{name.upper()}": code for name, code in layouts.DTYPE_CODES.items()}
    numbers |= {"PYOPS_SWAPPED": layouts.SWAPPED, "PYOPS_SCALAR": layouts.SCALAR_RANK}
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
    assert exported - private == declared


def test_the_distribution_has_the_librarys_version():
    assert f'\nversion = "{pyops.__version__}"\n' in (ROOT / "pyproject.toml").read_text()
