"""Reads a collection of arrays of unequal shapes."""

from collections.abc import Iterable, Mapping, Set

import numpy as np

from pyops._arrays.array_likes import SCALAR_TYPES
from pyops._arrays.kinds import is_instance
from pyops._arrays.numpy_arrays import Listed
from pyops._core.casts import as_dtype, require_safe_cast
from pyops._core.invoke import bind, described, readable
from pyops._core.operands import Many, Operand, leader, promoted
from pyops._core.scalars import converted
from pyops._native.dtypes import ElementType, element_type
from pyops._ops.where import Where


def listed_rows(arrays: Iterable[object], name: str) -> tuple[object, ...]:
    if type(arrays) is tuple:
        return arrays
    is_table = is_instance(arrays, "pandas", "DataFrame")
    if is_table or isinstance(arrays, (Mapping, Set, str, bytes)):
        raise TypeError(f"{name} is a {type(arrays).__name__}; pass a sequence of arrays or lists")
    return tuple(arrays)


def could_wrap(own: ElementType, dtype: ElementType) -> bool:
    return own.kind == dtype.kind == "int" and not np.can_cast(own.native.name, dtype.native.name)


def as_rows(arrays: Iterable[object], name: str, constant: object, stream: object) -> Many:
    """Return arrays of one dtype."""
    rows, dtype = castable_rows(listed_rows(arrays, name), name, constant, None, stream)
    if dtype is not None:
        for k, operand in enumerate(described(rows, name, stream)):
            if operand.dtype != dtype:
                rows[k] = bind(Where(dtype), True, rows[k], rows[k], stream=stream)
    return rows


def castable_rows(
    arrays: Iterable[object], name: str, constant: object, wanted: object, stream: object
) -> tuple[Many, ElementType | None]:
    """Return arrays, and the dtype to cast them to unless they all have it. `wanted` may name one.

    Whatever needs its values checked, or is no number, has been converted.
    """
    rows = Many(
        readable(
            np.asarray(row).view(Listed) if isinstance(row, SCALAR_TYPES) else row, f"{name}[{k}]"
        )
        for k, row in enumerate(arrays)
    )
    if not rows:
        raise ValueError(f"{name} is empty")
    dtypes = {getattr(row, "dtype", id(row)) for row in rows}
    if wanted is None and len(dtypes) == 1 and Listed not in map(type, rows):
        return rows, None

    operands = described(rows, name, stream)
    filled = [each for each in operands if not (each.is_listed and each.shape == (0,))] or operands
    dtype = _common(filled, constant) if wanted is None else as_dtype(wanted, filled[0].dtype)
    for k, (row, operand) in enumerate(zip(rows, operands, strict=True)):
        own = operand.dtype
        if type(row) is Listed:
            cells = row.reshape(0, *filled[0].shape[1:]) if row.shape == (0,) else row
            if cells.size and (own.kind or dtype.kind) and wanted and not could_wrap(own, dtype):
                require_safe_cast(operand.name, own, dtype)
            rows[k] = converted(cells, dtype, operand.name).view(Listed)
        elif own != dtype and type(row) is np.ndarray and could_wrap(own, dtype):
            rows[k] = converted(row, dtype, operand.name)
        elif own != dtype and wanted is None and not (own.kind and dtype.kind):
            rows[k] = bind(Where(dtype), True, row, row, stream=stream)
    return rows, dtype


def _common(rows: list[Operand], constant: object) -> ElementType:
    """That of listed words is wide enough for the constant."""
    dtype = rows[0].dtype
    if any(each.dtype != dtype for each in rows):
        distinct = {(each.dtype, each.has_device): each for each in rows}
        dtype = promoted(leader(rows), *distinct.values())
    are_words = dtype.numpy is not None and dtype.numpy.kind in "SU"
    if are_words and isinstance(constant, (str, bytes)) and all(each.is_listed for each in rows):
        return element_type(np.result_type(dtype.numpy, np.asarray(constant).dtype))
    return dtype
