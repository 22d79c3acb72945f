"""A pytest plugin that has NumPy's own tests of numpy.pad and numpy.roll call pyops's."""

import numpy as np
import pytest

import pyops

_REFUSED = {"test_check_object_array", "test_object_input", "test_legacy_vector_functionality"}
_ARITHMETIC = {"linear_ramp", "maximum", "minimum", "mean", "median"}


def pytest_configure():
    np.pad, np.roll = pyops.pad, pyops.roll


def _expected_failure(item):
    name, given = item.originalname, getattr(getattr(item, "callspec", None), "params", {})
    if name == "test_negative_pad_width":
        return pytest.fail.Exception, "a negative width crops"
    if name in _REFUSED:
        return TypeError, "object arrays and callable modes are refused"
    is_long = given.get("dtype") in (np.longdouble, np.clongdouble)
    if is_long and given.get("mode", "linear_ramp") in _ARITHMETIC:
        return TypeError, "there is no arithmetic in long double"
    return None


def pytest_collection_modifyitems(items):
    for item in items:
        if failure := _expected_failure(item):
            # Some of the negative widths crop more than the array has, which is another error.
            errors = (failure[0], AssertionError) if failure[0] is not TypeError else TypeError
            item.add_marker(pytest.mark.xfail(raises=errors, reason=failure[1], strict=True))
