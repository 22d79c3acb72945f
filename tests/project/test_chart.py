"""The chart and the tables that are made from the benchmarks' results."""

from xml.etree import ElementTree

from benchmarks import chart, publish


def test_bars_are_as_long_as_the_gains():
    gains = {"a": chart.Gain(10, 2), "b": chart.Gain(None, 5)}
    parts = list(ElementTree.fromstring(chart.draw({"A <GPU>": gains})))
    bars = [part for part in parts if part.get("fill") in chart.COLOURS.values()][2:]
    assert [int(bar.get("width")) / chart.PANEL_WIDTH for bar in bars] == [1, 0.2, 0.5]
    assert {"a", "b", "A <GPU>", "10.0"} <= {part.text for part in parts}


def test_the_docs_hold_the_saved_results():
    for path, content in publish.pages().items():
        assert path.read_text() == content, "run python -m benchmarks.publish"
