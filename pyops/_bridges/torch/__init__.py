"""Takes the calls that torch has to see: for a gradient, a transform, a tracer or the profiler.

=============================================  ==================================================
``torch.export``, ONNX and ``jit.trace``       standard operators, from `Primitive.decompose`
a transform, a mode, the compiler, a subclass  the operator ``torch.ops.pyops.NAME``
a gradient or the profiler, and nothing else   the library itself, around the costly dispatcher
=============================================  ==================================================
"""

from collections.abc import Iterable, Sequence

import torch

from pyops._arrays import torch_internals as internals
from pyops._arrays import torch_state
from pyops._arrays.kind import Memory
from pyops._arrays.torch_arrays import made_current, memory_of, outline
from pyops._bridges.torch import gradients
from pyops._bridges.torch.dispatched import dispatched
from pyops._core import shortcuts
from pyops._core.call import Bridge, Call, Run
from pyops._core.launch import Launch
from pyops._core.operands import describe
from pyops._native.streams import StreamRef


def _tensors(values: Iterable[object]) -> list[torch.Tensor]:
    return [value for value in values if isinstance(value, torch.Tensor)]


def _inputs(call: Call) -> list[torch.Tensor]:
    return _tensors([each.value for each in call.inputs if each])


def _needs_dispatcher(call: Call) -> bool:
    tensors = _inputs(call) + _tensors(call.outs())
    return (
        torch_state.is_recording()
        or any(map(torch_state.is_wrapper, tensors))
        or any(map(torch_state.has_tangent, tensors))
        or (call.out is None and any(map(torch_state.is_subclass, tensors)))
    )


def _needs_gradient(call: Call) -> bool:
    return any(map(torch_state.needs_gradient, _inputs(call))) and any(
        spec is not None and spec.dtype.kind not in ("bool", "int") for spec in call.results
    )


def _refuse_writes(call: Call) -> None:
    written = [(call.out_name(k), out) for k, out in enumerate(call.outs())]
    for name, value in written + [(each.name, each.value) for each in call.inputs if each]:
        if isinstance(value, torch.Tensor) and torch_state.needs_gradient(value):
            raise NotImplementedError(
                f"{name} requires a gradient, which a write to {written[0][0]} cannot record; "
                f"pass {name}.detach(), or call under torch.no_grad()"
            )


def _profiled(call: Call, run: Run) -> Run:
    name = f"pyops::{call.primitive.name}"

    def profiled(operands: Sequence[object], out: object) -> object:
        with internals.profiled(name):
            return run(operands, out)

    return profiled if internals.profiler._is_profiler_enabled else run


def _on_its_stream(call: Call, run: Run) -> Run:
    """Autograd runs a gradient on the stream that was current."""
    stream, device = call.stream, call.lead.device

    def on_stream(operands: Sequence[object], out: object) -> object:
        with made_current(stream, device):
            return run(operands, out)

    return run if stream is None else on_stream


class TorchBridge(Bridge):
    def claims(self, values: Sequence[object]) -> bool:
        return (
            self.hides(values)
            or internals.profiler._is_profiler_enabled
            or any(map(torch_state.is_subclass, _tensors(values)))
        )

    def hides(self, values: Sequence[object]) -> bool:
        tensors = _tensors(values)
        return (
            torch_state.is_recording()
            or any(map(torch_state.needs_gradient, tensors))
            or any(map(torch_state.is_wrapper, tensors))
        )

    def describe(self, value: object, name: str, stream: StreamRef | None) -> Memory | None:
        if not isinstance(value, torch.Tensor):
            return describe(value, name, stream)
        if torch_state.is_recording() or torch_state.is_wrapper(value):
            return outline(value, name)
        return memory_of(value, name, stream)

    def run(self, call: Call) -> object:
        if any(out is not None for out in call.outs()):
            _refuse_writes(call)
        if _needs_dispatcher(call):
            with made_current(call.stream, call.lead.device):
                return dispatched(call)
        if not _needs_gradient(call):
            return _profiled(call, lambda operands, out: Launch(call).run())((), None)
        if not isinstance(call.lead.array, torch.Tensor):
            # Only a tensor can carry the gradient.
            like = torch.empty(0, device=torch_state.device_of(call.lead.device))
            call.lead = memory_of(like, call.lead.name, call.stream)
        launch = Launch(call)
        run = gradients.recorded(call, range(len(call.inputs)), lambda operands, out: launch.run())
        return _on_its_stream(call, run)([each and each.value for each in call.inputs], None)

    def shortcut(self, call: Call) -> Run | None:
        if _needs_dispatcher(call) or (run := shortcuts.shortcut(Launch(call))) is None:
            return None
        if not _needs_gradient(call):
            return _profiled(call, run)
        places = [each.place if each else -1 for each in call.inputs]
        own = [place for place in places if place >= 0]
        if len(set(own)) < len(own):
            return None
        return _on_its_stream(call, gradients.recorded(call, places, run))


BRIDGE = TorchBridge()
