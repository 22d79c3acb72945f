"""One record per operator. test_operators.py runs every generic test on each."""

from tests.cases import abs, flip, index_sample, lrn, pad, where

ALL = [pad.CASE, flip.CASE, *where.CASES, abs.ABS, abs.ABS_GRAD, *index_sample.CASES, *lrn.CASES]
