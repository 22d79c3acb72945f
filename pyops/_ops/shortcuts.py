"""Remembers calls, so that a repeat costs one look-up, one allocation and one native call.

A call's key is its operator, its arrays' signatures and its other arguments. Those are compared as
``marshal`` writes them, which takes lists and, unlike ``==``, tells 1 from 1.0 and True, and 0.0
from -0.0.
"""

import contextlib
from collections.abc import Callable, Hashable
from marshal import dumps
from typing import Any, NamedTuple

from pyops._arrays.kinds import SIGNATURES
from pyops._native.plan import CACHE_SIZE, run_record
from pyops._native.status import raise_status
from pyops._ops.call import Call, Job
from pyops._ops.routes import find_route

#: ``prepare(call, *arrays, *options)`` checks the arguments and declares the call's arrays.
Prepare = Callable[..., Job]

# Later versions write the same value differently according to its reference count.
_MARSHAL_VERSION = 2

_PLAIN_TYPES = frozenset([type(None), type(...), bool, int, float, complex, str])


class _Entry(NamedTuple):
    shortcut: Callable[..., Any]
    matches: Callable[..., bool] | None  # see Kind.matcher
    options: bytes


_shortcuts: dict[Hashable, _Entry] = {}

# The entry that each operator used last. Where it has a matcher, that is tried before any key.
_latest: dict[Prepare, _Entry] = {}
_NO_ENTRY = _Entry(bool, None, b"")


def invoke_with(
    prepare: Prepare, arrays: tuple[Any, ...], options: tuple[Any, ...], out: Any, stream: Any
) -> Any:
    """Run an operator whose `arrays` may also be scalars."""
    key: tuple[Any, ...] | None = None
    if stream is None:
        try:
            written = dumps(options, _MARSHAL_VERSION) if options else b""
            shortcut, matches, latest = _latest.get(prepare, _NO_ENTRY)
            if not (matches and out is None and written == latest and matches(*arrays)):
                key = prepare, written, out is None or _out_signature(out)
                for array in arrays:
                    key += (SIGNATURES[type(array)](array),)
                shortcut, _, _ = _latest[prepare] = _shortcuts[key]
        except Exception:  # not seen yet, or not valid: the general path says which
            key = key if key and len(key) == 3 + len(arrays) else None
        else:
            return shortcut(arrays, out)
    return _call_and_remember(key, _shortcut_for_any, prepare, arrays, options, out, stream)


def invoke(prepare: Prepare, x: Any, options: tuple[Any, ...], out: Any, stream: Any) -> Any:
    """`invoke_with` for one array and one result, without the cost of its loops."""
    key = None
    if stream is None:
        try:
            written = dumps(options, _MARSHAL_VERSION)
            shortcut, matches, latest = _latest.get(prepare, _NO_ENTRY)
            if not (matches and out is None and written == latest and matches(x)):
                key = prepare, written, out is None or _out_signature(out), SIGNATURES[type(x)](x)
                shortcut, _, _ = _latest[prepare] = _shortcuts[key]
        except Exception:
            pass
        else:
            return shortcut(x, out)
    return _call_and_remember(key, _shortcut_for_one, prepare, (x,), options, out, stream)


def _call_and_remember(
    key: tuple[Any, ...] | None,
    make_shortcut: Callable[[Call, Job, list[int]], Callable[..., Any]],
    prepare: Prepare,
    arrays: tuple[Any, ...],
    options: tuple[Any, ...],
    out: Any,
    stream: Any,
) -> Any:
    if route := find_route(prepare, arrays):
        result = route.run((*arrays, *options), out, stream)
        repeat = key and route.repeater and _is_plain(options) and route.repeater(result, arrays)
        if key and repeat:
            _remember(
                key, _Entry(lambda x, _: repeat(x if type(x) is tuple else (x,)), None, key[1])
            )
        return result
    call = Call(out, stream)
    job = prepare(call, *arrays, *options)
    positions = None if key is None else _input_positions(call, arrays)
    if key is None or positions is None or not _is_plain(options):
        return call.run(job)
    shortcut = make_shortcut(call, job, positions)
    result = shortcut(arrays[0] if make_shortcut is _shortcut_for_one else arrays, out)
    only_arrays = out is None and len(positions) == len(arrays)
    matches = call.lead.kind.matcher(arrays) if only_arrays else None
    _remember(key, _Entry(shortcut, matches, key[1]))
    return result


