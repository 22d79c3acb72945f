"""Dtypes, whichever library they come from."""

from collections.abc import Hashable
from typing import TypeAlias

import numpy as np

NumpyDType: TypeAlias = np.dtype[np.generic]

_NUMBERS = (
    "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 "
    "float16 bfloat16 float32 float64 complex64 complex128"
)
DTYPE_CODES = {name: code for code, name in enumerate(_NUMBERS.split(), 1)}
SWAPPED = 256


class ElementType:
    """A dtype. Two are equal if their bytes mean the same."""

    __slots__ = ("code", "kind", "name", "native", "numpy", "size")

    def __init__(self, name: str, size: int, numpy: NumpyDType | None) -> None:
        self.name = name
        self.size = size
        #: None for one that NumPy knows only with ml_dtypes, where that is absent.
        self.numpy = numpy
        #: The same in the machine's byte order.
        self.native: ElementType = self
        if numpy is not None and not numpy.isnative:
            self.native = element_type(numpy.newbyteorder("="))
        number = DTYPE_CODES.get(self.native.name)
        #: "bool", "int", "float" or "complex" if the library can compute with it, and else "".
        self.kind: str = ""
        #: As in pyops_layout.
        self.code: int = -size
        if number is not None:
            self.kind = next(
                k for k in ("bool", "int", "float", "complex") if k in self.native.name
            )
            self.code = number if self.native is self else number | SWAPPED

    @property
    def real_part(self) -> "ElementType":
        if self.kind != "complex":
            return self
        return FLOAT32 if self.size == 8 else FLOAT64

    def __repr__(self) -> str:
        return self.name

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, ElementType) and self.name == other.name)

    def __hash__(self) -> int:
        return hash(self.name)


_builtin_types: dict[type, ElementType] = {}


def element_type(dtype: NumpyDType, name: str = "dtype") -> ElementType:
    """Describe a NumPy dtype; `name` is the argument that has it."""
    known = _builtin_types.get(type(dtype))
    if known is not None and known.numpy is dtype:
        return known
    if dtype.hasobject:
        raise TypeError(f"{name} has dtype {dtype}, whose elements are not plain bytes")
    described = ElementType(str(dtype), dtype.itemsize, dtype)
    if dtype.isbuiltin:
        _builtin_types[type(dtype)] = described  # str(dtype) takes microseconds
    return described


def named_element_type(name: str, size: int) -> ElementType:
    """Describe a dtype that NumPy knows only if ml_dtypes is installed, such as bfloat16."""
    try:
        import ml_dtypes
    except ImportError:
        return ElementType(name, size, None)
    scalar = getattr(ml_dtypes, name, None)
    return ElementType(name, size, None if scalar is None else np.dtype(scalar))


def dtype_signature(dtype: NumpyDType) -> Hashable:
    """Tell apart the dtypes that ``==`` does not: by metadata, alignment or scalar type."""
    if dtype.isbuiltin:
        return dtype.num
    parts = [field[0].base for field in (dtype.fields or {}).values()]
    metadata = repr(dtype.metadata)
    scalar: object = dtype.type
    return dtype, scalar, dtype.isalignedstruct, metadata, *map(dtype_signature, parts)


BOOL = element_type(np.dtype(np.bool_))
INT32 = element_type(np.dtype(np.int32))
INT64 = element_type(np.dtype(np.int64))
FLOAT32 = element_type(np.dtype(np.float32))
FLOAT64 = element_type(np.dtype(np.float64))
COMPLEX64 = element_type(np.dtype(np.complex64))
COMPLEX128 = element_type(np.dtype(np.complex128))
