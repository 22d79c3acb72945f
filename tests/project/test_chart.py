"""The chart of the benchmarks' results."""

from xml.etree import ElementTree

import pytest

from benchmarks import chart


def run_of(*cases):
    keys = "name", "size", "floor", "pyops", "peers"
    cases = [dict(zip(keys, case, strict=True)) for case in cases]
    return {"machine": {"hardware": "A <GPU>"}, "cases": cases}


def test_bars_are_as_long_as_the_shares():
    run = run_of(("a", "large", 1, 2, {"slow": 30, "fast": 10}), ("b", "small", 1, 1, {}))
    parts = list(ElementTree.fromstring(chart.draw([run])))
    assert [int(part.get("width")) / chart.PANEL_WIDTH for part in parts[-2:]] == [0.5, 0.1]
    assert {"a", "b", "A <GPU>"} & {part.text for part in parts} == {"a", "A <GPU>"}


def test_a_run_without_large_cases_is_refused():
    with pytest.raises(ValueError, match="no large case"):
        chart.draw([run_of(("b", "small", 1, 1, {}))])
