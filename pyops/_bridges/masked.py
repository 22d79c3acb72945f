"""Keeps the mask of a ``numpy.ma`` array, where the Primitive says how."""

from typing import cast

import numpy as np

from pyops._arrays.kind import HostArray, Memory
from pyops._arrays.numpy_arrays import NUMPY_ARRAYS
from pyops._core.call import Bridge, Call
from pyops._core.invoke import bind
from pyops._core.libraries import Array, Operator, Saved, Term
from pyops._core.operands import describe
from pyops._core.primitive import Primitive
from pyops._native.dtypes import ElementType
from pyops._native.layout import Shape
from pyops._native.streams import StreamRef


class _HostArrays:
    def bind(self, primitive: Operator, *inputs: Term | None) -> Array:
        result: Array = bind(cast(Primitive, primitive), *inputs)
        return result

    def full(self, shape: Shape, value: Term, dtype: ElementType) -> Array:
        return cast(Array, np.broadcast_to(np.array(value, dtype.numpy), shape))


def _cells(value: object) -> object:
    if value is np.ma.masked:
        return np.zeros((), bool)  # takes the dtype of its company
    return np.asarray(value) if isinstance(value, np.ma.MaskedArray) else value


class MaskedBridge(Bridge):
    def describe(self, value: object, name: str, stream: StreamRef | None) -> Memory | None:
        is_masked = isinstance(value, np.ma.MaskedArray)
        if not (is_masked or isinstance(value, np.ndarray)) and hasattr(value, "__dlpack__"):
            raise TypeError(f"{name} is a {type(value).__name__}, which cannot join a masked array")
        return describe(_cells(value), name, stream)

    def run(self, call: Call) -> object:
        if call.out is not None:
            raise TypeError(
                "a call with a masked array gives a new one, and cannot write to another"
            )
        if call.lead.kind is not NUMPY_ARRAYS:
            raise TypeError(f"{call.lead.name} is no ndarray, and so cannot join a masked array")
        given = [each and each.value for each in call.inputs]
        masked = [each for each in given if isinstance(each, np.ma.MaskedArray)]
        masks = [
            cast(Array, np.ma.getmaskarray(each)) if isinstance(each, np.ma.MaskedArray) else None
            for each in given
        ]
        inputs = [
            Saved(cast(Array, _cells(each.value)), each.shape, each.dtype, False) if each else None
            for each in call.inputs
        ]
        mask = call.primitive.masked(_HostArrays(), inputs, masks)
        found = bind(call.primitive, *map(_cells, given))
        cells: HostArray = found[0] if type(found) is tuple else found
        alike = [each for each in masked if each.dtype == cells.dtype and each is not np.ma.masked]
        fill_value = alike[0].fill_value if alike else None
        result = np.ma.MaskedArray(cells, cast(HostArray, mask), fill_value=fill_value)
        return (result, *found[1:]) if type(found) is tuple else result


BRIDGE = MaskedBridge()
