"""Describes many arrays of one kind at once, in a table that the library reads.

A table is int64 words: the count and the rank; for lists, whether they hold floats, and their least
and greatest finite numbers; the largest extent on each axis; then all pointers, all shapes and all
strides. native/bindings/batches.cpp makes those of ndarrays and lists.
"""

import ctypes
import struct
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import chain
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from pyops._arrays.kind import HostArray
from pyops._arrays.kinds import is_instance
from pyops._arrays.numpy_arrays import DATA_OFFSET
from pyops._native.dtypes import dtype_signature
from pyops._native.library import PATH

#: All that the rows share, and their table. None if they differ, or need more care.
Tabulated: TypeAlias = tuple[Hashable, bytes] | None


class Reader(NamedTuple):
    read: Callable[[Sequence[Any]], Tabulated]  # takes a tuple that is not empty
    counts_elements: bool = False  # in its strides, and not bytes


def shape_reader(rank: int) -> Callable[[bytes], tuple[int, ...]]:
    """Return a function from a table to its count and its largest extents."""
    return struct.Struct(f"q32x{rank}q").unpack_from


def holds_floats(table: bytes) -> bool:
    return any(table[16:24])


def extremes(table: bytes) -> tuple[float, ...]:
    return struct.unpack_from("2d" if holds_floats(table) else "2q", table, 24)


def _table(
    pointers: Iterable[int], shapes: Sequence[Sequence[int]], strides: Iterable[Sequence[int]]
) -> bytes:
    count, rank = len(shapes), len(shapes[0])
    extents = list(chain.from_iterable(shapes))
    largest = [max(extents[axis::rank]) for axis in range(rank)]
    words = *largest, *pointers, *extents, *chain.from_iterable(strides)
    return struct.pack(f"2q24x{len(words)}q", count, rank, *words)


def _holding_the_gil(name: str) -> Callable[[object, int], bytes]:
    prototype = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object, ctypes.c_int32)
    return prototype((name, ctypes.PyDLL(PATH)))


_read_ndarrays = _holding_the_gil("pyops_private_read_ndarrays")
_read_lists = _holding_the_gil("pyops_private_read_lists")


def _ndarrays(rows: Sequence[HostArray]) -> Tabulated:
    table, first = _read_ndarrays(rows, DATA_OFFSET), rows[0]
    return ((dtype_signature(first.dtype), first.ndim), table) if table else None


def _lists(rows: Sequence[Sequence[object]]) -> Tabulated:
    table = _read_lists(rows, DATA_OFFSET)
    return (table[16:24], table) if table else None


def _cupy_arrays(rows: Sequence[Any]) -> Tabulated:
    if len(set(map(type, rows))) > 1:
        return None
    shared = {(row.__class__, row.dtype, row.ndim, row.data.device_id) for row in rows}
    if len(shared) > 1:
        return None
    shapes, strides = [row.shape for row in rows], [row.strides for row in rows]
    return shared.pop(), _table([row.data.ptr for row in rows], shapes, strides)


#: By the type of the first row.
READERS: dict[type, Reader] = {
    np.ndarray: Reader(_ndarrays),
    list: Reader(_lists),
    tuple: Reader(_lists),
}


def learn_reader(row: object) -> None:
    if is_instance(row, "torch", "Tensor"):
        from pyops._arrays.torch_batches import Tensor, columns

        def read(rows: Sequence[Tensor]) -> Tabulated:
            found = columns(rows)
            return found and (found[0], _table(*found[1:]))

        READERS[Tensor] = Reader(read, counts_elements=True)
    elif is_instance(row, "cupy", "ndarray"):
        READERS[type(row)] = Reader(_cupy_arrays)
