"""Draws the large cases of saved runs as an SVG chart, a panel for each run."""

import argparse
import json
import sys
from html import escape
from pathlib import Path
from typing import Any

from benchmarks import report

LABEL_WIDTH, PANEL_WIDTH, PANEL_GAP = 180, 330, 30
TOP, ROW_HEIGHT, BAR_HEIGHT, BOTTOM = 64, 17, 6, 26
OURS, PEER, GRID = "#1f6feb", "#e3a008", "#d0d7de"

Run = dict[str, Any]


def _text(x: float, y: float, text: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(text)}</text>'


def _bar(x: float, y: float, width: float, colour: str, height: float = BAR_HEIGHT) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" height="{height}" fill="{colour}"/>'


def _shares(run: Run) -> dict[str, tuple[float, float]]:
    """Ours and the fastest peer's, for each large case."""
    return {
        case["name"]: (
            report.share(case),
            max((case["floor"] / seconds for seconds in case["peers"].values()), default=0),
        )
        for case in run["cases"]
        if case["size"] == "large"
    }


def _panel(run: Run, names: list[str], left: float) -> list[str]:
    shares = _shares(run)
    most = max(1, *[max(pair) for pair in shares.values()])
    scale, height = PANEL_WIDTH / most, len(names) * ROW_HEIGHT
    parts = [_text(left, TOP - 10, run["machine"]["hardware"])]
    for percent in range(0, int(most * 100) + 1, 50):
        x = left + percent / 100 * scale
        parts.append(_bar(x, TOP - 2, 1, "black" if percent == 100 else GRID, height + 2))
        parts.append(_text(x, TOP + height + 14, f"{percent}%", "middle"))
    for row, name in enumerate(names):
        y = TOP + row * ROW_HEIGHT
        if name in shares:
            ours, peer = shares[name]
            parts.append(_bar(left, y, ours * scale, OURS))
            parts.append(_bar(left, y + BAR_HEIGHT, peer * scale, PEER))
    return parts


def draw(runs: list[Run]) -> str:
    if not all(map(_shares, runs)):
        raise ValueError("a run has no large case")
    names = list({name: None for run in runs for name in _shares(run)})
    width = LABEL_WIDTH + len(runs) * (PANEL_WIDTH + PANEL_GAP)
    height = TOP + len(names) * ROW_HEIGHT + BOTTOM
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
        ' font-family="sans-serif" font-size="12">',
        _bar(0, 0, width, "white", height),
        _text(10, 22, "Share of a copy's speed"),
    ]
    for x, colour, label in (LABEL_WIDTH, OURS, "pyops"), (LABEL_WIDTH + 80, PEER, "best peer"):
        parts += [_bar(x, 15, 16, colour), _text(x + 22, 22, label)]
    for row, name in enumerate(names):
        parts.append(_text(LABEL_WIDTH - 8, TOP + row * ROW_HEIGHT + 10, name, "end"))
    for column, run in enumerate(runs):
        parts += _panel(run, names, LABEL_WIDTH + column * (PANEL_WIDTH + PANEL_GAP))
    return "\n".join([*parts, "</svg>"])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.chart", description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path, help="files that --json wrote")
    try:
        print(draw([json.loads(path.read_text()) for path in parser.parse_args().runs]))
    except (OSError, ValueError) as error:
        sys.exit(f"cannot draw the runs: {error}")


if __name__ == "__main__":
    main()
