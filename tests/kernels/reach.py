"""A pytest plugin: if all the layout tests run, they have to reach every kernel.

The library notes each kernel that a planner chooses. A GPU's planners need no GPU, so the tests on
the CPU speak for both. Each test reports what it left out, wherever it ran.
"""

from pathlib import Path

import pytest

from pyops._native.library import function, text

FILES = {path.name for path in Path(__file__).parent.glob("test_*_layouts.py")}

_unchosen = []
_files = set()


@pytest.fixture(autouse=True)
def _note_kernels(request, record_property):
    if request.node.path.name not in FILES or request.node.get_closest_marker("cuda"):
        yield
        return
    function("pyops_private_plan_both_back_ends")(True)
    text("pyops_private_unchosen_kernels")
    yield
    function("pyops_private_plan_both_back_ends")(False)
    record_property("unchosen kernels", text("pyops_private_unchosen_kernels"))


def pytest_runtest_logreport(report):
    names = dict(report.user_properties).get("unchosen kernels")
    if names is not None:
        _unchosen.append(set(names.split()))
        _files.add(Path(report.fspath).name)


def _runs_all(config):
    options = config.option
    return (
        _files == FILES
        and not (
            options.keyword
            or options.deselect
            or config.getoption("lf", False)
            or hasattr(config, "workerinput")
        )
        and options.shard == "0/1"
        and not any("::" in each for each in config.args)
    )


def pytest_sessionfinish(session, exitstatus):
    if exitstatus == 0 and _runs_all(session.config) and (missed := set.intersection(*_unchosen)):
        print(f"\nNo layout test reaches these kernels: {', '.join(sorted(missed))}")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
