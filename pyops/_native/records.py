"""Packs the record from which the library makes a plan. docs/native.md has its format."""

import functools
import struct
from array import array
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple, TypeAlias

from pyops._native.dtypes import ElementType
from pyops._native.layout import Layout

#: ``pyops_dim_info``: extent, in_stride, out_stride, before, after, mode and reversed.
DIM_INFO = struct.Struct("5q2i16x")

#: In the order of the ``PYOPS_MODE_`` values.
MODES = (
    *("constant", "edge", "reflect", "symmetric", "wrap"),
    *("linear_ramp", "maximum", "minimum", "mean", "median", "reflect_odd", "symmetric_odd"),
)
MODE_CODES = {name: code for code, name in enumerate(MODES)}

SCALAR_RANK = -1


class Value(NamedTuple):
    """Stands for the layout of a scalar that each run brings along."""

    dtype: ElementType


class Table(NamedTuple):
    """Stands for the layouts of a list of arrays. Each is int64 words."""

    dtypes: bytes  # one for each array; or one for all, if each run brings the rest along
    shapes: bytes | None = None
    strides: bytes | None = None

    @classmethod
    def of(cls, layouts: Sequence["Layout | Table"]) -> "Table":
        if isinstance(layouts[0], Table):
            return layouts[0]
        shapes, strides, dtypes = zip(*layouts, strict=True)
        columns = [each.code for each in dtypes], chain(*shapes), chain(*strides)
        return cls(*[array("q", column).tobytes() for column in columns])


Field: TypeAlias = Layout | Value | bytes | str | int | None

_WORD, _TWO_WORDS, _THREE_WORDS = (struct.Struct(f"{count}q").pack for count in (1, 2, 3))
_ABSENT = _WORD(-1)


def pack(operator: str, *fields: Field) -> bytes:
    """The fields are the arguments of the operator's C function that makes a plan."""
    parts = [_name(operator)]
    for field in fields:
        if isinstance(field, bytes):
            parts += _WORD(len(field)), field, b"\0" * (-len(field) % 8)
        elif isinstance(field, int):
            parts.append(_TWO_WORDS(8, field))
        elif field is None:
            parts.append(_ABSENT)
        elif isinstance(field, Layout):
            shape, strides, dtype = field
            count = 2 + 2 * len(shape)
            words = 8 * count, dtype.code, len(shape), *shape, *strides
            parts.append(struct.pack(f"{count + 1}q", *words))
        elif isinstance(field, Value):
            parts.append(_THREE_WORDS(16, field.dtype.code, SCALAR_RANK))
        else:
            parts.append(_name(field))
    return b"".join(parts)


@functools.cache
def _name(name: str) -> bytes:
    return _WORD(len(name)) + name.encode() + b"\0" * (-len(name) % 8)