def _out_signature(out: Any) -> Hashable:
    flags = getattr(out, "flags", None)
    return SIGNATURES[type(out)](out), getattr(flags, "writeable", True)


def _is_plain(value: Any) -> bool:
    """Whether marshal keeps a value's type. It writes NumPy scalars and arrays as bytes."""
    if type(value) in (tuple, list):
        return _PLAIN_TYPES.issuperset(map(type, value)) or all(map(_is_plain, value))
    if type(value) is dict:
        return _is_plain(list(value.items()))
    return type(value) in _PLAIN_TYPES


def _input_positions(call: Call, arrays: tuple[Any, ...]) -> list[int] | None:
    """Return where the plan's inputs are among the arguments, or None if no shortcut can serve."""
    lead = call.lead
    position = {id(array): k for k, array in enumerate(arrays)}
    ids = [id(operand.array) for operand in call.inputs]
    if (
        call.repeatable
        and call.results
        and len(set(ids)) == len(ids)  # the next call may have two arrays where this had one twice
        and set(ids) <= position.keys()
        and all((o.kind, o.stream) == (lead.kind, lead.stream) for o in call.inputs + call.outs)
    ):
        return [position[each] for each in ids]
    return None


class _Bound(NamedTuple):
    """What a shortcut needs. It holds no array of the call that it came from."""

    allocators: list[Callable[[], Any]]
    pack: Callable[..., bytes]
    pointer: Callable[[Any], int]
    stream: Callable[[], int]
    mark_written: Callable[[Any], Any] | None
    job: Job  # with all the values; it keeps the plan alive

    @classmethod
    def of(cls, call: Call, job: Job) -> "_Bound":
        lead, kind = call.lead, call.lead.kind
        job = Job(job.plan, call.values + job.values, job.arrange)
        count = len(call.results) + len(call.inputs)
        return cls(
            [kind.allocator(result.layout, lead, None) for result in call.results],
            job.plan.packer(lead.device, count, job.values, kind.pointer_offset),
            kind.pointer,
            kind.stream_getter(lead),
            kind.mark_written,
            job,
        )


def _shortcut_for_one(call: Call, job: Job, positions: list[int]) -> Callable[..., Any]:
    (allocate,), pack, pointer, stream, mark_written, job = _Bound.of(call, job)

    def shortcut(x: Any, out: Any) -> Any:
        result = allocate() if out is None else out
        if status := run_record(pack(stream(), pointer(result), pointer(x), job.values)):
            raise_status(status)
        if out is not None and mark_written is not None:
            mark_written(out)
        return result

    return shortcut


def _shortcut_for_any(call: Call, job: Job, positions: list[int]) -> Callable[..., Any]:
    allocators, pack, pointer, stream, mark_written, job = _Bound.of(call, job)
    allocate, values = allocators[0], job.values

    def shortcut(arrays: tuple[Any, ...], out: Any) -> Any:
        results = [allocate() if out is None else out]
        if len(allocators) > 1:
            results.append(allocators[1]())
        pointers = [*map(pointer, results)] + [pointer(arrays[k]) for k in positions]
        if status := run_record(pack(stream(), *pointers, values)):
            raise_status(status)
        if out is not None and mark_written is not None:
            mark_written(out)
        return job.arrange(results)

    if len(allocators) > 1 or len(positions) not in (2, 3):
        return shortcut
    a, b, c = positions[0], positions[1], positions[-1]
    has_three = len(positions) == 3

    def unrolled(arrays: tuple[Any, ...], out: Any) -> Any:
        if out is not None:
            return shortcut(arrays, out)
        result = allocate()
        first, second = pointer(arrays[a]), pointer(arrays[b])
        if has_three:
            record = pack(stream(), pointer(result), first, second, pointer(arrays[c]), values)
        else:
            record = pack(stream(), pointer(result), first, second, values)
        if status := run_record(record):
            raise_status(status)
        return job.arrange([result])

    return unrolled


def _remember(key: Hashable, entry: _Entry) -> None:
    _shortcuts[key] = entry
    while len(_shortcuts) > CACHE_SIZE:
        # Another thread may be changing the dict. A lock would not survive fork.
        with contextlib.suppress(KeyError, RuntimeError):
            del _shortcuts[next(iter(_shortcuts))]
