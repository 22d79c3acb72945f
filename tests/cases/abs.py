import numpy as np

import pyops
from tests.cases.elementwise import elementwise_case
from tests.cases.record import COMPLEX_DTYPES, FLOAT_DTYPES, INTEGER_DTYPES, Sample

CASES = [
    elementwise_case(
        pyops.abs,
        lambda xp, x: xp.abs(x),
        FLOAT_DTYPES + COMPLEX_DTYPES + INTEGER_DTYPES,
        errors=[(Sample(np.zeros(2, "S2")), TypeError, r"x has dtype \|S2")],
    )
]
