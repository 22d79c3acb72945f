"""Times seeded random cases against the copy floor, and lists the worst."""

import argparse
import fnmatch
import statistics
import sys
from pathlib import Path

from benchmarks import report
from benchmarks.machines import add_device_argument, machine_for
from benchmarks.measure import measure
from benchmarks.random_cases import random_cases
from tests.support.workload import Case


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sweep", description=__doc__)
    parser.add_argument("filters", nargs="*", help="glob patterns for case names, such as 'lrn-*'")
    add_device_argument(parser)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=220, help="the number of cases")
    parser.add_argument("--worst", type=int, default=10, help="how many cases to list")
    parser.add_argument("--json", type=Path, help="also write the results to this file")
    return parser.parse_args()


def describe(case: Case) -> str:
    hidden = {"name", "op", "size", "cpu_batch", "dtype", "shape", "scalar", "channel_axis"}
    details = [f"{key} {value}" for key, value in case.items() if value and key not in hidden]
    shape = " x ".join(map(str, ["N", *case["shape"][1:]]))
    return ", ".join([f"{case['dtype']} {shape}", *details]).replace(f"[{case['shape'][0]},", "[N,")


def summary(results: list[report.Result], worst: int) -> str:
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
    for result in sorted(results, key=report.share)[:worst]:
        lines.append(
            f"| {result['name']} | {report.share(result):.0%} | {describe(result['case'])} |"
        )
    return "\n".join(lines)


def main() -> None:
    arguments = parse_arguments()
    filters = arguments.filters or ["*"]
    cases = random_cases(arguments.seed, arguments.count)
    cases = [case for case in cases if any(fnmatch.fnmatch(case["name"], f) for f in filters)]
    if not cases:
        sys.exit(f"no case matches {arguments.filters}")
    machine = machine_for(arguments.device)
    machine.round_seconds /= 8
    results = []
    for case in cases:
        results.append(measure(case, machine, None) | {"case": case})
        print(f"{case['name']} {report.share(results[-1]):.0%}", file=sys.stderr, flush=True)
        if arguments.json:
            report.save(arguments.json, machine.describe(), results)
    print(report.heading(machine.describe()), summary(results, arguments.worst), sep="\n\n")


if __name__ == "__main__":
    main()
