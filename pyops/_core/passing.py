"""How each array and scalar of a call reaches the native library."""

import struct
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from pyops._arrays.array_likes import refusal
from pyops._arrays.kind import HostArray, Memory
from pyops._arrays.kinds import kind_of
from pyops._arrays.numpy_arrays import DATA_OFFSET, NUMPY_ARRAYS
from pyops._core.call import Call
from pyops._core.operands import FIXED, ITEM, Operand, Rows
from pyops._core.scalars import converted, encode_scalar
from pyops._core.spec import Spec, differ
from pyops._native.dtypes import ElementType
from pyops._native.layout import Layout
from pyops._native.plan import CPU
from pyops._native.records import Table, Value


class InPlace(NamedTuple):
    """An input that is read where it lies."""

    operand: Operand
    memory: Memory


class ByValue(NamedTuple):
    """A scalar that travels with the call."""

    operand: Operand
    dtype: ElementType
    element: bytes


class FromHost(NamedTuple):
    """An input that is converted on the host, or has to go to the device."""

    operand: Operand
    dtype: ElementType
    cells: HostArray


Passed: TypeAlias = InPlace | ByValue | FromHost


def host_cells(value: object, dtype: ElementType, name: str) -> HostArray:
    """Return a scalar or a host array as dense cells of `dtype`."""
    kind = kind_of(value)
    if kind is not None:
        return converted(kind.on_host(value), dtype, name)
    if dtype.name == "object":
        raise TypeError(f"{name} is a {type(value).__name__}; expected an array or a number")
    return np.frombuffer(encode_scalar(value, dtype, name), np.uint8)


def needs_converting(operand: Operand, read: ElementType | None, is_portable: bool) -> bool:
    """Whether the host has to convert an array, where the plan would do so badly or not at all."""
    own, memory = operand.dtype, operand.memory
    if read is None or own == read or memory is None:
        return False
    if not (own.kind and read.kind):
        if memory.device != CPU or not (is_portable or memory.kind is NUMPY_ARRAYS):
            raise TypeError(f"{operand.name} has dtype {own}; convert it to {read}")
        return True
    if memory.kind is NUMPY_ARRAYS and read.kind != "bool" and own.numpy is not None:
        # Only another library's promotion narrows, and then no value may be changed silently.
        return is_portable or read.numpy is None or not np.can_cast(own.numpy, read.numpy)
    return is_portable


def _passed(call: Call, name: str, operand: Operand, read: ElementType | None) -> Passed:
    memory, primitive = operand.memory, call.primitive
    if read is not None:
        is_narrow = primitive.takes_wide_values or read.size in (1, 2, 4, 8, 16)
        if is_narrow and operand.is_scalar:
            return ByValue(operand, read, encode_scalar(operand.value, read, operand.name))
        if not needs_converting(operand, read, name in primitive.portable) and memory is not None:
            read = None
    if read is None and memory is not None and memory.device == call.lead.device:
        return InPlace(operand, memory)
    dtype = read or operand.dtype
    return FromHost(operand, dtype, host_cells(operand.value, dtype, operand.name))


def describe_out(call: Call, given: object, spec: Spec | None, name: str) -> Memory:
    kind = kind_of(given)
    if spec is None:
        raise ValueError(f"{name} was given, but needs leaves that result out")
    if kind is None:
        raise TypeError(
            f"{name} {refusal(given) or f'must be an array, not {type(given).__name__}'}"
        )
    return checked_out(call, kind.describe_out(given, name, call.stream), spec)


def checked_out(call: Call, out: Memory, spec: Spec) -> Memory:
    name = out.name
    shape, _, dtype = out.layout
    if differ(shape, spec.shape):
        raise ValueError(f"{name} has shape {shape}, but the result has shape {spec.shape}")
    if dtype != spec.dtype:
        raise TypeError(f"{name} has dtype {dtype}, but the result has dtype {spec.dtype}")
    call.require_device(out)
    if not out.writable:
        raise ValueError(f"{name} is read-only")
    return out


