"""Formats results."""

import json
import statistics
from pathlib import Path
from typing import Any

from benchmarks.peers import REUSE_MEMORY

#: The rows of the first operators, of the per-sample ones, of resizing and of scattering.
FILES = [
    Path(__file__).with_name(f"{name}-cases.json")
    for name in ("benchmark", "batch", "resize", "scatter")
]

Result = dict[str, Any]


def share(result: Result) -> float:
    return float(result["floor"] / result["pyops"])


def save(path: Path, machine: dict[str, str], results: list[Result]) -> None:
    path.write_text(json.dumps({"machine": machine, "cases": results}, indent=1) + "\n")


def heading(machine: dict[str, str]) -> str:
    versions = ", ".join(f"{name} {value}" for name, value in machine.items() if name != "hardware")
    return f"{machine['hardware']}; {versions}."


def _time(seconds: float) -> str:
    return f"{seconds * 1e3:.1f} ms" if seconds >= 2e-3 else f"{seconds * 1e6:.1f} µs"


def _lead(result: Result) -> tuple[str, float] | None:
    """The peer that we are least ahead of, and by how many times we are faster."""
    leads = {}
    for name, seconds in result["peers"].items():
        wins_by_reuse = (
            name in REUSE_MEMORY and result["size"] == "large" and seconds < result["pyops"]
        )
        if wins_by_reuse:
            leads[f"{name}, against `out=`"] = seconds / result["pyops_out"]
        else:
            leads[name] = seconds / result["pyops"]
    return min(leads.items(), key=lambda item: item[1]) if leads else None


def progress(result: Result) -> str:
    return f"{_time(result['pyops'])}, floor {_time(result['floor'])}"


def _row(result: Result) -> str:
    lead = _lead(result)
    cells = [
        result["name"],
        _time(result["pyops"]),
        f"{share(result):.0%}" if result["size"] in ("large", "awkward") else "",
        _time(result["pyops_out"]),
        _time(result["pyops_jit"]) if result.get("pyops_jit") else "",
        lead[0] if lead else "",
        f"{lead[1]:.2f}" if lead else "",
    ]
    return f"| {' | '.join(cells)} |"


def _means(size: str, name: str, results: list[Result]) -> str:
    parts = []
    if size == "large":
        parts.append(f"share {statistics.geometric_mean(map(share, results)):.0%}")
    if leads := [lead[1] for lead in map(_lead, results) if lead]:
        parts.append(f"{statistics.geometric_mean(leads):.2f} times the best peer")
    if reusing := [r for r in results if r.get("floor_reused")]:
        in_place = statistics.geometric_mean([r["floor_reused"] / r["pyops"] for r in reusing])
        gain = statistics.geometric_mean([r["pyops_fresh"] / r["pyops"] for r in reusing])
        parts.append(f"of which {gain:.2f} is the reuse of memory")
        parts.append(f"share {in_place:.0%} of a copy that reuses its memory too")
    if gains := [r["pyops_two_threads"] / r["pyops"] for r in results if r["pyops_two_threads"]]:
        mean = statistics.geometric_mean(gains)
        parts.append(f"{mean:.2f} times two threads (least {min(gains):.2f})")
    means = ", ".join(parts) or "no peer ran"
    return f"Geometric mean of the {len(results)} {size} cases of {name}: {means}."


def table(machine: dict[str, str], results: list[Result]) -> str:
    """Return Markdown, as docs/performance.md holds it."""
    lines = [
        heading(machine),
        "",
        "| Case | pyops | Share | With `out=` | Under `jax.jit` | Best peer | Times as fast |",
        "|---|--:|--:|--:|--:|---|--:|",
        *map(_row, results),
        "",
    ]
    for path in FILES:
        listed = {case["name"] for case in json.loads(path.read_text())}
        for size in "large", "small":
            if chosen := [r for r in results if r["size"] == size and r["name"] in listed]:
                lines.append(f"- {_means(size, f'`{path.name}`', chosen)}")
    return "\n".join(lines)
