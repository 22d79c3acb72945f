"""Notes which kernels the layout tests reach, for test_reach.py."""

import pytest

from pyops._core import launch
from pyops._native.plan import CPU


class Reach:
    def __init__(self):
        self.files, self.waiting = set(), set()
        # A plan knows its CUDA kernels without a GPU, so the tests on the CPU speak for both.
        self.kernels = {CPU: set(), 0: set()}


REACH = Reach()


def _counts(item):
    return item.path.name.endswith("_layouts.py") and not item.get_closest_marker("cuda")


def pytest_itemcollected(item):
    if _counts(item):
        REACH.files.add(item.path)
        REACH.waiting.add(item)
    if _counts(item) or item.path.name == "test_reach.py":
        item.add_marker(pytest.mark.xdist_group("layouts"))


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.name == "test_reach.py")


def pytest_runtest_teardown(item):
    REACH.waiting.discard(item)


@pytest.fixture(autouse=True)
def _note_kernels(request, monkeypatch):
    plan_of = launch.plan_of

    def noting(record):
        plan = plan_of(record)
        for device, names in REACH.kernels.items():
            names.update(plan.kernels(device).split())
        return plan

    if _counts(request.node):
        monkeypatch.setattr(launch, "plan_of", noting)


@pytest.fixture
def reach():
    return REACH
