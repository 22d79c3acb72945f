"""Turns the arguments of a public function into a checked `Call`."""

from collections.abc import Callable, Sequence
from types import NoneType
from typing import Any, TypeAlias, get_args

from pyops._core import cache
from pyops._core.cache import Memo
from pyops._core.call import Bridge, Call, Definition, describe_all
from pyops._core.operands import Many, Operand, Rows, RowsOperand, Static, describe
from pyops._core.options import MARSHAL_VERSION, dumps
from pyops._core.primitive import Primitive
from pyops._native.dtypes import ElementType
from pyops._native.streams import as_stream

#: A Primitive, or what makes it from its inputs' Specs; and those inputs.
Parsed: TypeAlias = tuple[Primitive | Definition, Sequence[Operand | None]]


class Parser:
    """Wraps the function that makes a Primitive of an operator's arguments.

    That takes an `Operand` for each array or scalar, in the order in which they may set the
    result's kind, and then the options in plain Python. None and a `Static` stay as they are, and
    a list of arrays becomes a list of Operands. Its answer serves all calls with the same ranks and
    dtypes, so it must read no value and no extent: a `Definition` can read those.
    """

    __slots__ = ("function", "is_direct", "memos", "names", "optional")

    def __init__(self, function: Callable[..., Parsed]) -> None:
        self.function = function
        #: No bridge may take its calls, because they come from one.
        self.is_direct = False
        self.memos: dict[bytes, Memo] = {}
        self.names: Sequence[str] = function.__code__.co_varnames[: function.__code__.co_argcount]
        hints = function.__annotations__
        self.optional: Sequence[str] = [n for n in self.names if NoneType in get_args(hints[n])]

    def call(
        self,
        operands: Sequence[object],
        options: Sequence[object],
        out: object,
        given_stream: object,
        bridge: Bridge | None,
    ) -> Call:
        stream = None if given_stream is None else as_stream(given_stream)
        look = describe if bridge is None else bridge.describe
        arguments: list[object] = []
        arrays: list[Operand] = []
        for place, value in enumerate(operands):
            name = self.names[place]
            if value is None and name not in self.optional:
                raise TypeError(f"{name} is None; expected an array or a number")
            if value is None or type(value) is Static:
                arguments.append(value)
            elif type(value) is Many:
                arguments.append(many := describe_all(name, value, look, stream))
                arrays += many
            elif type(value) is Rows:
                arguments.append([rows := RowsOperand(name, value, stream)])
                arrays.append(rows)
            else:
                arguments.append(operand := Operand(name, value, look(value, name, stream), place))
                arrays.append(operand)
        return Call(*self.function(*arguments, *options), arrays, out, stream)


_bound: dict[tuple[type, bytes], Parser] = {}


def parser_of(primitive: Primitive) -> Parser:
    """Return the parser that takes a Primitive's inputs as they are, and a list as `Many`."""
    fields = [each.name if type(each) is ElementType else each for each in vars(primitive).values()]
    try:
        key = type(primitive), dumps(fields, MARSHAL_VERSION)
    except ValueError:
        return new_parser(primitive)
    return _bound.get(key) or cache.store(_bound, key, new_parser(primitive))


def new_parser(primitive: Primitive, is_direct: bool = False) -> Parser:
    def as_given(first: Any, *others: Operand | None) -> Parsed:
        return primitive, (*first, *others) if type(first) is list else (first, *others)

    parser = Parser.__new__(Parser)
    parser.function, parser.memos, parser.optional = as_given, {}, primitive.optional
    parser.is_direct, parser.names = is_direct, [name.lstrip("*") for name in primitive.inputs]
    return parser
