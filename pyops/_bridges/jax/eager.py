"""Runs an eager call as one jitted function, which spares nine tenths of its time in Python."""

import operator
from collections.abc import Callable, Sequence
from typing import TypeAlias

import jax
import numpy as np

from pyops._bridges.jax.calls import Converted, prepared
from pyops._bridges.jax.equation import may_fail, run
from pyops._bridges.jax.operation import Constant
from pyops._core.call import Call, Run
from pyops._core.operands import FIXED, WEAK_TYPES, Operand
from pyops._core.scalars import encoder

#: From a call's operands, gives one argument of the jitted function.
_Source: TypeAlias = Callable[[Sequence[object]], object]


def _source(operand: Operand, converted: Converted | None) -> _Source | None:
    place = operand.place
    if place == FIXED:
        fixed = converted.value if isinstance(converted, Constant) else converted
        return lambda operands: fixed
    if place >= 0 and converted is operand.value:
        return operator.itemgetter(place)
    if place >= 0 and isinstance(converted, Constant):
        encode, dtype = encoder(operand.value, converted.dtype, operand.name), converted.dtype.numpy
        return lambda operands: np.ndarray((), dtype, encode(operands[place]))
    return None


def as_program(call: Call) -> Run | None:
    """There is one if each operand is a Python number, or a JAX array that is taken as it is."""
    given = [each for each in call.inputs if each is not None]
    arrays = [each.value for each in given if isinstance(each.value, jax.Array)]
    for each in given:
        device = each.memory and each.memory.device
        is_here = isinstance(each.value, jax.Array) and device == call.lead.device
        if not (is_here or each.place == FIXED or type(each.value) in WEAK_TYPES):
            return None
    first = prepared(call.primitive, [each and each.value for each in call.inputs])
    operation = first.operation.without_constants()
    found = [*map(_source, given, operation.gathered(first.inputs))]
    sources = [each for each in found if each is not None]
    if len(sources) < len(found):
        return None
    waits, is_one = may_fail(operation, arrays), len(first.results) == 1
    spread = first._replace(inputs=()).spread  # it must not hold the caller's arrays

    def repeat(operands: Sequence[object], out: object) -> object:
        results = run(operation, [source(operands) for source in sources], waits)
        return results[0] if is_one else tuple(spread(results))

    return repeat
