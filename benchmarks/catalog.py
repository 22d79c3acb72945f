"""The benchmark's rows, and their workloads, which the operators' records in tests/cases hold."""

import fnmatch
import importlib
import json
from collections.abc import Sequence
from pathlib import Path

from benchmarks.machines import Machine
from benchmarks.report import FILES
from tests.support.workload import Case, Workload

# By name, since the tests have no annotations for mypy to follow.
_records = importlib.import_module("tests.cases")


def _classed(case: Case) -> Case:
    """A row is large unless its "size" says otherwise. A list there is the extents of a result."""
    size = case.get("size", "large")
    return case | ({"size": "large", "extents": size} if isinstance(size, list) else {"size": size})


def chosen_cases(filters: Sequence[str], path: Path | None = None) -> list[Case]:
    """The rows whose names match a glob pattern: those of `path`, or else all."""
    cases = [case for file in ([path] if path else FILES) for case in json.loads(file.read_text())]
    return [
        _classed(case)
        for case in cases + ([] if path else _records.ROWS)
        if case["op"] in _records.WORKLOADS
        and any(fnmatch.fnmatch(case["name"], pattern) for pattern in filters)
    ]


def workload(case: Case, machine: Machine) -> Workload:
    """On a CPU a key such as "cpu_to" replaces its namesake."""
    on_cpu = {key.removeprefix("cpu_"): case[key] for key in case if key.startswith("cpu_")}
    work: Workload = _records.WORKLOADS[case["op"]](
        case | ({} if machine.on_cuda else on_cpu), machine
    )
    return work
