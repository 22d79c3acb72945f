"""Reads lists and other array-likes as arrays, and refuses those that would lose their meaning."""

import enum
from collections.abc import Callable, Iterable, Mapping, Set
from itertools import chain

import numpy as np

from pyops._arrays.kind import HostArray
from pyops._arrays.kinds import has_own_meaning, is_instance, kind_of
from pyops._arrays.numpy_arrays import Listed

#: The types of the values that NumPy takes for one cell.
SCALAR_TYPES = bool, int, float, complex, str, bytes, np.generic

_LISTS = {list, tuple}

# torch.compile's numbers. As an operand, one is fixed at its value.
_SYMBOLS: dict[str, type] = {"SymInt": int, "SymFloat": float, "SymBool": bool}


def refusal(value: object) -> str | None:
    """Say why a value that is no array of ours cannot be read as a plain one, if it cannot."""
    name = f"{type(value).__module__.partition('.')[0]}.{type(value).__name__}"
    if is_instance(value, "numpy.ma", "MaskedArray"):
        return "is a masked array; pass its data and its mask separately"
    if is_instance(value, "torch.fx", "Proxy"):
        return "is traced by torch.fx, which knows no shapes; use make_fx or torch.export"
    if getattr(type(value), "__dask_graph__", None) and value.__dask_graph__():  # type: ignore[attr-defined]
        return "is a Dask collection, which this call cannot take lazily"
    if has_own_meaning(value):
        parts = [part for part in ("unmasked", "magnitude", "value") if hasattr(value, part)]
        way = f"its .{parts[0]}" if parts else "numpy.asarray of it"
        return f"is a {name}, whose meaning would be lost; pass {way} for the plain array"
    return None


def is_stored(value: object) -> bool:
    """Whether it is an array on disk, which reads only the cells that it is sliced for."""
    return is_instance(value, "zarr", "Array") or is_instance(value, "h5py", "Dataset")


def as_array(value: object, name: str, is_bridged: Callable[[list[object]], bool]) -> object:
    """Return an array, or a scalar. `is_bridged` tells arrays that cannot simply be read."""
    if kind_of(value) is not None or is_bridged([value]):
        return value
    if isinstance(value, enum.Enum):
        return as_array(value.value, name, is_bridged)
    if cls := _SYMBOLS.get(type(value).__name__):
        return cls(value)
    if isinstance(value, SCALAR_TYPES):
        return value if isinstance(value, np.generic) else _base_scalar(value)
    if hasattr(type(value), "__dask_graph__") and hasattr(type(value), "data"):
        return as_array(value.data, name, is_bridged)  # type: ignore[attr-defined]  # xarray
    if reason := refusal(value):
        raise TypeError(f"{name} {reason}")
    if isinstance(value, (Mapping, Set)):
        raise TypeError(
            f"{name} is a {type(value).__name__}; pass an array, or a list of its values"
        )
    if isinstance(value, (list, tuple, range)):
        _require_plain_items(value, name, is_bridged)
        try:
            cells = np.asarray(value)
            return (_without_symbols(cells) if cells.dtype.hasobject else cells).view(Listed)
        except ValueError as error:
            raise ValueError(f"{name} is a ragged list, which pad_batch takes: {error}") from None
    array = np.asarray(value)
    # A Fraction or a date may yet be converted to a dtype.
    return value if array.shape == () and array.dtype.hasobject else array


def _without_symbols(items: HostArray) -> HostArray:
    numbers = [_SYMBOLS.get(type(each).__name__, lambda same: same)(each) for each in items.flat]
    return np.array(numbers).reshape(items.shape)


def _base_scalar(value: object) -> object:
    cls: type = next(cls for cls in SCALAR_TYPES if isinstance(value, cls))
    return value if type(value) is cls else cls(value)


def _require_plain_items(
    items: Iterable[object], name: str, is_bridged: Callable[[list[object]], bool]
) -> None:
    if isinstance(items, range):
        return
    level = list(items)
    while (types := set(map(type, level))) and types <= _LISTS:
        level = list(chain.from_iterable(level))  # type: ignore[arg-type]
    if all(issubclass(each, SCALAR_TYPES) for each in types):
        return
    for item in level:
        if isinstance(item, (list, tuple)):
            _require_plain_items(item, name, is_bridged)
        elif kind_of(item) is None and (reason := refusal(item)):
            raise TypeError(f"an item of {name} {reason}")
        elif is_bridged([item]):
            raise TypeError(
                f"an item of {name} is traced or requires a gradient; stack the items into an array"
            )
