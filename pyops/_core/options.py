"""Brings a call's options into plain Python, whatever library they come from.

Calls are remembered by their options as ``marshal`` writes them. That takes lists and, unlike
``==``, tells 1 from 1.0 and True, and 0.0 from -0.0.
"""

import enum
import marshal
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, cast

import numpy as np

from pyops._arrays.array_likes import refusal
from pyops._arrays.kind import HostArray
from pyops._arrays.kinds import is_instance, kind_of

# Later versions write the same value differently according to its reference count.
MARSHAL_VERSION = 2

#: It raises ValueError for what it cannot write.
dumps = cast(Callable[[object, int], bytes], marshal.dumps)

_ATOMS = frozenset([type(None), type(...), bool, int, float, complex, str])

# The codes of the dtypes whose every value a Python object holds.
_EXACT = "?bBhHiIlLqQefdFDU"


def is_plain(value: object) -> bool:
    """Whether marshal keeps a value's type. It writes NumPy's scalars and arrays as bytes."""
    if isinstance(value, (tuple, list, set, dict)) and type(value) in (tuple, list, set, dict):
        items = [*value.items()] if isinstance(value, dict) else value
        return _ATOMS.issuperset(map(type, items)) or all(map(is_plain, items))
    return type(value) in _ATOMS


def plain_all(values: Iterable[object]) -> tuple[object, ...]:
    """Convert what can be converted without loss. An error's message lacks its subject."""
    return tuple(
        [
            v if type(v) in _ATOMS else (_converters.get(type(v)) or _converter_for(v))(v)
            for v in values
        ]
    )


def plain(value: object, name: str) -> object:
    try:
        return plain_all([value])[0]
    except (TypeError, NotImplementedError) as error:
        kind = TypeError if isinstance(error, TypeError) else NotImplementedError
        raise kind(f"{name} {error}") from None


def _plain_list(values: Iterable[object]) -> object:
    return list(plain_all(values))


def _plain_dict(mapping: Mapping[object, object]) -> object:
    return dict(zip(plain_all(mapping), plain_all(mapping.values()), strict=True))


def _from_numpy(array: HostArray) -> object:
    if array.dtype.char in _EXACT:
        return array.tolist()
    if array.dtype.hasobject and any(isinstance(each, (tuple, list)) for each in array.flat):
        return array  # a ragged one, which no option can be
    return plain_all([array[()]])[0] if array.ndim == 0 else _plain_list(np.asarray(array))


def _from_numpy_scalar(scalar: np.generic) -> object:
    # ml_dtypes's numbers are of no kind that NumPy knows.
    return scalar.item() if scalar.dtype.isbuiltin == 2 else scalar


def _from_anything(value: object) -> object:
    if (kind := kind_of(value)) is not None:
        return plain_all([kind.tolist(value)])[0]
    if is_instance(value, "numpy.ma", "MaskedArray") and not np.ma.is_masked(value):
        return _from_numpy(np.asarray(value))
    if hasattr(type(value), "__dask_graph__") and hasattr(type(value), "data"):
        return plain_all([value.data])[0]  # type: ignore[attr-defined]  # xarray
    if reason := refusal(value):
        raise TypeError(reason)
    if isinstance(value, Mapping):
        return _plain_dict(value)
    if hasattr(value, "__array__"):
        return _from_numpy(np.asarray(value))
    is_ordered = isinstance(value, (Sequence, Iterator)) and not isinstance(
        value, (bytes, bytearray)
    )
    return _plain_list(value) if is_ordered else value  # type: ignore[arg-type]


_converters: dict[type, Callable[[Any], object]] = {
    tuple: plain_all,
    list: _plain_list,
    dict: _plain_dict,
    np.ndarray: _from_numpy,
    np.bool_: bool,
    **{np.dtype(code).type: int for code in "bBhHiIlLqQ"},
    **{np.dtype(code).type: float for code in "efd"},
    **{np.dtype(code).type: complex for code in "FD"},
    **dict.fromkeys([set, frozenset], lambda items: set(plain_all(items))),
}


def _converter_for(value: object) -> Callable[[Any], object]:
    convert: Callable[[Any], object] = _from_anything
    if isinstance(value, enum.Enum):
        convert = lambda member: plain_all([member.value])[0]  # noqa: E731
    elif isinstance(value, (tuple, list)):
        convert = plain_all if isinstance(value, tuple) else _plain_list
    elif isinstance(value, str):
        convert = str.__str__
    elif isinstance(value, np.generic):
        convert = _from_numpy_scalar
    elif isinstance(value, (int, float)) or type(value).__name__ == "SymFloat":
        convert = int if isinstance(value, int) else float
    elif is_instance(value, "torch", "Tensor") and (kind := kind_of(value)):
        convert = kind.tolist
    else:
        return convert
    _converters[type(value)] = convert
    return convert
