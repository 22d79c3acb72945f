"""Describes many arrays of one kind at once, with no Python frame for each.

The result is a table of int64 words, whose format native/ops/list_table.h gives.
"""

import ctypes
import struct
import sys
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import chain
from typing import Any, TypeAlias

import numpy as np

from pyops._arrays.kind import HostArray
from pyops._arrays.numpy_arrays import DATA_OFFSET
from pyops._native.dtypes import FLOAT64, INT64, ElementType, dtype_signature, element_type
from pyops._native.library import PATH

#: All else that the rows share, their dtype and rank, and their table. None if they are not alike.
Tabulated: TypeAlias = tuple[Hashable | type, ElementType, int, bytes] | None

HEAD_BYTES = 48

_SCALAR_DTYPES: dict[type, ElementType] = {
    bool: element_type(np.dtype(bool)),
    **{np.dtype(code).type: element_type(np.dtype(code)) for code in "?bBhHiIlLqQefd"},
}


def table_of(
    pointers: Iterable[int],
    shapes: Sequence[Sequence[int]],
    strides: Iterable[Sequence[int]],
    stride_unit: int = 1,
) -> bytes:
    count, rank = len(shapes), len(shapes[0])
    extents = list(chain.from_iterable(shapes))
    largest, uneven, empty = [], 0, 0
    for axis in range(rank):
        distinct = set(extents[axis::rank])
        largest.append(max(distinct))
        uneven |= (len(distinct) > 1) << axis
        empty |= (0 in distinct) << axis
    words = *largest, *pointers, *extents, *chain.from_iterable(strides)
    return struct.pack(f"4q2Q{len(words)}q", count, rank, stride_unit, 0, uneven, empty, *words)


def _holding_the_gil(name: str, *more: type) -> Callable[..., bytes]:
    prototype = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object, ctypes.c_int32, *more)
    return prototype((name, ctypes.PyDLL(PATH)))


_read_ndarrays = _holding_the_gil("pyops_private_read_ndarrays")
_read_lists = _holding_the_gil("pyops_private_read_lists", ctypes.py_object, ctypes.c_int32)

_IS_FREE_THREADED = "t" in sys.abiflags


def _ndarrays(rows: Sequence[HostArray]) -> Tabulated:
    table, dtype = _read_ndarrays(rows, DATA_OFFSET), rows[0].dtype
    if not table or dtype.hasobject:
        return None
    return (
        dtype.num if dtype.isbuiltin else dtype_signature(dtype),
        element_type(dtype),
        rows[0].ndim,
        table,
    )


def _lists(rows: Sequence[Sequence[object]]) -> Tabulated:
    if _IS_FREE_THREADED:  # nothing else keeps another thread from changing them
        rows = tuple([tuple(row) if type(row) is list else row for row in rows])
    try:
        cls = type(next(filter(len, rows))[0])
    except (LookupError, StopIteration, TypeError):
        return None
    dtype = _SCALAR_DTYPES.get(cls)
    table = _read_lists(rows, DATA_OFFSET, cls, 0 if dtype is None else dtype.size)
    if not table:
        return None
    return cls, dtype or (FLOAT64 if table[24] else INT64), 1, table


#: By the type of the first row. Each takes a tuple that is not empty. An adapter may add one.
READERS: dict[type, Callable[[Sequence[Any]], Tabulated]] = {
    np.ndarray: _ndarrays,
    list: _lists,
    tuple: _lists,
}
