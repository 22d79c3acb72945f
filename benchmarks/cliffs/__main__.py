"""Looks for slow calls. The listed ones and random views meet NumPy and torch, and random layouts
meet the copy floor."""

import argparse
import fnmatch
import statistics
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
import torch

import pyops
from benchmarks import report
from benchmarks.cliffs.layouts import random_cases
from benchmarks.cliffs.listed import Cliff, listed
from benchmarks.cliffs.views import random_cliffs
from benchmarks.machines import Machine, add_device_argument, machine_for
from benchmarks.measure import CPU_PAUSE_SECONDS, measure, time_all
from tests.support.workload import Case

WORST = 10


def timed(cliff: Cliff, machine: Machine) -> dict[str, float]:
    """Return the seconds of pyops and of each peer, once all have given the same values."""
    calls: dict[str, Callable[[], object]] = {"pyops": partial(cliff.ours, *cliff.inputs)}
    if cliff.with_numpy and not machine.on_cuda:
        calls["numpy"] = partial(cliff.with_numpy, *cliff.inputs)
    if cliff.with_torch:
        tensors = [torch.from_numpy(x) if type(x) is np.ndarray else x for x in cliff.inputs]
        calls["torch"] = partial(cliff.with_torch, *tensors)
    ours, *others = (torch.as_tensor(call()).double() for call in calls.values())
    for other in others:
        torch.testing.assert_close(ours, other, rtol=1e-6, atol=1e-6, equal_nan=True)
    return time_all(calls, machine, 0 if machine.on_cuda else CPU_PAUSE_SECONDS / 6)


def print_beside_peers(cliffs: Iterable[Cliff], machine: Machine) -> None:
    print("| Call | pyops, µs | Faster peer | µs | Times as long |\n|---|--:|---|--:|--:|")
    misses = []
    for cliff in cliffs:
        times = timed(cliff, machine)
        ours, peer = times.pop("pyops"), min(times, key=times.__getitem__)
        misses.append(ours / times[peer] > cliff.target)
        cells = f"{ours * 1e6:.0f} | {peer} | {times[peer] * 1e6:.0f} | {ours / times[peer]:.2f}"
        print(f"| {cliff.name} | {cells} |", flush=True)
    print(f"\n{sum(misses)} of {len(misses)} are above their targets.")


def describe(case: Case) -> str:
    hidden = {"name", "op", "size", "cpu_batch", "dtype", "shape", "scalar", "channel_axis"}
    details = [f"{key} {value}" for key, value in case.items() if value and key not in hidden]
    shape = " x ".join(map(str, ["N", *case["shape"][1:]]))
    return ", ".join([f"{case['dtype']} {shape}", *details]).replace(f"[{case['shape'][0]},", "[N,")


def summary(results: list[report.Result]) -> str:
    groups: dict[str, list[float]] = {}
    for result in results:
        groups.setdefault(result["case"]["op"], []).append(report.share(result))
    groups["all"] = [report.share(result) for result in results]
    lines = ["| Operator | Cases | Median share | Least |", "|---|--:|--:|--:|"]
    for name, shares in groups.items():
        lines.append(
            f"| {name} | {len(shares)} | {statistics.median(shares):.0%} | {min(shares):.0%} |"
        )
    lines += ["", "| Worst cases | Share | Layout |", "|---|--:|---|"]
    for result in sorted(results, key=report.share)[:WORST]:
        lines.append(
            f"| {result['name']} | {report.share(result):.0%} | {describe(result['case'])} |"
        )
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cliffs", description=__doc__)
    parser.add_argument("kind", choices=["listed", "views", "layouts"])
    parser.add_argument("pattern", nargs="?", default="*", help="a glob pattern for the names")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=200, help="of random calls")
    parser.add_argument("--threads", type=int, default=1, help="for the CPU; default: 1")
    add_device_argument(parser)
    arguments = parser.parse_args()
    pyops.set_num_threads(arguments.threads)
    torch.set_num_threads(arguments.threads)
    machine = machine_for(arguments.device)
    machine.round_seconds = 0.01 if machine.on_cuda else 0.03
    seed, count = arguments.seed, arguments.count
    is_wanted = partial(fnmatch.fnmatch, pat=arguments.pattern)

    print(report.heading(machine.describe()), end="\n\n")
    if arguments.kind != "layouts":
        cliffs = (
            listed(machine) if arguments.kind == "listed" else random_cliffs(seed, count, machine)
        )
        print_beside_peers((each for each in cliffs if is_wanted(each.name)), machine)
    elif cases := [case for case in random_cases(seed, count) if is_wanted(case["name"])]:
        print(summary([measure(case, machine, None) | {"case": case} for case in cases]))


if __name__ == "__main__":
    main()