class Passing:
    """The ways of all of a call's results and inputs."""

    def __init__(self, call: Call) -> None:
        self.call = call
        #: For each of the results: the caller's array, and the layout.
        self.outs: list[Memory | None] = []
        self.layouts: list[Layout | None] = []
        for k, (given, spec) in enumerate(zip(call.outs(), call.results, strict=True)):
            out = None if given is None else describe_out(call, given, spec, call.out_name(k))
            self.outs.append(out)
            self.layouts.append(out.layout if out else spec and Layout.dense(*spec))

        inputs = zip(call.names, call.inputs, call.reads, strict=True)
        self.passed = [
            None if x is None else _passed(call, name, x, read) for name, x, read in inputs
        ]
        #: What `Primitive.record` is given for each input.
        self.fields = [way and _field(way) for way in self.passed]
        if call.primitive.in_place:
            self.passed[0] = None

        ways, lead = [way for way in self.passed if way is not None], call.lead
        arrays = [(w.memory, w.operand.value) for w in ways if isinstance(w, InPlace)]
        arrays += [pair for pair in zip(self.outs, call.outs(), strict=True) if pair[0]]  # type: ignore[misc]
        self.has_rows = any(type(way.operand.value) is Rows for way in ways)
        self.has_values = any(isinstance(way, ByValue) and way.element for way in ways)
        self.uploads = lead.device != CPU and FromHost in map(type, ways)
        self.pointer_count = len(self.layouts) - self.layouts.count(None) - self.has_rows
        self.pointer_count += sum(not isinstance(way, ByValue) for way in ways)

        #: Whether all its arrays are in the order of its stream already.
        self.is_ordered = lead.device == CPU or (
            all((each.kind, each.stream) == (lead.kind, lead.stream) for each, _ in arrays)
            and not lead.kind.needs_keeping
            and (lead.kind.has_current_stream or not call.stream or call.stream[0] == lead.stream)
        )
        #: Whether each array can be found among the operands of another call.
        self.is_repeatable = (
            self.is_ordered
            and all(each.array is given or type(given) is Rows for each, given in arrays)
            and all(each.kind.signature for each, _ in arrays)
            and all(way.operand.place != ITEM for way in ways)
        )
        # An empty list has been replaced by a fixed array of its shape.
        self.is_resizable = self.is_repeatable and not any(
            way.operand.place == FIXED and 0 in way.operand.shape for way in ways
        )
        are_ndarrays = all(each.kind is NUMPY_ARRAYS for each, _ in [*arrays, (lead, None)])
        self.pointer_offset = DATA_OFFSET if self.is_repeatable and are_ndarrays else 0

    def arrays(self) -> tuple[list[Memory], list[Memory]]:
        """The inputs that are read in place, and the caller's results."""
        inputs = [way.memory for way in self.passed if isinstance(way, InPlace)]
        return inputs, [out for out in self.outs if out is not None]

    def ways(self, first: int) -> Iterator[tuple[int, Passed | list[Memory]]]:
        """Number the inputs from `first`. A call that cannot be repeated has its arrays last."""
        known = []
        for k, way in enumerate(self.passed, first):
            if way is None or (self.has_rows and k == first):
                continue
            if self.is_repeatable or isinstance(way, ByValue):
                yield k, way
            elif isinstance(way, InPlace):
                known.append(way.memory)
            else:
                known.append(NUMPY_ARRAYS.describe(way.cells, "", None))
        if known:
            yield first + len(self.passed), known

    def upload_sizer(self) -> Callable[[Sequence[Any]], bytes] | None:
        """From the fields, that gives the bytes of each pointer that go to the device first."""
        if not self.uploads:
            return None
        zeros = [0] * (len(self.layouts) - self.layouts.count(None))
        places = [
            (k, isinstance(way, FromHost))
            for k, way in enumerate(self.passed)
            if isinstance(way, (InPlace, FromHost)) and type(way.operand.value) is not Rows
        ]
        pack = struct.Struct(f"{self.pointer_count}q").pack
        return lambda fields: pack(*zeros, *[fields[k].nbytes if up else 0 for k, up in places])

    def resizer(self) -> Callable[[Sequence[Any]], tuple[list[Any], list[Any]]]:
        """From other operands of the same form, that gives the inputs' Specs and fields."""
        has_rows, known_fields = self.has_rows, self.fields
        known_specs = [None] * has_rows + [*self.call.specs[has_rows:]]
        arrays = [
            (
                k,
                each.place,
                each.memory.kind.layout_of,
                way.dtype if type(way) is FromHost else None,
            )
            for k, (each, way) in enumerate(zip(self.call.inputs, self.passed, strict=True))
            if each and each.memory and each.shape and each.place >= 0 and not each.is_item
        ]

        def resized(operands: Sequence[Any]) -> tuple[list[Any], list[Any]]:
            specs, fields = known_specs.copy(), known_fields.copy()
            if has_rows:
                specs[0] = operands[0].brief()
            for k, place, layout_of, dtype in arrays:
                layout = layout_of(operands[place])
                specs[k] = Spec(layout[0], layout[2], layout.order())
                fields[k] = layout if dtype is None else Layout.dense(layout.shape, dtype)
            return specs, fields

        return resized


def _field(way: Passed) -> Layout | Value | Table:
    if isinstance(way, ByValue):
        return Value(way.dtype)
    if isinstance(way, FromHost):
        return Layout.dense(way.operand.shape, way.dtype)
    rows = way.operand.value
    return Table(struct.pack("q", rows.own.code)) if type(rows) is Rows else way.memory.layout
