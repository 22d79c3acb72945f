"""Each row of the benchmark can be run, and checks its result."""

import math

import pytest

import pyops
from benchmarks import catalog
from benchmarks.machines import Cpu
from benchmarks.measure import measure


@pytest.fixture(scope="module")
def machine():
    machine = Cpu()
    machine.round_seconds = 0
    return machine


def shrunk(row):
    return row | {"cpu_batch": min(row.get("shape", [1])[0], 2), "cpu_samples": 3}


ROWS = [row for row in catalog.chosen_cases(["*"]) if math.prod(row.get("shape", [])[1:]) < 5e6]


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row["name"])
def test_a_row_with_few_samples(row, machine):
    assert measure(shrunk(row), machine, None)["bytes"] > 0


def test_a_wrong_result_stops_the_run(machine, monkeypatch):
    monkeypatch.setattr(pyops, "flip", lambda x, axes, out: x)
    with pytest.raises(AssertionError, match="pyops gives a wrong result for flip-rows"):
        measure(shrunk(*catalog.chosen_cases(["flip-rows"])), machine, None)
