"""Checks that time and memory follow the work, and that a million calls leave memory flat."""

import argparse
import copy
import gc
import itertools
import math
import random
import re
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import pyops
from benchmarks.catalog import chosen_cases, workload
from benchmarks.machines import Machine, add_device_argument, machine_for
from benchmarks.measure import time_all
from tests.support.workload import Case, Workload

# A case for each operator, and for each way of working that has its own costs.
SCALED = [
    *("pad-constant-nchw", "pad-grad-reflect", "flip-rows", "where-channel-fill"),
    *("abs-grad-float16", "index-sample-shuffle", "index-sample-grad-shuffle", "lrn-alexnet-1"),
    *("lrn-grad-alexnet-1", "pad-mean", "pad-median", "pad-linear-ramp", "pad-batch-tokens"),
    "fill-halo-wrap",
]

# Room for noise, and for the caches that serve a part of the smaller size.
MOST_TIME_GROWTH = 15.0
FLAT_BYTES = 4 << 20

# An allocator may serve up to 32 MiB of the smaller size from memory that it already has.
REUSED_BYTES = 10 * 32 << 20


def host_bytes(field: str) -> int:
    match = re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    assert match is not None
    return int(match[1]) << 10


def device_bytes(machine: Machine) -> int:
    """Of the whole device, so nothing else may be running on it. torch's cache is left out."""
    if not machine.on_cuda:
        return 0
    cuda = machine.xp.cuda
    free, total = cuda.mem_get_info()
    return int(total - free - cuda.memory_reserved() + cuda.memory_allocated())


def first_call(work: Workload, machine: Machine) -> tuple[Any, int]:
    """Return the result, and the memory that it and any scratch took.

    It has to be the first call, since the device's pool keeps its scratch for later ones.
    """
    before = device_bytes(machine)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before += host_bytes("VmRSS")
    result = work.ours(*work.inputs)
    machine.wait(result)
    return result, max(host_bytes("VmHWM") + device_bytes(machine) - before, 0)


def scaling_cases() -> list[Case]:
    cases = chosen_cases(SCALED)
    mask, dense = (next(c for c in cases if c["op"] == op) for op in ("where", "abs_grad"))
    return [
        *cases,
        mask | {"name": "where-grad-channel-fill", "op": "where_grad"},
        dense | {"name": "abs-float16", "op": "abs"},
    ]


def ten_times(case: Case) -> Case:
    larger = copy.deepcopy(case)
    for key in "count", "cpu_batch":
        if key in case:
            larger[key] *= 10
    for key in "shape", "cond":
        if key in case:
            larger[key][0] *= 10
    return larger


def check_scaling(machine: Machine) -> bool:
    print("| Case | Time at ten times the bytes | MiB taken | At ten times |\n|---|--:|--:|--:|")
    passed = True
    for case in scaling_cases():
        calls: dict[str, Callable[[], Any]] = {}
        taken = {}
        for name, sized in ("usual", case), ("larger", ten_times(case)):
            work = workload(sized, machine)
            out, taken[name] = first_call(work, machine)
            calls[name] = partial(work.ours, *work.inputs, out=out)
            del work, out
        times = time_all(calls, machine)
        growth = times["larger"] / times["usual"]
        usual, larger = taken.values()
        passed &= growth <= MOST_TIME_GROWTH and larger <= 10 * usual + REUSED_BYTES
        print(f"| {case['name']} | {growth:.1f}x | {usual / 2**20:.0f} | {larger / 2**20:.0f} |")
    return passed


