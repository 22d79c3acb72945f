"""NumPy's own tests of numpy.pad, run from the installed package against pyops.pad."""

import re

from tests.support.process import run_python


def test_numpys_pad_tests_pass():
    report = run_python("""
        import sys, pytest
        plugin, suite = "tests.support.numpy_pad_plugin", "numpy.lib.tests.test_arraypad"
        sys.exit(pytest.main(["-q", "-p", "no:cacheprovider", "-p", plugin, "--pyargs", suite]))
    """)
    assert int(re.search(r"(\d+) passed", report)[1]) > 500
