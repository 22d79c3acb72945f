"""One record per operator. test_operators.py runs every generic test on each."""

from tests.cases import abs, flip, index_sample, lrn, pad, pad_computed, pad_grad, pad_to, where

ALL = [
    pad.CASE,
    pad_computed.CASE,
    pad_grad.CASE,
    *pad_to.CASES,
    flip.CASE,
    *where.CASES,
    abs.ABS,
    abs.ABS_GRAD,
    *index_sample.CASES,
    *lrn.CASES,
]
