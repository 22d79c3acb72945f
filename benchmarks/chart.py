"""Draws what some whole jobs gain, as an SVG chart with a panel for each machine."""

from collections.abc import Mapping
from html import escape
from typing import NamedTuple

LABEL_WIDTH, PANEL_WIDTH, PANEL_GAP = 270, 250, 60
TOP, ROW_HEIGHT, BAR_HEIGHT, BOTTOM = 64, 32, 12, 10
COLOURS = {"over plain torch": "#1f6feb", "over the fastest other way": "#e3a008"}


class Gain(NamedTuple):
    """How many times as fast pyops is. None where there is no such peer."""

    over_torch: float | None
    over_best: float | None


def _text(x: float, y: float, text: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(text)}</text>'


def _bar(x: float, y: float, width: float, colour: str, height: float = BAR_HEIGHT) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" height="{height}" fill="{colour}"/>'


def _panel(title: str, gains: Mapping[str, Gain], jobs: list[str], left: float) -> list[str]:
    scale = PANEL_WIDTH / max(each for gain in gains.values() for each in (1, *gain) if each)
    parts = [
        _text(left, TOP - 10, title),
        _bar(left + scale, TOP - 2, 1, "#57606a", len(jobs) * ROW_HEIGHT),
    ]
    for row, job in enumerate(jobs):
        for k, (times, colour) in enumerate(
            zip(gains.get(job, ()), COLOURS.values(), strict=False)
        ):
            if times is not None:
                y = TOP + row * ROW_HEIGHT + k * BAR_HEIGHT
                parts.append(_text(left + max(times, 1) * scale + 4, y + 10, f"{times:.1f}"))
                parts.append(_bar(left, y, times * scale, colour))
    return parts


def draw(machines: Mapping[str, Mapping[str, Gain]]) -> str:
    """From each machine's gain on each job."""
    jobs = list({job: None for gains in machines.values() for job in gains})
    width = LABEL_WIDTH + len(machines) * (PANEL_WIDTH + PANEL_GAP)
    height = TOP + len(jobs) * ROW_HEIGHT + BOTTOM
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
        ' font-family="sans-serif" font-size="12">',
        _bar(0, 0, width, "white", height),
        _text(LABEL_WIDTH - 8, 22, "Times as fast with pyops", "end"),
    ]
    for k, (label, colour) in enumerate(COLOURS.items()):
        x = LABEL_WIDTH + 140 * k
        parts += [_bar(x, 12, 16, colour), _text(x + 22, 22, label)]
    for row, job in enumerate(jobs):
        parts.append(_text(LABEL_WIDTH - 8, TOP + row * ROW_HEIGHT + 16, job, "end"))
    for column, (title, gains) in enumerate(machines.items()):
        parts += _panel(title, gains, jobs, LABEL_WIDTH + column * (PANEL_WIDTH + PANEL_GAP))
    return "\n".join([*parts, "</svg>\n"])
