"""The records of the operators. Each file here that has a list `CASES` is found by itself."""

import importlib
import pkgutil

RECORDS = [
    case
    for module in pkgutil.iter_modules(__path__)
    for case in getattr(importlib.import_module(f"{__name__}.{module.name}"), "CASES", [])
]

ALL = [case for case in RECORDS if case.samples]
CALLS = {name: call for case in RECORDS for name, call in case.calls.items()}
WORKLOADS = {name: build for case in RECORDS for name, build in case.workloads.items()}
ROWS = [row for case in RECORDS for row in case.rows]


def calls_of(is_chosen):
    """The names of the calls of those records that a function chooses."""
    return [name for case in RECORDS if is_chosen(case) for name in case.calls]
