"""Lists the public interface, a fact to a line.

``python -m tests.support.interface`` adds the new lines to tests/interface.txt.
"""

import importlib
import inspect
import re
import subprocess
import tempfile
from pathlib import Path

from tests.support.process import ROOT

RECORD = ROOT / "tests" / "interface.txt"
INCLUDE = ROOT / "native" / "include"

# Each public module, with the library that it needs.
MODULES = {"pyops": "numpy", "pyops.cuda": "numpy", "pyops.onnx": "onnx", "pyops.torch": "torch"}


def run_c(body, folder):
    source = folder / "probe.c"
    source.write_text(
        f'#include <stddef.h>\n#include <stdio.h>\n#include "pyops.h"\nint main(void) {{ {body} }}'
    )
    subprocess.run(["cc", "-std=c99", "-I", INCLUDE, source, "-o", folder / "probe"], check=True)
    return subprocess.run([folder / "probe"], capture_output=True, check=True).stdout


def c_lines(folder):
    """The functions, the constants, and where each struct's fields lie."""
    header = re.sub(r"/\*.*?\*/", "", (INCLUDE / "pyops.h").read_text(), flags=re.DOTALL)
    functions = re.findall(r"\nPYOPS_API ([^;]+);", header)
    lines = [re.sub(r"\s+", " ", function).replace("( ", "(") for function in functions]
    constants = re.findall(r"(PYOPS_\w+) =", header)
    numbers = [*constants, "PYOPS_CPU", "PYOPS_SCALAR", "PYOPS_MAX_RANK", "PYOPS_OPAQUE(7)"]
    for name, body in re.findall(r"typedef struct (\w+) {(.*?)}", header, re.DOTALL):
        for declaration, field in re.findall(r"(\w[\w *]*? (\w+)(?:\[\d+\])?);", body):
            lines.append(f"{name} has {declaration}")
            numbers.append(f"offsetof({name}, {field})")
        if "uint32_t size;" not in body:  # the others may grow
            numbers.append(f"sizeof({name})")
    program = "".join(f'printf("{each} is %ld\\n", (long)({each}));' for each in numbers)
    return [f"C: {line}" for line in lines + run_c(program, folder).decode().splitlines()]


def _parameters(name, function):
    """A line for each, so that a new optional one changes no other."""
    for place, p in enumerate(inspect.signature(function).parameters.values()):
        where = "by keyword" if p.kind is p.KEYWORD_ONLY else f"at {place}"
        yield f"{name} takes {p.name}{'' if p.default is p.empty else f'={p.default!r}'} {where}"


def python_lines(module_name):
    module, lines = importlib.import_module(module_name), []
    for name in module.__all__:
        value = getattr(module, name)
        lines.append(name)
        if inspect.isfunction(value):
            lines += _parameters(name, value)
        bases = [c for c in getattr(value, "__mro__", ()) if c.__module__.startswith("pyops")]
        members = {key: member for c in reversed(bases) for key, member in vars(c).items()}
        for key, member in members.items():
            if key == "__init__" or not key.startswith("_"):
                lines.append(f"{name}.{key}")
                lines += _parameters(f"{name}.{key}", member) if inspect.isfunction(member) else []
    return [f"{module_name}: {line}" for line in lines]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        found = c_lines(Path(temporary)) + [line for m in MODULES for line in python_lines(m)]
    kept = RECORD.read_text().splitlines() if RECORD.exists() else []
    RECORD.write_text("".join(f"{line}\n" for line in dict.fromkeys(kept + found)))
