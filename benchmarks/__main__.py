"""Times pyops beside the copy floor and every installed peer."""

import argparse
import os
import sys
from pathlib import Path

from benchmarks import report
from benchmarks.catalog import chosen_cases
from benchmarks.machines import add_device_argument, machine_for
from benchmarks.measure import measure


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("filters", nargs="*", help="glob patterns for case names, such as 'pad-*'")
    add_device_argument(parser)
    parser.add_argument("--peers", default="*", help="comma-separated glob patterns; '' for none")
    parser.add_argument("--cases", type=Path, help="a JSON file of other cases")
    parser.add_argument("--round", type=float, help="seconds to time a contender in each round")
    parser.add_argument("--json", type=Path, help="also write the results to this file")
    return parser.parse_args()


def main() -> None:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    arguments = parse_arguments()
    cases = chosen_cases(arguments.filters or ["*"], arguments.cases)
    if not cases:
        sys.exit(f"no case matches {arguments.filters}")
    machine = machine_for(arguments.device)
    machine.round_seconds = arguments.round or machine.round_seconds

    results = []
    for number, case in enumerate(cases, 1):
        print(f"[{number}/{len(cases)}] {case['name']}", end=" ", file=sys.stderr, flush=True)
        results.append(measure(case, machine, arguments.peers.split(",")))
        print(report.progress(results[-1]), file=sys.stderr, flush=True)
        if arguments.json:
            report.save(arguments.json, machine.describe(), results)
    print(report.table(machine.describe(), results))


if __name__ == "__main__":
    main()
