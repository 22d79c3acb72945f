"""Runs a call on arrays that have memory: plans it, allocates, orders the streams and launches."""

import struct
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from pyops._arrays.array_likes import refusal
from pyops._arrays.kind import HostArray, Memory
from pyops._arrays.kinds import kind_of
from pyops._arrays.numpy_arrays import NUMPY_ARRAYS, address
from pyops._core.call import Call
from pyops._core.operands import Operand
from pyops._core.ordering import StreamOrder
from pyops._core.scalars import converted, encode_scalar
from pyops._core.spec import Spec
from pyops._native.dtypes import ElementType
from pyops._native.layout import Layout
from pyops._native.library import function
from pyops._native.plan import CPU, call_packer, plan_of, run_call
from pyops._native.records import Value
from pyops._native.status import raise_status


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
    if shape != spec.shape:
        raise ValueError(f"{name} has shape {shape}, but the result has shape {spec.shape}")
    if dtype != spec.dtype:
        raise TypeError(f"{name} has dtype {dtype}, but the result has dtype {spec.dtype}")
    call.require_device(out)
    if not out.writable:
        raise ValueError(f"{name} is read-only")
    return out


class Launch:
    __slots__ = ("call", "layouts", "outs", "passed", "plan")

    def __init__(self, call: Call) -> None:
        self.call = call
        primitive = call.primitive

        #: For each of the results: the caller's array, and the layout.
        self.outs: list[Memory | None] = []
        self.layouts: list[Layout | None] = []
        for k, given in enumerate(call.outs()):
            spec = call.results[k]
            if given is None:
                self.outs.append(None)
                self.layouts.append(spec and Layout.dense(*spec))
                continue
            out = describe_out(call, given, spec, call.out_name(k))
            self.outs.append(out)
            self.layouts.append(out.layout)

        self.passed: list[Passed] = []
        fields: list[Layout | Value | None] = []
        for name, operand, read in zip(call.names, call.inputs, call.reads, strict=True):
            if operand is None:
                fields.append(None)
                continue
            way = _passed(call, name, operand, read)
            self.passed.append(way)
            if isinstance(way, InPlace):
                fields.append(way.memory.layout)
            elif isinstance(way, ByValue):
                fields.append(Value(way.dtype))
            else:
                fields.append(Layout.dense(operand.shape, way.dtype))
        if primitive.in_place:
            del self.passed[0]
        self.plan = plan_of(primitive.record(call.arranged(self.layouts), *fields))

    @property
    def upload_sizes(self) -> bytes | None:
        """For each array of the packed call, the bytes that have to go to the device first."""
        if self.call.lead.device == CPU or FromHost not in map(type, self.passed):
            return None
        sizes = [0 for layout in self.layouts if layout is not None]
        for way in self.passed:
            if not isinstance(way, ByValue):
                sizes.append(way.cells.nbytes if isinstance(way, FromHost) else 0)
        return struct.pack(f"{len(sizes)}q", *sizes)

    def run(self) -> object:
        call = self.call
        lead, stream = call.lead, call.stream
        results: list[object] = []
        pointers, values = [], b""
        for layout, out in zip(self.layouts, self.outs, strict=True):
            if out is not None:
                results.append(call.outs()[len(results)])
                pointers.append(out.pointer)
            elif layout is not None:
                results.append(lead.kind.allocator(layout, lead, stream)())
                pointers.append(lead.kind.pointer(results[-1]))
            else:
                results.append(None)
        for way in self.passed:
            if isinstance(way, InPlace):
                pointers.append(way.memory.pointer)
            elif isinstance(way, ByValue):
                values += way.element
            else:
                pointers.append(address(way.cells))

        head = self.plan.head(lead.device, len(pointers), bool(values), 0)
        pack = call_packer(len(pointers), len(values))
        if lead.device != CPU:
            self._run_in_order(lambda handle: pack(head, handle, *pointers, values))
        elif status := run_call(pack(head, 0, *pointers, values)):
            raise_status(status)
        if call.out is not None:
            for out, array in zip(self.outs, results, strict=True):
                if out is not None and out.kind.mark_written is not None:
                    out.kind.mark_written(array)
        return call.arranged(results)

    def _run_in_order(self, pack: Callable[[int], bytes]) -> None:
        outs = [out for out in self.outs if out is not None]
        inputs = [way.memory for way in self.passed if isinstance(way, InPlace)]
        sizes = self.upload_sizes
        with StreamOrder(self.call.lead, self.call.stream, inputs, outs) as handle:
            record = pack(handle)
            if status := run_call(record) if sizes is None else run_uploading(record, sizes):
                raise_status(status)


def run_uploading(record: bytes, sizes: bytes) -> int:
    return function("pyops_private_call_uploading")(record, sizes)
