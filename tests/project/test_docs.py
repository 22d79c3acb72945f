"""The examples in docstrings, in the documents and in examples/ run, and print what they say."""

import doctest
import re
import subprocess
import sys

import numpy as np
import pytest

import pyops
from tests.support.process import ROOT

DOCUMENTED = [f for name in pyops.__all__ if ">>>" in ((f := getattr(pyops, name)).__doc__ or "")]
PAGES = [
    page for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")) if ">>>" in page.read_text()
]


def check_examples(text, name):
    # A closing fence would otherwise be read as expected output.
    text = text.replace("\n```", "\n\n```")
    test = doctest.DocTestParser().get_doctest(text, {"np": np, "pyops": pyops}, name, name, 0)
    for library in re.findall(r">>> import (\w+)", text):
        pytest.importorskip(library)
    outcome = doctest.DocTestRunner().run(test)
    assert outcome.attempted > 0
    assert outcome.failed == 0


@pytest.mark.parametrize("function", DOCUMENTED, ids=lambda function: function.__name__)
def test_docstring(function):
    check_examples(function.__doc__, function.__name__)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page):
    check_examples(page.read_text(), page.name)


def test_the_guide_quotes_the_code_as_it_stands():
    guide = (ROOT / "docs" / "adding-an-operator.md").read_text()
    quotes = re.findall(r"`([\w/.]+)`:\n\n```\w+\n(.*?)```", guide, re.DOTALL)
    assert len(quotes) >= 3
    for path, quote in quotes:
        assert quote in (ROOT / path).read_text(), path


def run_example(name, *arguments):
    command = [sys.executable, "-m", f"examples.{name}", *arguments]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_photograph_example():
    pytest.importorskip("skimage")
    devices = 2 if pyops.cuda.is_available() else 1
    assert run_example("pad_photograph").count("equal to numpy.pad") == 5 * devices


@pytest.mark.parametrize("name", ["modes", "crops", "methods"])
def test_the_pictures_can_be_drawn(name, tmp_path):
    pytest.importorskip("skimage")
    run_example(f"draw_{name}", tmp_path / "picture.jpg")
    assert (tmp_path / "picture.jpg").stat().st_size > 20_000


def test_heat_equation_example():
    assert "matches the exact decay" in run_example("heat_equation")


def test_audio_example():
    assert "(6, 480000)" in run_example("batch_audio")


def test_generator_example():
    pytest.importorskip("torch")
    assert re.search("pyops on .*: the same bits twice", run_example("train_generator"))


def test_crop_example():
    pytest.importorskip("torch"), pytest.importorskip("skimage")
    assert run_example("train_with_crop").count("images a second") == 2


def test_packing_example():
    pytest.importorskip("torch")
    assert "the losses agree" in run_example("pack_tokens")


@pytest.mark.parametrize(
    ("name", "needs", "verdict"),
    [
        ("train_segmentation", "torch", "the weights are equal"),
        ("imagenet_recipe", "torch skimage", "for evaluation: (20, 3, 224, 224)"),
        ("segmentation_recipe", "skimage", "the labels follow the images"),
        ("detection_recipe", "skimage", "boxes are where their objects are"),
        ("predict_tiles", "zarr", "tiles as the whole volume"),
        ("route_experts", "torch", "scatter is the exact sum"),
    ],
)
def test_a_recipe(name, needs, verdict):
    for module in needs.split():
        pytest.importorskip(module)
    assert verdict in run_example(name)


def test_jax_example():
    pytest.importorskip("jax")
    assert "with 0 all-gathers" in run_example("train_with_jax")


def test_zarr_example():
    for module in "distributed", "zarr":
        pytest.importorskip(module)
    assert "3 times the workers' memory" in run_example("pad_zarr_volume")
