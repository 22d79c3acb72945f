"""The way from a public function's arguments to its result."""

from collections.abc import Callable, Hashable, Sequence
from types import NoneType
from typing import Any, TypeAlias, get_args

from pyops._arrays.array_likes import as_array
from pyops._arrays.kinds import SIGNATURES
from pyops._core import cache, shortcuts
from pyops._core.cache import Memo
from pyops._core.call import Bridge, Call, find_bridge
from pyops._core.launch import Launch
from pyops._core.operands import Describe, Literal, Many, Operand, describe, leader
from pyops._core.options import MARSHAL_VERSION, dumps, is_plain, plain, plain_all
from pyops._core.primitive import Primitive
from pyops._core.resized import resizer
from pyops._native.dtypes import ElementType
from pyops._native.streams import STREAM_SIGNATURES, StreamRef, as_stream, learn_signature

#: A Primitive, and its inputs.
Staged: TypeAlias = tuple[Primitive, Sequence[Operand | None]]


class Stage:
    """Wraps the function that makes a Primitive of an operator's arguments.

    That takes an `Operand` for each array or scalar, in the order in which they may set the
    result's kind, and then the options in plain Python. None and a `Literal` stay as they are, and
    `Many` becomes a list. It runs once for each signature, so it must not read an operand's value.
    """

    __slots__ = ("function", "is_direct", "is_resizable", "memos", "names", "optional")

    def __init__(self, function: Callable[..., Staged]) -> None:
        self.function = function
        #: No bridge may take its calls, because they come from one.
        self.is_direct = False
        self.is_resizable = False
        self.memos: dict[bytes, Memo] = {}
        self.names: Sequence[str] = function.__code__.co_varnames[: function.__code__.co_argcount]
        hints = function.__annotations__
        self.optional: Sequence[str] = [n for n in self.names if NoneType in get_args(hints[n])]

    @classmethod
    def for_any_extents(cls, function: Callable[..., Staged]) -> "Stage":
        """For a function that reads nothing of its first operand but the rank and the dtype."""
        stage = cls(function)
        stage.is_resizable = True
        return stage


def invoke(
    stage: Stage,
    operands: tuple[object, ...],
    options: tuple[object, ...],
    out: Any,
    stream: object,
) -> Any:
    """Run an operator. A call that has come before builds neither a Spec nor a Primitive."""
    try:
        memo = stage.memos.get(dumps(options, MARSHAL_VERSION))
    except ValueError:
        memo = None
    if memo is None:
        return _with_new_options(stage, operands, options, out, stream)
    matches, run = memo.latest
    if out is None and stream is None and matches(*operands):
        return run(operands, None)

    key: tuple[Hashable, ...] | None
    try:
        key = (
            out is None or _out_signature(out),
            stream is None or STREAM_SIGNATURES[type(stream)](stream),
        )
        for operand in operands:
            key += (SIGNATURES[type(operand)](operand),)
    except Exception:  # of a type that is new, or has no signature: the general path says which
        key = None
    entry = memo.get(key)
    if entry is None:
        return _call_anew(stage, operands, options, out, stream, memo, key)
    if out is None and stream is None:
        memo.latest = entry
    return entry[1](operands, out)


def _out_signature(out: Any) -> Hashable:
    if type(out) is tuple:
        return tuple([each is None or _out_signature(each) for each in out])
    return SIGNATURES[type(out)](out), getattr(getattr(out, "flags", None), "writeable", True)


def _with_new_options(
    stage: Stage,
    operands: tuple[object, ...],
    given: tuple[object, ...],
    out: object,
    stream: object,
) -> object:
    try:
        options = plain_all(given)
    except (TypeError, NotImplementedError):
        for name, option in zip(stage.names[len(operands) :], given, strict=False):
            plain(option, name)  # says which one it was
        raise
    try:
        written = dumps(options, MARSHAL_VERSION)
    except ValueError:
        return _call_anew(stage, operands, options, out, stream)
    memo = stage.memos.get(written)
    if memo is None:
        if not is_plain(options):
            return _call_anew(stage, operands, options, out, stream)
        cache.store(stage.memos, written, Memo())
    elif out is None and stream is None and memo.latest[0](*operands):
        return memo.latest[1](operands, None)
    return invoke(stage, operands, options, out, stream)


def _is_bridged(values: list[object]) -> bool:
    return (bridge := find_bridge(values)) is not None and bridge.hides(values)


def readable(value: object, name: str) -> object:
    """Make an array of a list or another array-like, or refuse it."""
    if type(value) is Many:
        return Many([readable(item, f"{name}[{k}]") for k, item in enumerate(value)])
    return value if type(value) in SIGNATURES else as_array(value, name, _is_bridged)


