"""The general path of a call: describes the arrays, allocates results, orders streams and runs."""

from typing import Any, NamedTuple

from pyops._arrays.kind import Operand
from pyops._arrays.kinds import describe, kind_of
from pyops._arrays.layout import ElementType, Layout
from pyops._native.plan import CPU, Plan, run_record
from pyops._native.status import raise_status
from pyops._ops.keep_alive import keep_until_done
from pyops.cuda._streams import as_stream, order_streams


class Job(NamedTuple):
    """What an operator makes of its arguments."""

    plan: Plan
    values: bytes = b""  # the scalars that the plan takes by value


class Call:
    """Collects one call's arrays, in the order in which its plan takes them.

    The first input sets the result's kind and device.
    """

    def __init__(self, out: Any, stream: Any) -> None:
        self.stream = None if stream is None else as_stream(stream)
        self.inputs: list[Operand] = []
        self.out: Operand | None = None
        self.result_layout: Layout
        self._out_argument = out

    @property
    def lead(self) -> Operand:
        return self.inputs[0]

    @property
    def operands(self) -> list[Operand]:
        return self.inputs if self.out is None else [self.out, *self.inputs]

    def input(self, name: str, array: Any) -> Layout:
        operand = describe(array, name, self.stream)
        self.inputs.append(operand)
        self._check_device(operand)
        return operand.layout

    def result(self, shape: tuple[int, ...], dtype: ElementType) -> Layout:
        """Return the layout of `out`, once checked, or choose one for a new array."""
        given = self._out_argument
        if given is None:
            self.result_layout = Layout.dense(shape, dtype, self._order_for(shape))
            return self.result_layout
        out = kind_of(given).describe_out(given, "out", self.stream)
        self._check_device(out)
        if out.layout.shape != shape:
            raise ValueError(f"out has shape {out.layout.shape}, but the result has shape {shape}")
        if out.layout.dtype != dtype:
            raise TypeError(f"out has dtype {out.layout.dtype}, but the result has dtype {dtype}")
        if not out.writable:
            raise ValueError("out is read-only")
        self.out, self.result_layout = out, out.layout
        return out.layout

    def run(self, job: Job) -> Any:
        lead = self.lead
        if self.out is None:
            result = lead.kind.allocator(self.result_layout, lead, self.stream)()
            target = describe(result, "the result").pointer
        else:
            result, target = self._out_argument, self.out.pointer
        pointers = [target, *(operand.pointer for operand in self.inputs)]
        pack = job.plan.packer(lead.device, len(pointers), job.values)

        stream = self.stream.handle if self.stream else lead.kind.stream_getter(lead)()
        others = self._on_other_streams(stream)
        for operand in others:
            order_streams(lead.device, operand.stream or 0, stream)
        if status := run_record(pack(stream, *pointers, job.values)):
            raise_status(status)
        if lead.device != CPU:
            self._after_launch(stream, others)

        if self.out is None:
            return lead.kind.finish(result)
        if self.out.kind.mark_written is not None:
            self.out.kind.mark_written(result)
        return result

    def _order_for(self, shape: tuple[int, ...]) -> Any:
        """The order of the first input with the result's shape, or of the only input."""
        for operand in self.inputs:
            if operand.layout.shape == shape or len(self.inputs) == 1:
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

    def _on_other_streams(self, stream: int) -> list[Operand]:
        return [
            operand
            for operand in self.operands
            if operand.stream not in (None, stream)
            and not (self.stream and operand.kind.has_current_stream)
        ]

    def _after_launch(self, stream: int, others: list[Operand]) -> None:
        device = self.lead.device
        for operand in others:
            if self.stream is None or operand.kind.needs_keeping:
                order_streams(device, stream, operand.stream or 0)
            else:
                operand.kind.used_on(operand, self.stream, written=operand is self.out)
        if kept := [operand.array for operand in self.operands if operand.kind.needs_keeping]:
            keep_until_done(kept, device, stream)
