"""The path of every call, from a public function to the native library.

`invoke` looks the call up by its options and its operands' signatures. If it is not there, it is
prepared, which gives the function that runs it. That function is cached, so the first call runs
what every later one does. For ``where(mask, x, 0.5)`` on ndarrays it is::

    def run(operands, out):
        r0 = allocate0()
        call = pack(head, 0, id(r0), id(operands[2]), id(operands[0]), v2(operands[1]))
        if status := launch(call):
            raise_status(status)
        return r0

Its lines are generated, because a loop over the operands would cost as much as all the rest.
"""

import functools
import struct
from collections.abc import Callable, Hashable, Sequence
from typing import Any, cast

from pyops._arrays.kind import AnyKind, Memory
from pyops._arrays.kinds import SIGNATURES
from pyops._arrays.numpy_arrays import DATA_OFFSET, NUMPY_ARRAYS
from pyops._core import cache, threads
from pyops._core.cache import Memo
from pyops._core.call import Call, Prepared, Run, find_bridge, readable
from pyops._core.generated import generated, matcher
from pyops._core.operands import FIXED, Many, Rows
from pyops._core.options import MARSHAL_VERSION, dumps, is_plain, plain, plain_all
from pyops._core.ordering import StreamOrder
from pyops._core.parser import Parser, parser_of
from pyops._core.passing import ByValue, FromHost, InPlace, Passing, host_cells
from pyops._core.primitive import Primitive
from pyops._core.scalars import encoder
from pyops._native.layout import Layout
from pyops._native.library import function
from pyops._native.plan import CPU, Plan, call_head, call_packer
from pyops._native.status import raise_status
from pyops._native.streams import STREAM_SIGNATURES, learn_signature

Key = tuple[Any, ...]


def bind(primitive: Primitive, *inputs: object, out: object = None, stream: object = None) -> Any:
    """Apply a Primitive to arrays of any kind, as a public function would."""
    return invoke(parser_of(primitive), primitive.grouped(inputs, Many), (), out, stream)


def invoke(
    parser: Parser,
    operands: tuple[object, ...],
    options: tuple[object, ...],
    out: object,
    stream: object,
) -> Any:
    """Look the call up, or else prepare it; then run it."""
    try:
        memo = parser.memos.get(dumps(options, MARSHAL_VERSION))
    except ValueError:
        memo = None
    if memo is None:
        memo, options = _memo_of(parser, len(operands), options)
    matches, run = memo.latest
    if out is None and stream is None and matches(*operands):
        return run(operands, None)

    key = _key(operands, out, stream)
    if key is None:  # lists become arrays, and new types get their signatures
        operands = tuple(map(readable, operands, parser.names))
        if stream is not None and type(stream) not in STREAM_SIGNATURES:
            learn_signature(stream)
        key = _key(operands, out, stream)
    entry = memo.get(key)
    if entry is None:
        run = _prepare(parser, operands, options, out, stream, memo, key)
    elif out is None and stream is None:
        if entry[0] is None:
            entry[0] = matcher(operands)
        memo.latest = _, run = entry
    else:
        run = entry[1]
    return run(operands, out)


def _memo_of(
    parser: Parser, skipped: int, given: tuple[object, ...]
) -> tuple[Memo, tuple[object, ...]]:
    """Make the options plain Python. If they cannot be, the call gets a memo of its own."""
    try:
        options = plain_all(given)
    except (TypeError, NotImplementedError):
        for name, option in zip(parser.names[skipped:], given, strict=False):
            plain(option, name)  # says which one it was
        raise
    try:
        written = dumps(options, MARSHAL_VERSION)
    except ValueError:
        return Memo(), options
    memo = parser.memos.get(written)
    if memo is None:
        memo = cache.store(parser.memos, written, Memo()) if is_plain(options) else Memo()
    return memo, options


def _key(operands: Sequence[object], out: object, stream: object) -> Key | None:
    try:
        key: Key = (
            out is None or _out_signature(out),
            stream is None or STREAM_SIGNATURES[type(stream)](stream),
        )
        for operand in operands:
            key += (SIGNATURES[type(operand)](operand),)
    except Exception:  # something has no signature; preparing says so, if that is an error
        return None
    return key


