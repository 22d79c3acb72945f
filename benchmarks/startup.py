"""Times `import pyops`, and what the first call on a new shape costs beyond later ones."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import pyops
from benchmarks.machines import Machine, add_device_argument, machine_for

_IMPORT = (
    "import numpy, time; t = time.perf_counter(); import pyops; print(time.perf_counter() - t)"
)

#: Each takes an array of floats, a mask and indices, all of one shape.
CALLS: dict[str, Callable[[Any, Any, Any], Any]] = {
    "pad": lambda x, mask, index: pyops.pad(x, 2, "reflect"),
    "pad_grad": lambda x, mask, index: pyops.pad_grad(x, 2, "reflect"),
    "flip": lambda x, mask, index: pyops.flip(x, 1),
    "where": lambda x, mask, index: pyops.where(mask, x, 0.0),
    "where_grad": lambda x, mask, index: pyops.where_grad(x, mask),
    "abs": lambda x, mask, index: pyops.abs(x),
    "abs_grad": lambda x, mask, index: pyops.abs_grad(x, x[::1]),
    "index_sample": lambda x, mask, index: pyops.index_sample(x, index, mode="fill"),
    "index_sample_grad": lambda x, mask, index: pyops.index_sample_grad(
        x, index, tuple(x.shape), mode="fill"
    ),
    "lrn": lambda x, mask, index: pyops.lrn(x),
    "lrn_grad": lambda x, mask, index: pyops.lrn_grad(x, x[::1]),
}


def import_seconds() -> float:
    """With the bytecode compiled, as it is in an installation."""
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"PYTHONPYCACHEPREFIX": cache, "PYTHONDONTWRITEBYTECODE": ""}
        command = [sys.executable, "-c", _IMPORT]
        times = [float(subprocess.check_output(command, env=environment)) for _ in range(12)]
    return statistics.median(times[1:])


def first_call_seconds(call: Callable[..., Any], machine: Machine) -> tuple[float, float]:
    """What the process's very first call adds, and the median over later new shapes."""
    extra = []
    for width in range(100, 161):
        shape = 30, width
        arrays = machine.random(shape, "float32"), machine.random(shape, "bool")
        inputs = *arrays, machine.indices(shape, width)
        times = []
        for _ in range(4):
            machine.wait(None)
            start = time.perf_counter()
            call(*inputs)
            times.append(time.perf_counter() - start)
        extra.append(times[0] - times[-1])
    return extra[0], statistics.median(extra[1:])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.startup", description=__doc__)
    add_device_argument(parser)
    machine = machine_for(parser.parse_args().device)
    print(f"import pyops: {import_seconds() * 1e3:.1f} ms after NumPy\n")
    print("| Operator | Its first call adds | A new shape adds |\n|---|--:|--:|")
    for name, call in CALLS.items():
        first, later = first_call_seconds(call, machine)
        print(f"| {name} | {first * 1e3:.1f} ms | {later * 1e6:.0f} µs |")


if __name__ == "__main__":
    main()
