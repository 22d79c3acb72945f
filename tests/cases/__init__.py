"""One record per operator. test_operators.py runs every generic test on each."""

from tests.cases import flip, pad

ALL = [pad.CASE, flip.CASE]