def _out_signature(out: object) -> Hashable:
    if type(out) is tuple:
        return tuple([each is None or _out_signature(each) for each in out])
    return SIGNATURES[type(out)](out), getattr(getattr(out, "flags", None), "writeable", True)


def _prepare(
    parser: Parser,
    operands: tuple[object, ...],
    options: tuple[object, ...],
    out: object,
    stream: object,
    memo: Memo,
    key: Key | None,
) -> Run:
    """Ragged data never repeats a shape, so all that follows from a call's form is kept apart.

    The form is the key with ranks in the place of shapes and strides.
    """
    threads.check_for_worker()
    form = key and tuple([(len(s[0]), s[2:]) if type(s) is tuple else s for s in key[2:]])
    resized = memo.forms.get((key[1], form)) if key and out is None else None
    if resized is not None:
        run = resized(operands)
    else:
        values = [each for v in operands for each in (v if type(v) is Many else [v])]
        values += out if isinstance(out, (tuple, list)) else [out]
        bridge = None if parser.is_direct else find_bridge(values)
        call = parser.call(operands, options, out, stream, bridge)
        run, is_repeatable, resized = launcher(call) if bridge is None else bridge.prepare(call)
        if key is None or not is_repeatable:
            return run
        if resized is not None and out is None:
            cache.store(memo.forms, (key[1], form), resized)
    cache.remember(memo, key, run)
    return run


def launcher(
    call: Call, wrap: Callable[[Primitive, Sequence[Any], Run], Run] | None = None
) -> Prepared:
    """Prepare a call on arrays that have memory. `wrap` gets its Primitive, Specs and function."""
    passing = Passing(call)
    order = None if passing.is_ordered else StreamOrder(call.lead, call.stream, *passing.arrays())
    make, readers = _source(call, passing, order)
    lead, stream = call.lead.kind, call.stream or call.lead.kind.own_stream(call.lead)
    device, result_count, offset = call.lead.device, len(call.results), passing.pointer_offset
    define, resized_inputs = call.define, passing.resizer()
    counts = passing.pointer_count, passing.has_values
    has_rows, upload_sizes = passing.has_rows, passing.upload_sizer()

    def planned(
        primitive: Primitive,
        specs: Sequence[Any],
        outs: Sequence[Layout | None],
        fields: Sequence[Any],
    ) -> Run:
        record = primitive.record_of(outs, fields)
        plan = _list_planning(outs, record) if has_rows else Plan(record)
        run: Run = make(
            plan,
            call_head(None if has_rows else cast(Plan, plan), device, *counts, offset),
            upload_sizes and upload_sizes(fields),
            *[lead.allocator(outs[k], device, stream) for k in allocated],  # type: ignore[arg-type]
            *[kind.pointer_reader(cast(Layout, [*outs, *fields][k])) for k, kind in readers],
        )
        return run if wrap is None else wrap(primitive, specs, run)

    def resized(operands: Sequence[object]) -> Run:
        specs, fields = resized_inputs(operands)
        primitive = define(specs)
        outs = [spec and Layout.dense(*spec) for spec in primitive.results_of(specs)]
        return planned(primitive, specs, outs, fields)

    allocated = [k for k in range(result_count) if passing.layouts[k] and not passing.outs[k]]
    run = planned(call.primitive, call.specs, passing.layouts, passing.fields)
    if order is not None:
        run = order.around(run)
    return Prepared(run, passing.is_repeatable, resized if passing.is_resizable else None)


def _list_planning(outs: Sequence[Layout | None], record: bytes) -> bytes:
    return struct.pack("2q", len(outs) - outs.count(None), len(record)) + record


