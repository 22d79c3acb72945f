"""Turns a call into a function that repeats it: one allocation and one native call.

A loop over the operands would cost as much as all the rest, so each form of call gets a few
straight lines of its own. For ``where(mask, x, 0.5)`` on ndarrays they come to::

    def run(operands, out):
        x, y, mask = operands
        r0 = allocate_r0()
        if status := launch(pack(head, 0, id(r0), id(mask), id(x), v2(y))):
            raise_status(status)
        return r0
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pyops._arrays.kind import AnyKind
from pyops._arrays.kinds import SIGNATURES, kind_of
from pyops._arrays.numpy_arrays import DATA_OFFSET, NUMPY_ARRAYS
from pyops._core.call import Run
from pyops._core.launch import ByValue, InPlace, Launch, host_cells, run_uploading
from pyops._core.operands import DERIVED, FIXED, WEAK_TYPES
from pyops._core.scalars import encoder
from pyops._native.plan import CACHE_SIZE, CPU, call_packer, run_call
from pyops._native.status import raise_status


@functools.lru_cache(CACHE_SIZE)
def _factory(source: str, names: tuple[str, ...]) -> Callable[..., Callable[..., Any]]:
    scope: dict[str, Any] = {}
    exec(f"def factory({', '.join(names)}):\n {source}\n return run", scope)
    factory: Callable[..., Callable[..., Any]] = scope["factory"]
    return factory


def _function(parameters: str, lines: list[str], names: dict[str, object]) -> Callable[..., Any]:
    """The lines hold nothing of the caller's: every value comes in by `names`."""
    source = "\n  ".join([f"def run({parameters}):", *lines])
    return _factory(source, tuple(names))(*names.values())


def can_repeat(launch: Launch) -> bool:
    """Whether a repeat needs no ordering of streams, and finds its arrays among the operands."""
    call, lead = launch.call, launch.call.lead
    arrays = [*zip(launch.outs, call.outs(), strict=True)]
    arrays += [(way.memory, way.operand.value) for way in launch.passed if isinstance(way, InPlace)]
    for memory, given in arrays:
        if memory is not None and (
            memory.array is not given
            or (lead.device != CPU and (memory.kind, memory.stream) != (lead.kind, lead.stream))
        ):
            return False
    has_own_stream = lead.kind.has_current_stream or not call.stream
    return (has_own_stream or call.stream[0] == lead.stream) and not any(  # type: ignore[index]
        each and each.place == DERIVED for each in call.inputs
    )


def shortcut(launch: Launch) -> Run | None:
    """The function holds none of the caller's arrays."""
    if not can_repeat(launch):
        return None
    call, lead = launch.call, launch.call.lead
    kinds = [way.memory.kind for way in launch.passed if isinstance(way, InPlace)]
    kinds += [lead.kind if out is None else out.kind for out in launch.outs]
    by_offset = all(kind is NUMPY_ARRAYS for kind in kinds)
    names: dict[str, object] = {"plan": launch.plan, "raise_status": raise_status}
    pointers: list[str] = []
    before, values, sizes, after = [], [], [], []

    def add_pointer(array: str, kind: AnyKind) -> None:
        names[name := f"p{len(pointers)}"] = id if by_offset else kind.pointer
        pointers.append(f"{name}({array})")

    results = [f"r{k}" for k in range(len(launch.layouts))]
    for k, (result, layout, out) in enumerate(
        zip(results, launch.layouts, launch.outs, strict=True)
    ):
        if layout is None:
            before.append(f"{result} = None")
            continue
        if out is None:
            names[f"allocate_{result}"] = lead.kind.allocator(layout, lead, call.stream)
            before.append(f"{result} = allocate_{result}()")
        else:
            before.append(f"{result} = out" + f"[{k}]" * (len(results) > 1))
            if out.kind.mark_written is not None:
                names[f"mark_{result}"] = out.kind.mark_written
                after.append(f"mark_{result}({result})")
        add_pointer(result, lead.kind if out is None else out.kind)

    for k, way in enumerate(launch.passed):
        operand, name = way.operand, f"v{k}"
        is_fixed, given = operand.place == FIXED, f"operands[{operand.place}]"
        if isinstance(way, InPlace):
            names[name] = operand.value if is_fixed else None
            add_pointer(name if is_fixed else given, way.memory.kind)
        elif isinstance(way, ByValue):
            names[name] = (
                way.element if is_fixed else encoder(operand.value, way.dtype, operand.name)
            )
            values.append(name if is_fixed else f"{name}({given})")
            sizes.append(len(way.element))
        else:
            convert = functools.partial(host_cells, dtype=way.dtype, name=operand.name)
            names[name] = way.cells if is_fixed else convert
            before.append(f"cells{k} = {name if is_fixed else f'{name}({given})'}")
            add_pointer(f"cells{k}", NUMPY_ARRAYS)

    offset = DATA_OFFSET if by_offset else 0
    names["head"] = launch.plan.head(lead.device, len(pointers), any(sizes), offset)
    names["pack"] = call_packer(len(pointers), *sizes)
    names["sizes"] = uploads = launch.upload_sizes
    names["launch"] = run_call if uploads is None else run_uploading
    names["chosen"] = call.stream  # its owner keeps the handle valid
    names["stream"] = lead.kind.stream_getter(lead)
    stream = "0" if lead.device == CPU else "chosen[0]" if call.stream else "stream()"
    record = f"pack({', '.join(['head', stream, *pointers, *values])})"
    arguments = record if uploads is None else f"{record}, sizes"
    lines = [
        "plan",  # the head points at it
        *before,
        f"if status := launch({arguments}): raise_status(status)",
        *after,
        f"return {', '.join(results)}",
    ]
    return _function("operands, out", lines, names)


def matcher(operands: Sequence[object]) -> Callable[..., bool]:
    """Return a test that some operands have the signatures of these. It is quicker than a key."""
    names: dict[str, object] = {}
    tests = []
    groups: dict[AnyKind, list[int]] = {}
    for k, operand in enumerate(operands):
        names[f"type{k}"] = type(operand)
        tests.append(f"type(a{k}) is type{k}")
        kind = kind_of(operand)
        if isinstance(operand, np.ndarray):
            for field, test in ("dtype", "is"), ("shape", "=="), ("strides", "=="):
                names[f"{field}{k}"] = getattr(operand, field)
                tests.append(f"a{k}.{field} {test} {field}{k}")
        elif kind is not None and kind.matcher is not None:
            groups.setdefault(kind, []).append(k)
        elif operand is not None and type(operand) not in WEAK_TYPES:
            names[f"signature_of{k}"] = signature_of = SIGNATURES[type(operand)]
            names[f"signature{k}"] = signature_of(operand)
            tests.append(f"signature_of{k}(a{k}) == signature{k}")
    for kind, places in groups.items():
        assert kind.matcher is not None
        has_numbers = any(type(operand) in WEAK_TYPES for operand in operands)
        own_tests, own_names = kind.matcher({f"a{k}": operands[k] for k in places}, has_numbers)
        tests += own_tests
        names |= own_names
    parameters = ", ".join(f"a{k}" for k in range(len(operands)))
    return _function(parameters, [f"return {' and '.join(tests)}"], names)
