"""The general path of a call: describes the arrays, allocates results, orders streams and runs."""

from collections.abc import Callable
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from pyops._arrays.kind import ArrayTable, Operand, all_same
from pyops._arrays.kinds import describe, kind_of
from pyops._arrays.layout import ElementType, Layout
from pyops._native.layouts import NativeLayout
from pyops._native.plan import CPU, Plan, run_record
from pyops._native.status import raise_status
from pyops._ops.operands import Argument, native_dtype, native_layout, number_code
from pyops._ops.ordering import StreamOrder
from pyops._ops.scalars import encode_scalar
from pyops.cuda._streams import as_stream


class Job(NamedTuple):
    """What an operator makes of its arguments."""

    plan: Plan
    values: bytes = b""  # scalars that the plan takes after those among its inputs
    arrange: Callable[[list[Any]], Any] = itemgetter(0)  # from the results to the return value


class Result(NamedTuple):
    layout: Layout
    given: Any = None  # the caller's `out`
    operand: Operand | None = None


class Call:
    """Collects one call's results and inputs, in the order in which its plan takes them."""

    #: The array that sets the results' kind and device.
    lead: Operand

    def __init__(self, out: Any, stream: Any) -> None:
        self.out = out
        self.stream = None if stream is None else as_stream(stream)
        self.results: list[Result] = []
        self.inputs: list[Operand] = []
        self.values = b""
        #: False if the plan or its values depend on more than the arguments' signatures.
        self.repeatable = True
        self._arguments: list[Argument] = []
        self._unlisted: list[Operand] = []  # inputs that are only ordered and kept

    @property
    def outs(self) -> list[Operand]:
        return [result.operand for result in self.results if result.operand is not None]

    def only_input(self, name: str, array: Any) -> Layout:
        """Take the one array of an operator that moves data."""
        self.lead = describe(array, name, self.stream)
        self._arguments = [Argument(name, array, self.lead)]
        self.add_input(self.lead)
        return self.lead.layout

    def in_place(self, name: str, array: Any) -> Layout:
        """Take the one array of an operator that changes it."""
        self.lead = kind_of(array).describe_out(array, name, self.stream)
        return self._add_out(array, self.lead)

    def many_inputs(self, name: str, arrays: list[Any]) -> ArrayTable:
        """Take arrays of one rank, dtype and device, whose pointers the caller has to pass on."""
        if not arrays:
            raise ValueError(f"{name} is empty")
        self.lead = lead = describe(arrays[0], f"{name}[0]", self.stream)
        self._check_device(lead)
        self._unlisted = [lead]
        if all_same(map(type, arrays)) and (table := lead.kind.describe_alike(arrays, lead)):
            return table
        for k, array in enumerate(arrays[1:], 1):
            operand = describe(array, f"{name}[{k}]", self.stream)
            self._check_device(operand)
            (shape, _, dtype), (first_shape, _, first_dtype) = operand.layout, lead.layout
            if dtype != first_dtype:
                raise TypeError(
                    f"{operand.name} has dtype {dtype}, but {lead.name} has {first_dtype}"
                )
            if len(shape) != len(first_shape):
                raise ValueError(
                    f"{operand.name} has rank {len(shape)}, but {lead.name} has {len(first_shape)}"
                )
            self._unlisted.append(operand)
        shapes, strides, _ = zip(*[operand.layout for operand in self._unlisted], strict=True)
        return ArrayTable.of([operand.pointer for operand in self._unlisted], shapes, strides)

    def arguments(self, **values: Any) -> list[Argument]:
        """Describe the arrays and scalars, given in the order in which they may set the kind."""
        arguments = [Argument.of(name, value, self.stream) for name, value in values.items()]
        first = arguments[0]
        if not first.has_device:
            first = min(arguments, key=lambda a: (not a.has_device, a.operand is None))
        self.lead = first.operand or describe(np.zeros(()), first.name)
        self._arguments = arguments
        return arguments

    def promote(self, *arguments: Argument) -> ElementType:
        """Return the arguments' common dtype, by the rules of the results' library."""
        try:
            return self.lead.kind.promote([a.operand or a.value for a in arguments])
        except (RuntimeError, TypeError, ValueError) as error:
            dtypes = " and ".join(f"{a.name} of {a.dtype}" for a in arguments)
            raise TypeError(f"{dtypes} have no common dtype") from error

    def input(self, argument: Argument, dtype: ElementType, by_value: bool = True) -> NativeLayout:
        """Pass on an argument that the plan is to read as `dtype`."""
        name, value, operand = argument
        if argument.is_scalar:
            self.repeatable &= operand is None
            element = encode_scalar(value, dtype, name)
            if by_value and dtype.size in (1, 2, 4, 8, 16):
                self.values += element
                return NativeLayout(native_dtype(dtype))
            self.add_input(self.from_host(name, element, Layout((), (), dtype)))
            return NativeLayout(native_dtype(dtype), ())
        assert operand is not None
        if operand.layout.dtype != dtype and None in map(
            number_code, (operand.layout.dtype, dtype)
        ):
            operand = _recast(operand, dtype)
        if not argument.has_device:
            operand = self._on_device(operand)
        self.add_input(operand)
        return native_layout(operand.layout)

    def from_host(self, name: str, cells: bytes, layout: Layout) -> Operand:
        """Bring the bytes of a dense array to the call's device."""
        operand = self._on_device(describe(np.frombuffer(cells, np.uint8).copy(), name))
        return operand._replace(layout=layout)

    def scalar(self, name: str, value: Any, dtype: ElementType) -> NativeLayout:
        """Pass on an option that has to be a scalar."""
        return self.input(Argument(name, value, None), dtype)

    def out_entry(self, entry: int) -> Any:
        """Return the array that the caller gave for one of two results, or None."""
        if self.out is None:
            return None
        if not isinstance(self.out, tuple | list) or len(self.out) != 2:
            raise TypeError("out must be a pair, whose entries may be None")
        return self.out[entry]

    def result(
        self, shape: tuple[int, ...], dtype: ElementType, entry: int | None = None
    ) -> Layout:
        """Return the layout of `out` or of its `entry`, once checked, or choose one."""
        given, name = (
            (self.out, "out") if entry is None else (self.out_entry(entry), f"out[{entry}]")
        )
        if given is None:
            self.results.append(Result(Layout.dense(shape, dtype, self._order_for(shape))))
            return self.results[-1].layout
        out = kind_of(given).describe_out(given, name, self.stream)
        if out.layout.shape != shape:
            raise ValueError(
                f"{name} has shape {out.layout.shape}, but the result has shape {shape}"
            )
        if out.layout.dtype != dtype:
            raise TypeError(
                f"{name} has dtype {out.layout.dtype}, but the result has dtype {dtype}"
            )
        return self._add_out(given, out)

    def run(self, job: Job) -> Any:
        lead = self.lead
        arrays = [
            given if out else lead.kind.allocator(layout, lead, self.stream)()
            for layout, given, out in self.results
        ]
        targets = [
            result.operand or describe(array, "the result")
            for result, array in zip(self.results, arrays, strict=True)
        ]
        pointers = [operand.pointer for operand in targets + self.inputs]
        values = self.values + job.values
        pack = job.plan.packer(lead.device, len(pointers), values)
        with StreamOrder(lead, self.stream, self.inputs + self._unlisted, self.outs) as stream:
            if status := run_record(pack(stream, *pointers, values)):
                raise_status(status)

        for k, (_, given, out) in enumerate(self.results):
            if out is None:
                arrays[k] = lead.kind.finish(arrays[k])
            elif out.kind.mark_written is not None:
                out.kind.mark_written(given)
        return job.arrange(arrays)

    def add_input(self, operand: Operand) -> None:
        self._check_device(operand)
        self.inputs.append(operand)

    def _on_device(self, operand: Operand) -> Operand:
        if self.lead.device == CPU:
            return operand
        from pyops.cuda._transfer import to_device

        return describe(to_device(operand.array, self.lead.device), operand.name)

    def _add_out(self, given: Any, out: Operand) -> Layout:
        self._check_device(out)
        if not out.writable:
            raise ValueError(f"{out.name} is read-only")
        self.results.append(Result(out.layout, given, out))
        return out.layout

    def _order_for(self, shape: tuple[int, ...]) -> Any:
        """The order of the first array with the result's shape, or of the only argument."""
        for _, _, operand in self._arguments:
            if operand is not None and (operand.layout.shape == shape or len(self._arguments) == 1):
                return operand.layout.dense_order()
        return None

    def _check_device(self, operand: Operand) -> None:
        lead = self.lead
        if operand.device != lead.device:
            raise ValueError(
                f"{operand.name} is on {operand.place}, but {lead.name} is on {lead.place}"
            )
        if self.stream is None:
            return
        if operand.device == CPU:
            raise ValueError(f"stream was given, but {operand.name} is on the CPU")
        if self.stream.device not in (None, operand.device):
            raise ValueError(
                f"stream is on CUDA device {self.stream.device}, "
                f"but {operand.name} is on {operand.place}"
            )


def _recast(operand: Operand, dtype: ElementType) -> Operand:
    """Convert between dtypes that only NumPy understands, such as strings of two lengths."""
    if not isinstance(operand.array, np.ndarray) or dtype.numpy is None:
        raise TypeError(f"{operand.name} has dtype {operand.layout.dtype}; convert it to {dtype}")
    return describe(operand.array.astype(dtype.numpy), operand.name)