def _source(
    call: Call, passing: Passing, order: StreamOrder | None
) -> tuple[Callable[..., Run], list[tuple[int, AnyKind]]]:
    """Write the lines that allocate, pack and launch.

    Return a function that makes `run` from all that depends on extents: the plan, the call's head,
    the sizes of uploads, the allocators, and a pointer reader for each of the listed arrays. Those
    are counted with the results first.
    """
    lead, by_offset = call.lead, passing.pointer_offset == DATA_OFFSET
    names: dict[str, object] = {"raise_status": raise_status}
    allocators: list[str] = []
    readers: dict[str, tuple[int, AnyKind]] = {}
    before, pointers, values, sizes, after = ["plan"], [], [], [], []  # the head points at the plan

    def add_pointer(k: int, array: str, kind: AnyKind, checks: bool) -> None:
        if checks and not by_offset:
            readers[f"p{k}"] = k, kind
        else:
            names[f"p{k}"] = id if by_offset else kind.pointer
        pointers.append(f"p{k}({array})")

    def add_known(k: int, *memories: Memory) -> None:
        names[f"kept{k}"] = memories
        before.append(f"kept{k}")
        names[f"p{k}"] = [each.pointer for each in memories]
        pointers.append(f"*p{k}")

    results = [f"r{k}" for k in range(len(passing.layouts))]
    for k, (layout, out) in enumerate(zip(passing.layouts, passing.outs, strict=True)):
        if layout is None:
            before.append(f"r{k} = None")
        elif out is None:
            allocators.append(f"allocate{k}")
            before.append(f"r{k} = allocate{k}()")
            add_pointer(k, f"r{k}", lead.kind, False)
        else:
            before.append(f"r{k} = out" + f"[{k}]" * (len(results) > 1))
            add_pointer(k, f"r{k}", out.kind, True) if passing.is_repeatable else add_known(k, out)
            if out.kind.mark_written is not None:
                names[f"mark{k}"] = out.kind.mark_written
                after.append(f"mark{k}(r{k})")

    for k, way in passing.ways(len(results)):
        if isinstance(way, list):  # arrays that are not found among the operands again
            add_known(k, *way)
            continue
        operand = way.operand
        is_fixed, given = operand.place == FIXED, f"operands[{operand.place}]"
        if isinstance(way, ByValue):
            names[f"v{k}"] = (
                way.element if is_fixed else encoder(operand.value, way.dtype, operand.name)
            )
            values.append(f"v{k}" if is_fixed else f"v{k}({given})")
            sizes.append(len(way.element))
        elif isinstance(way, FromHost):
            convert = functools.partial(host_cells, dtype=way.dtype, name=operand.name)
            names[f"v{k}"] = way.cells if is_fixed else convert
            before.append(f"cells{k} = v{k}" + f"({given})" * (not is_fixed))
            add_pointer(k, f"cells{k}", NUMPY_ARRAYS, False)
        elif isinstance(way, InPlace) and type(operand.value) is not Rows:
            names[f"v{k}"] = operand.value if is_fixed else None
            add_pointer(k, f"v{k}" if is_fixed else given, way.memory.kind, not is_fixed)

    names["pack"] = call_packer(passing.pointer_count, *sizes)
    if lead.device == CPU:
        names["threads"] = lead.kind.openmp_threads
        runner = "threads()" if names["threads"] else "0"
    else:
        names["chosen"] = call.stream  # its owner keeps the handle valid
        names["stream"] = lead.kind.stream_getter(lead) if order is None else order.handle.__int__
        runner = "chosen[0]" if call.stream else "stream()"
    arguments = [f"pack({', '.join(['head', runner, *pointers, *values])})"]
    if passing.has_rows:
        names["launch"] = function("pyops_private_call_with_list")
        arguments += "sizes", "plan", "operands[0].table"
    elif passing.uploads:
        names["launch"] = function("pyops_private_call_uploading")
        arguments.append("sizes")
    else:
        names["launch"] = function("pyops_private_call")
    lines = [
        *before,
        f"if status := launch({', '.join(arguments)}): raise_status(status)",
        *after,
        f"return {', '.join(results)}",
    ]
    sized = "plan", "head", "sizes", *allocators, *readers
    return generated("operands, out", lines, names, sized), [*readers.values()]