def calls_on(count: int, machine: Machine) -> dict[str, Callable[[], object]]:
    """Calls with so many windows, samples or list items, all of one size."""
    rng, rows = np.random.default_rng(0), machine.random((count, 16, 16), "float32")
    image, items = (1, count // 4, 256), list(rows)
    starts = machine.put(rng.integers(0, (count // 4, 256), (count, 2)))
    picks, lengths = (machine.put(rng.integers(0, most, count)) for most in (count, 17))
    return {
        "crop": partial(pyops.crop, rows, starts, (8, 8), "wrap", samples=picks),
        "crop of a list": partial(pyops.crop, items, starts, (8, 8), "wrap"),
        "crop_grad": partial(pyops.crop_grad, rows, starts, image),
        "stitch": partial(pyops.stitch, rows, starts, image),
        "resize of a list": partial(pyops.resize, items, (8, 8)),
        "resize_grad": partial(pyops.resize_grad, rows, (count, 8, 8), samples=picks),
        "scatter": partial(pyops.scatter, rows, picks, count, 0),
        "pack": partial(pyops.pack, rows, lengths),
        "pad_batch": partial(pyops.pad_batch, items, (20, 20)),
    }


def check_counts(machine: Machine) -> bool:
    print("| Call | Time at ten times as many |\n|---|--:|")
    few, many, passed = calls_on(20_000, machine), calls_on(200_000, machine), True
    for name in few:
        usual, larger = time_all({"few": few[name], "many": many[name]}, machine).values()
        passed &= larger / usual <= MOST_TIME_GROWTH
        print(f"| {name} | {larger / usual:.1f}x |")
    return passed


def changing_calls(machine: Machine) -> Iterator[Callable[[], Any]]:
    """Every operator in turn, on far more shapes than any cache holds, and a call that fails."""
    generator = random.Random(0)
    floats, masks = machine.random((64, 512), "float32"), machine.random((64, 512), "bool")
    indices = machine.indices((64, 512), 3)

    def refused(x: Any, index: Any) -> None:
        try:
            pyops.index_sample(x[:, :0], index)
        except IndexError:
            return
        raise AssertionError("a bad index was accepted")

    for turn in itertools.count():
        shape = generator.randint(1, 64), generator.randint(3, 512)
        x, mask, index = (a[: shape[0], : shape[1]] for a in (floats, masks, indices))
        if machine.on_cuda and turn % 4 == 0:
            x = pyops.cuda.to_device(np.ones(shape, np.float32))
        else:
            yield partial(refused, x, index)
        yield from [
            partial(pyops.pad, x, turn % 5, "reflect"),
            partial(pyops.pad, x, 1, generator.choice(["mean", "median", "linear_ramp"])),
            partial(pyops.pad, x, 1, constant=np.full(shape[1] + 2, turn, np.float32)),
            partial(pyops.pad_grad, x, 1, "wrap", axes=1),
            partial(pyops.pad_batch, [x, x], multiple_of=8),
            partial(pyops.fill_halo, x, 1, "edge", axes=1),
            partial(pyops.flip, x),
            partial(pyops.where, mask, x, turn),
            partial(pyops.where_grad, x, mask, None, (shape[1],)),
            partial(pyops.abs, x),
            partial(pyops.abs_grad, x, x),
            partial(pyops.index_sample, x, index),
            partial(pyops.index_sample_grad, x, index, shape),
            partial(pyops.lrn, x),
            partial(pyops.lrn_grad, x, x),
        ]


def check_flatness(machine: Machine, count: int) -> bool:
    print("| Calls | Host MiB | Device MiB |\n|--:|--:|--:|")
    # The second of two like calls takes the remembered path.
    calls = (call for call in changing_calls(machine) for _ in range(2))
    readings, parts = [], 5
    for part in range(1, parts + 1):
        for call in itertools.islice(calls, math.ceil(count / parts)):
            call()
        gc.collect()
        if machine.on_cuda:
            pyops.cuda.synchronize()
        readings.append((host_bytes("VmRSS"), device_bytes(machine)))
        host, device = (each / 2**20 for each in readings[-1])
        print(f"| {count * part // parts:,} | {host:.1f} | {device:.1f} |", flush=True)
    return all(
        last - first <= FLAT_BYTES for first, last in zip(*readings[:: parts - 1], strict=True)
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.growth", description=__doc__)
    parser.add_argument("check", choices=["size", "counts", "calls"])
    add_device_argument(parser)
    parser.add_argument("--calls", type=int, default=1_000_000)
    arguments = parser.parse_args()
    machine = machine_for(arguments.device)
    if arguments.check == "size":
        passed = check_scaling(machine)
    elif arguments.check == "counts":
        passed = check_counts(machine)
    else:
        passed = check_flatness(machine, arguments.calls)
    if not passed:
        sys.exit("time or memory grew too much")


if __name__ == "__main__":
    main()
