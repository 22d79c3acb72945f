"""Remembers calls, so that a repeat costs one look-up, one allocation and one native call.

A call's key is its operator, its arrays' signatures and its other arguments. Those are compared as
``marshal`` writes them, which takes lists and, unlike ``==``, tells 1 from 1.0 and True, and 0.0
from -0.0.
"""

import contextlib
from collections.abc import Callable, Hashable
from marshal import dumps
from typing import Any

from pyops._arrays.kinds import SIGNATURES
from pyops._native.plan import CACHE_SIZE, run_record
from pyops._native.status import raise_status
from pyops._ops.call import Call, Job

#: ``prepare(call, *arrays, *options)`` checks the arguments and declares the call's arrays.
Prepare = Callable[..., Job]

# Later versions write the same value differently according to its reference count.
_MARSHAL_VERSION = 2

_shortcuts: dict[Hashable, Callable[..., Any]] = {}


def invoke(prepare: Prepare, x: Any, options: tuple[Any, ...], out: Any, stream: Any) -> Any:
    """Run an operator that takes one array."""
    if stream is None:
        try:
            shortcut = _shortcuts[
                prepare,
                SIGNATURES[type(x)](x),
                dumps(options, _MARSHAL_VERSION),
                out is None or _out_signature(out),
            ]
        except Exception:  # not seen yet, or not valid: the general path says which
            pass
        else:
            return shortcut(x, out)
    call = Call(out, stream)
    job = prepare(call, x, *options)
    result = call.run(job)
    if _is_repeatable(call, (x,), options):
        key = (
            prepare,
            SIGNATURES[type(x)](x),
            dumps(options, _MARSHAL_VERSION),
            out is None or _out_signature(out),
        )
        _remember(key, _make_shortcut(call, job))
    return result


def _out_signature(out: Any) -> Hashable:
    flags = getattr(out, "flags", None)
    return SIGNATURES[type(out)](out), getattr(flags, "writeable", True)


def _is_plain(value: Any) -> bool:
    """Whether marshal keeps a value's type. It writes NumPy scalars and arrays as bytes."""
    if type(value) in (tuple, list):
        return all(map(_is_plain, value))
    if type(value) is dict:
        return _is_plain(list(value.items()))
    return value is None or type(value) in (bool, int, float, complex, str)


def _is_repeatable(call: Call, arrays: tuple[Any, ...], options: tuple[Any, ...]) -> bool:
    lead = call.lead
    return (
        call.stream is None
        and all(operand.array is array for operand, array in zip(call.inputs, arrays, strict=True))
        and all(
            type(operand.array) in SIGNATURES
            and (operand.kind, operand.stream) == (lead.kind, lead.stream)
            for operand in call.operands
        )
        and _is_plain(options)
    )


def _make_shortcut(call: Call, job: Job) -> Callable[..., Any]:
    lead, kind = call.lead, call.lead.kind
    allocate = kind.allocator(call.result_layout, lead, None)
    pack = job.plan.packer(lead.device, 1 + len(call.inputs), job.values, kind.pointer_offset)
    pointer, stream, mark_written = kind.pointer, kind.stream_getter(lead), kind.mark_written

    def shortcut(x: Any, out: Any) -> Any:
        result = allocate() if out is None else out
        # Naming `job` here keeps its plan alive.
        if status := run_record(pack(stream(), pointer(result), pointer(x), job.values)):
            raise_status(status)
        if out is not None and mark_written is not None:
            mark_written(out)
        return result

    return shortcut


def _remember(key: Hashable, shortcut: Callable[..., Any]) -> None:
    _shortcuts[key] = shortcut
    while len(_shortcuts) > CACHE_SIZE:
        # Another thread may be changing the dict. A lock would not survive fork.
        with contextlib.suppress(KeyError, RuntimeError):
            del _shortcuts[next(iter(_shortcuts))]
