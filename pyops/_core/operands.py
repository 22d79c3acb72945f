"""The arrays and scalars of a call."""

import struct
from collections.abc import Callable, Hashable, Sequence
from operator import attrgetter
from typing import NamedTuple, cast

import numpy as np

from pyops._arrays.kind import Memory
from pyops._arrays.kinds import SIGNATURES, kind_of
from pyops._arrays.lists import HEAD_BYTES
from pyops._arrays.numpy_arrays import NUMPY_ARRAYS, Listed
from pyops._core.options import MARSHAL_VERSION, dumps, is_plain
from pyops._core.spec import Ragged, Spec
from pyops._native.dtypes import BOOL, COMPLEX128, FLOAT64, INT64, ElementType, element_type
from pyops._native.layout import Shape
from pyops._native.plan import CPU
from pyops._native.streams import StreamRef

#: The places of an operand that is none of the call's own: one that follows from its options, and
#: an item of `Many`.
FIXED, ITEM = -1, -2

WEAK_TYPES = {bool: BOOL, int: INT64, float: FLOAT64, complex: COMPLEX128}

# Of a Fraction, say, which can only be converted.
_OBJECT = ElementType("object", 0, None)

Describe = Callable[[object, str, StreamRef | None], Memory | None]


class Static(NamedTuple):
    """An argument that could be an array, but whose value the call's plan depends on."""

    value: object


class Many(list[object]):
    """An argument that is any number of arrays, each of which is described by itself."""


class Rows:
    """An argument that is any number of arrays alike, described by one table.

    Their extents are data: only the table's head is part of a call's key.
    """

    __slots__ = ("dtype", "items", "own", "signature", "table")

    def __init__(
        self, items: Sequence[object], shared: Hashable, own: ElementType, rank: int, table: bytes
    ) -> None:
        self.items, self.table = items, table
        #: Their own dtype, and that which they count as: another, if all their values fit that.
        self.own = self.dtype = own
        self.signature = table[: HEAD_BYTES + 8 * rank], None, shared, table[24:25]

    def brief(self) -> Ragged:
        count, rank, _, _, uneven, empty = struct.unpack_from("4q2Q", self.table)

        def items() -> list[Spec]:
            at, read = HEAD_BYTES + 8 * (rank + count), struct.Struct(f"{rank}q").unpack_from
            return [Spec(read(self.table, at + 8 * rank * k), self.dtype) for k in range(count)]

        largest = struct.unpack_from(f"{rank}q", self.table, HEAD_BYTES)
        return Ragged(count, largest, uneven, empty != 0, [self.dtype], items)


def _static_signature(static: Static) -> Hashable:
    if not is_plain(static.value):
        raise LookupError("marshal does not keep such a value")
    return dumps(static.value, MARSHAL_VERSION)


SIGNATURES.update(dict.fromkeys([*WEAK_TYPES, type(None)], type))
SIGNATURES[Rows] = attrgetter("signature")
SIGNATURES.update({str: len, bytes: lambda text: -1 - len(text), Static: _static_signature})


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
        #: Its position among the call's operands, or FIXED or ITEM.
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
        value = value.view(Listed) if isinstance(value, np.ndarray) else value
        return cls(name, value, describe(value, name, None), FIXED)

    @property
    def spec(self) -> Spec:
        return Spec(self.shape, self.dtype, self.memory and self.memory.layout.order())

    @property
    def is_scalar(self) -> bool:
        return self.memory is None or (self.memory.device == CPU and self.shape == ())

    @property
    def is_item(self) -> bool:
        """Whether it is a part, or all, of a list of arrays."""
        return self.place == ITEM or type(self.value) is Rows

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


class RowsOperand(Operand):
    """It has the kind, the device and the shape of the first row, and the Spec of them all."""

    __slots__ = ()

    def __init__(self, name: str, rows: Rows, stream: StreamRef | None) -> None:
        memory = describe(rows.items[0], f"{name}[0]", stream)
        super().__init__(name, rows, memory or _HOST, 0)
        self.shape, self.dtype = self.shape if memory else (0,), rows.dtype

    @property
    def spec(self) -> Ragged:  # type: ignore[override]
        return cast(Rows, self.value).brief()

    @property
    def is_scalar(self) -> bool:
        return False


def _scalar_signature(scalar: np.generic) -> tuple[object, ...]:
    return (), (), type(scalar), scalar.dtype


def _dtype_of(scalar: object, name: str) -> ElementType:
    if isinstance(scalar, np.generic):
        SIGNATURES.setdefault(type(scalar), _scalar_signature)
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