def _call_anew(
    stage: Stage,
    operands: tuple[object, ...],
    options: tuple[object, ...],
    out: object,
    stream: object,
    memo: Memo | None = None,
    key: tuple[Hashable, ...] | None = None,
) -> object:
    values: Sequence[object] = operands
    if key is None:
        given, operands = operands, tuple(map(readable, operands, stage.names))
        if memo is not None and any(
            type(new) is not type(old) for new, old in zip(operands, given, strict=True)
        ):
            return invoke(stage, operands, options, out, stream)
        values = [each for v in operands for each in (v if type(v) is Many else [v])]
    if out is not None:
        values = [*values, *(out if isinstance(out, (tuple, list)) else [out])]
    if stream is not None and type(stream) not in STREAM_SIGNATURES:
        learn_signature(stream)

    bridge = None if stage.is_direct else find_bridge(values)
    is_repeat = memo is not None and key is not None and cache.has_come_before(memo, key)
    likeness = None
    if memo is not None and key and stage.is_resizable and bridge is out is stream is None:
        likeness = type(operands[0]), key[3:]
        known, resize = memo.resized
        if (
            resize
            and not is_repeat
            and known == likeness
            and (result := resize(operands)) is not None
        ):
            return result
    call = _staged(stage, operands, options, out, stream, bridge)
    runner = bridge or Launch(call)
    result = runner.run() if isinstance(runner, Launch) else runner.run(call)
    if memo is not None and likeness and isinstance(runner, Launch) and not is_repeat:
        memo.resized = likeness, resizer(runner)
    if memo is not None and is_repeat:
        run = shortcuts.shortcut(runner) if isinstance(runner, Launch) else runner.shortcut(call)
        if run is not None:
            cache.remember(memo, key, (shortcuts.matcher(operands), run))
    return result


def _staged(
    stage: Stage,
    operands: tuple[object, ...],
    options: tuple[object, ...],
    out: object,
    given_stream: object,
    bridge: Bridge | None,
) -> Call:
    stream = None if given_stream is None else as_stream(given_stream)
    look = describe if bridge is None else bridge.describe
    arguments: list[object] = []
    arrays: list[Operand] = []
    for place, value in enumerate(operands):
        name = stage.names[place]
        if value is None and name not in stage.optional:
            raise TypeError(f"{name} is None; expected an array or a number")
        if value is None or type(value) is Literal:
            arguments.append(value)
        elif type(value) is Many:
            arguments.append(many := _many(name, value, look, stream))
            arrays += many
        else:
            arguments.append(operand := Operand(name, value, look(value, name, stream), place))
            arrays.append(operand)
    primitive, inputs = stage.function(*arguments, *options)
    if len(arrays) > 1 and primitive.portable:
        arrays = [each for each in arrays if each.name not in primitive.portable] or arrays
    return Call(primitive, inputs, leader(arrays), out, stream)


def _many(name: str, values: Many, look: Describe, stream: StreamRef | None) -> list[Operand]:
    names = [f"{name}[{k}]" for k in range(len(values))]
    return [Operand(n, v, look(v, n, stream), 0) for n, v in zip(names, values, strict=True)]


def described(values: Many, name: str, stream: object) -> list[Operand]:
    """Describe readable arrays as a call with them would."""
    bridge = find_bridge(values)
    look = describe if bridge is None else bridge.describe
    return _many(name, values, look, None if stream is None else as_stream(stream))


_bound: dict[tuple[type, bytes], Stage] = {}


def stage_of(primitive: Primitive) -> Stage:
    """Return the stage that takes a Primitive's inputs as they are; see `operands_of`."""
    fields = [each.name if type(each) is ElementType else each for each in vars(primitive).values()]
    try:
        key = type(primitive), dumps(fields, MARSHAL_VERSION)
    except ValueError:
        return new_stage(primitive)
    return _bound.get(key) or cache.store(_bound, key, new_stage(primitive))


def new_stage(primitive: Primitive, is_direct: bool = False) -> Stage:
    def as_given(first: Any, *others: Operand | None) -> Staged:
        return primitive, (*first, *others) if type(first) is list else (first, *others)

    stage = Stage.__new__(Stage)
    stage.function, stage.memos, stage.optional = as_given, {}, primitive.optional
    stage.is_direct, stage.is_resizable = is_direct, False
    stage.names = [name.lstrip("*") for name in primitive.inputs]
    return stage


def operands_of(primitive: Primitive, inputs: Sequence[object]) -> tuple[object, ...]:
    if primitive.inputs[0][0] != "*":
        return tuple(inputs)
    count = len(inputs) - len(primitive.inputs) + 1
    return Many(inputs[:count]), *inputs[count:]


def bind(primitive: Primitive, *inputs: object, out: object = None, stream: object = None) -> Any:
    """Apply a Primitive to arrays of any kind, as a public function would."""
    return invoke(stage_of(primitive), operands_of(primitive, inputs), (), out, stream)
