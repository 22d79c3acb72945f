"""The public interface is the recorded one, so no break and no new promise goes unseen."""

import pytest

from tests.support import interface


def assert_recorded(prefix, found):
    lines = interface.RECORD.read_text().splitlines()
    recorded = {line for line in lines if line.startswith(f"{prefix}: ")}
    assert not recorded - set(found), "programs may depend on these"
    assert not set(found) - recorded, "to keep these for good: python -m tests.support.interface"


def test_the_c_interface(tmp_path):
    assert_recorded("C", interface.c_lines(tmp_path))


@pytest.mark.parametrize(("module", "library"), interface.MODULES.items())
def test_the_python_interface(module, library):
    pytest.importorskip(library)
    assert_recorded(module, interface.python_lines(module))
