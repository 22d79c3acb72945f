"""The arrays and scalars of a call."""

from collections.abc import Callable, Hashable, Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from pyops._arrays.kind import Memory
from pyops._arrays.kinds import SIGNATURES, kind_of
from pyops._arrays.numpy_arrays import NUMPY_ARRAYS, Listed
from pyops._core.options import MARSHAL_VERSION, dumps, is_plain
from pyops._core.spec import Spec
from pyops._native.dtypes import BOOL, COMPLEX128, FLOAT64, INT64, ElementType, element_type
from pyops._native.layout import Shape
from pyops._native.plan import CPU
from pyops._native.streams import StreamRef

#: The places of an operand that is none of the call's own: one that follows from its options
#: alone, and one that was made from its arrays, which no shortcut can do again.
FIXED, DERIVED = -1, -2

WEAK_TYPES = {bool: BOOL, int: INT64, float: FLOAT64, complex: COMPLEX128}

# Of a Fraction, say, which can only be converted.
_OBJECT = ElementType("object", 0, None)

Describe = Callable[[object, str, StreamRef | None], Memory | None]


class Literal(NamedTuple):
    """An argument that could be an array, but whose value the call's plan depends on."""

    value: object


class Many(list[object]):
    """An argument that is any number of arrays."""


def _literal_signature(literal: Literal) -> Hashable:
    if not is_plain(literal.value):
        raise LookupError("marshal does not keep such a value")
    return dumps(literal.value, MARSHAL_VERSION)


SIGNATURES.update(dict.fromkeys([*WEAK_TYPES, type(None)], type))
SIGNATURES.update({str: len, bytes: lambda text: -1 - len(text), Literal: _literal_signature})


def describe(value: object, name: str, stream: StreamRef | None) -> Memory | None:
    """Return None for a scalar."""
    kind = kind_of(value)
    return None if kind is None else kind.describe(value, name, stream)


class Operand:
    __slots__ = ("dtype", "memory", "name", "place", "shape", "value")

    def __init__(self, name: str, value: object, memory: Memory | None, place: int) -> None:
        self.name = name
        self.value = value
        #: None for a scalar that is no array.
        self.memory = memory
        #: Its position among the call's operands, or FIXED or DERIVED.
        self.place = place
        self.shape: Shape
        self.dtype: ElementType
        if memory is not None:
            self.shape, _, self.dtype = memory.layout
        else:
            self.shape, self.dtype = (), WEAK_TYPES.get(type(value)) or _dtype_of(value, name)

    @classmethod
    def fixed(cls, name: str, value: object) -> "Operand":
        """Make one of a scalar or an ndarray that follows from the options alone."""
        return cls._on_host(name, value, FIXED)

    @classmethod
    def derived(cls, name: str, value: object) -> "Operand":
        """Make one of a scalar or an ndarray that follows from the values of other operands."""
        return cls._on_host(name, value, DERIVED)

    @classmethod
    def _on_host(cls, name: str, value: object, place: int) -> "Operand":
        value = value.view(Listed) if isinstance(value, np.ndarray) else value
        return cls(name, value, describe(value, name, None), place)

    @property
    def spec(self) -> Spec:
        return Spec(self.shape, self.dtype, self.memory and self.memory.layout.order())

    @property
    def is_scalar(self) -> bool:
        return self.memory is None or (self.memory.device == CPU and self.shape == ())

    @property
    def is_listed(self) -> bool:
        return type(self.value) is Listed

    @property
    def has_device(self) -> bool:
        """Scalars and lists have none, and serve on any."""
        return not (self.is_scalar or type(self.value) is Listed)

    def as_integers(self) -> "Operand":
        """NumPy makes floats of an empty list."""
        if self.is_listed and 0 in self.shape:
            return Operand.fixed(self.name, np.empty(self.shape, np.int64))
        return self


def _dtype_of(scalar: object, name: str) -> ElementType:
    if isinstance(scalar, np.generic):
        SIGNATURES.setdefault(type(scalar), attrgetter("__class__", "dtype"))
    elif not isinstance(scalar, (str, bytes)):
        return _OBJECT
    return element_type(np.asarray(scalar).dtype, name)


_HOST = NUMPY_ARRAYS.describe(np.zeros(()), "the result", None)


def leader(operands: Sequence[Operand]) -> Memory:
    """Return the array that sets the kind and the device of the results."""
    fallback = None
    for operand in operands:
        if operand.memory is not None:
            if operand.has_device:
                return operand.memory
            if fallback is None or (type(fallback.array) is Listed and not operand.is_listed):
                fallback = operand.memory
    return fallback or _HOST


def promoted(lead: Memory, *operands: Operand) -> ElementType:
    """Return the operands' common dtype, by the rules of the library of `lead`."""
    try:
        return lead.kind.promote(
            [
                o.memory or (o.value if type(o.value) in WEAK_TYPES else o.dtype)  # type: ignore[misc]
                for o in operands
            ]
        )
    except (RuntimeError, TypeError, ValueError) as error:
        dtypes = " and ".join(f"{each.name} of {each.dtype}" for each in operands)
        raise TypeError(f"{dtypes} have no common dtype") from error
