"""Reads a collection of arrays of unequal shapes."""

from collections.abc import Iterable, Mapping, Sequence, Set

import numpy as np

from pyops._arrays.array_likes import SCALAR_TYPES
from pyops._arrays.kinds import is_instance
from pyops._arrays.lists import READERS
from pyops._arrays.numpy_arrays import Listed
from pyops._core.call import described, find_bridge, is_hidden, readable
from pyops._core.casts import as_dtype, could_wrap, is_safe_cast, require_safe_cast
from pyops._core.invoke import bind
from pyops._core.operands import WEAK_TYPES, Many, Operand, Rows, leader, promoted
from pyops._core.scalars import converted
from pyops._core.spec import is_empty
from pyops._native.dtypes import ElementType, element_type
from pyops._native.library import function
from pyops._native.plan import CPU
from pyops._ops.elementwise.where import Where
from pyops._ops.host_values import on_host

_NO_ARRAYS = frozenset([type(None), *WEAK_TYPES])


def listed_rows(arrays: Iterable[object], name: str) -> tuple[object, ...]:
    if type(arrays) is tuple:
        return arrays
    is_table = is_instance(arrays, "pandas", "DataFrame")
    if is_table or isinstance(arrays, (Mapping, Set, str, bytes)):
        raise TypeError(f"{name} is a {type(arrays).__name__}; pass a sequence of arrays or lists")
    return tuple(arrays)


def as_rows(
    arrays: Iterable[object], name: str, wanted: object, stream: object, *others: object
) -> tuple[Rows | Many, object]:
    """Return arrays, and the dtype to cast them to unless they all have it. `wanted` may name one.

    `others` are the call's other operands and results, of which the first is its constant.
    """
    items = tuple(arrays) if type(arrays) is list else listed_rows(arrays, name)
    read = READERS.get(type(items[0])) if items else None
    found = read and read(items)
    if found and (_are_plain(others)):
        rows = Rows(items, *found)
        if wanted is None or _can_take(rows, as_dtype(wanted, rows.own)):
            return rows, wanted
    return castable_rows(items, name, others[0], wanted, stream)


def _are_plain(values: Sequence[object]) -> bool:
    if _NO_ARRAYS.issuperset(map(type, values)):
        return True
    flat = [each for v in values for each in (v if type(v) is tuple else [v])]
    return find_bridge(flat) is None


def _can_take(rows: Rows, dtype: ElementType) -> bool:
    """Numbers in lists, and integers in ndarrays, take a dtype that they all fit."""
    own, first = rows.own, rows.items[0]
    is_listed, wraps = isinstance(first, (list, tuple)), could_wrap(own, dtype)
    if not (wraps or is_safe_cast(own, dtype)):
        return False
    if own == dtype or not (is_listed or wraps):
        return True
    can_check = is_listed or (isinstance(first, np.ndarray) and first.ndim and own is own.native)
    rows.dtype = dtype
    return bool(can_check and function("pyops_private_list_fits")(rows.table, own.code, dtype.code))


def as_sources(arrays: Iterable[object], stream: object, *others: object) -> Rows | Many:
    """Return the arrays of `x`, in one dtype."""
    rows, dtype = as_rows(arrays, "x", None, stream, None, *others)
    if isinstance(rows, Many) and isinstance(dtype, ElementType):
        for k, operand in enumerate(described(rows, "x", stream)):
            if operand.dtype != dtype:
                rows[k] = bind(Where(dtype), True, rows[k], rows[k], stream=stream)
    return rows


def castable_rows(
    arrays: Iterable[object], name: str, constant: object, wanted: object, stream: object
) -> tuple[Many, ElementType | None]:
    """As `as_rows`, one by one. What needs its values checked, or is no number, is converted."""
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
    filled = [each for each in operands if not is_empty(each.shape)]
    filled = filled or [each for each in operands if not each.is_listed] or operands
    dtype = _common(filled, constant) if wanted is None else as_dtype(wanted, filled[0].dtype)
    for k, (row, operand) in enumerate(zip(rows, operands, strict=True)):
        own = operand.dtype
        if own != dtype and is_empty(operand.shape) and type(row) is not Listed:
            if own.kind and dtype.kind and operand.shape[1:] == filled[0].shape[1:]:
                rows[k] = bind(Where(dtype), row, False, False, stream=stream)  # on its device
                continue
            row = np.empty(operand.shape, bool).view(Listed)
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


def only_picked(
    arrays: Sequence[object], samples: object, check: bool, stream: object
) -> tuple[Sequence[object], object]:
    """Leave out the arrays that `samples` does not pick, if those are most and it can be read."""
    if samples is None:
        return arrays, None
    samples = readable(samples, "samples")
    [given] = described([samples], "samples", stream)
    is_known = given.memory and (check or given.memory.device == CPU) and not is_hidden([samples])
    if not is_known or given.dtype.kind != "int" or len(given.shape) != 1:
        return arrays, samples
    picks, count = on_host(samples, "samples", "check=False", stream).tolist(), len(arrays)
    if not 0 < 2 * len(picks) < count or (check and not -count <= min(picks) <= max(picks) < count):
        return arrays, samples
    picks = [min(max(k + count * (k < 0), 0), count - 1) for k in picks]
    places = {k: place for place, k in enumerate(dict.fromkeys(picks))}
    kept = [arrays[k] for k in places]
    return kept, None if len(kept) == len(picks) else [places[k] for k in picks]
