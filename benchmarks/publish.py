"""Writes the tables in the docs, and the chart, from the saved results."""

import json
import re
from pathlib import Path

from benchmarks import chart, report

ROOT = Path(__file__).parent.parent
RESULTS = ROOT / "benchmarks" / "results"

#: The chart's panels, by their folders.
CHARTED = "h200", "cpu"

#: Its jobs: rows of the cases, the same under jax.jit, and rows of the training steps.
CASES = {
    "Augment a batch of ImageNet images": "crop-imagenet",
    "Draw and augment a CIFAR batch": "small-crop-cifar",
    "Collate 512 token arrays": "pad-batch-tokens",
    "Unpack ragged hidden states": "unpack-hidden-states",
}
JITTED = {"LRN's gradient in jax.jit, over jax.numpy": "lrn-grad-alexnet-1"}
STEPS = {
    "A training step of DeepLabV3": "deeplabv3-mobilenet",
    "A training step of a small U-Net": "unet",
    "A training step of AlexNet": "alexnet-256",
    "A training step of a ResNet generator": "generator-16",
}


def _table(name: str) -> str:
    text = (RESULTS / name).read_text()
    if not name.endswith(".json"):
        return text.strip()
    run = json.loads(text)
    return report.table(run["machine"], run["cases"])


def _gains(folder: Path) -> tuple[str, dict[str, chart.Gain]]:
    run = json.loads((folder / "cases.json").read_text())
    rows, gains = {case["name"]: case for case in run["cases"]}, {}
    for job, name in CASES.items():
        peers, ours = rows[name]["peers"], rows[name]["pyops"]
        gains[job] = chart.Gain(peers["torch"] / ours, min(peers.values()) / ours)
    for job, name in JITTED.items():
        gains[job] = chart.Gain(None, rows[name]["peers"]["jax.jit"] / rows[name]["pyops_jit"])
    recipes = (folder / "recipes.md").read_text()
    [loop] = re.findall(r"`F.interpolate` \| \S+ \| (\S+) \|", recipes)
    gains["Resize and augment a list of images"] = chart.Gain(float(loop), None)
    steps = (folder / "steps.md").read_text() + (folder / "models.md").read_text()
    for job, name in STEPS.items():
        if times := re.search(rf"\| {name} \| (\S+) \| (\S+) \|", steps):
            gains[job] = chart.Gain(float(times[1]) / float(times[2]), None)
    return run["machine"]["hardware"], gains


def pages() -> dict[Path, str]:
    """Return what each generated file should hold. A comment names each table's results."""
    texts = {
        page: re.sub(
            r"<!-- (\S+/\S+) -->\n.*?<!-- end -->",
            lambda found: f"<!-- {found[1]} -->\n{_table(found[1])}\n\n<!-- end -->",
            page.read_text(),
            flags=re.DOTALL,
        )
        for page in (ROOT / "docs" / "performance.md", ROOT / "docs" / "results.md")
    }
    picture = chart.draw(dict(_gains(RESULTS / name) for name in CHARTED))
    return texts | {ROOT / "docs" / "speed.svg": picture}


if __name__ == "__main__":
    for path, content in pages().items():
        path.write_text(content)
