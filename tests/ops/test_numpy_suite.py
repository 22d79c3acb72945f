"""NumPy's own tests of pad and roll, run from the installed package against pyops."""

import re

import pytest

from tests.support.process import run_python


@pytest.mark.parametrize(
    ("suite", "least"),
    [("numpy.lib.tests.test_arraypad", 500), ("numpy._core.tests.test_numeric::TestRoll", 3)],
)
def test_numpys_tests_pass(suite, least):
    report = run_python(f"""
        import sys, pytest
        plugin, suite = "tests.support.numpy_plugin", {suite!r}
        sys.exit(pytest.main(["-q", "-p", "no:cacheprovider", "-p", plugin, "--pyargs", suite]))
    """)
    assert int(re.search(r"(\d+) passed", report)[1]) >= least
