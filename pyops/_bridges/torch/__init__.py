"""Takes the calls that torch has to see: for a gradient, a transform, a tracer or the profiler.

=============================================  ==================================================
``torch.export``, ONNX and ``jit.trace``       standard operators, from `Primitive.decompose`
a transform, a mode, the compiler, a subclass  the operator ``torch.ops.pyops.NAME``
a gradient or the profiler, and nothing else   the library itself, around the costly dispatcher
=============================================  ==================================================
"""

from collections.abc import Callable, Iterable, Sequence
from typing import cast

import torch

from pyops._arrays import torch_internals as internals
from pyops._arrays import torch_state
from pyops._arrays.kind import Memory
from pyops._arrays.torch_arrays import made_current, memory_of, outline
from pyops._bridges.torch import gradients
from pyops._bridges.torch.dispatched import dispatched
from pyops._bridges.torch.namespace import TorchNamespace
from pyops._core.call import Bridge, Call, Prepared, Run
from pyops._core.invoke import launcher
from pyops._core.libraries import Array, Namespace
from pyops._core.operands import FIXED, ITEM, describe
from pyops._core.primitive import Primitive
from pyops._core.spec import Spec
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


def _profiled(primitive: Primitive, specs: object, run: Run) -> Run:
    def profiled(operands: Sequence[object], out: object) -> object:
        with torch.profiler.record_function(f"pyops::{primitive.name}"):
            return run(operands, out)

    return profiled if internals.profiler._is_profiler_enabled else run


def _differentiable(call: Call) -> Prepared:
    if not isinstance(call.lead.array, torch.Tensor):
        # Only a tensor can carry the gradient.
        like = torch.empty(0, device=torch_state.device_of(call.lead.device))
        call.lead = memory_of(like, call.lead.name, call.stream)
    stream, device = call.stream, call.lead.device
    places = [each.place if each else FIXED for each in call.inputs]
    is_flat = ITEM in places  # the Function has to see each tensor of a list
    recorder = gradients.recorder(call, range(len(places)) if is_flat else places)
    values = [each and each.value for each in call.inputs] if is_flat else []

    def recorded(primitive: Primitive, specs: Sequence[Spec | None], launch: Run) -> Run:
        record = recorder(primitive, specs)

        def of_list(operands: Sequence[object], out: object) -> object:
            return record(lambda *flat: launch(operands, None))(values, None)

        def on_stream(operands: Sequence[object], out: object) -> object:
            with made_current(stream, device):  # autograd runs a gradient on that stream
                return run(operands, out)

        run = of_list if is_flat else record(launch)
        return run if stream is None else on_stream

    return launcher(call, recorded)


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
        with made_current(call.stream, call.lead.device):
            return dispatched(call)

    def prepare(self, call: Call) -> Prepared:
        if any(out is not None for out in call.outs()):
            _refuse_writes(call)
        if _needs_dispatcher(call):
            return super().prepare(call)
        return _differentiable(call) if _needs_gradient(call) else launcher(call, _profiled)

    def symbol(self, value: object, measure: Callable[[Namespace, Array], Array]) -> int | None:
        if internals.in_transform() or not torch_state.is_recording():
            return None
        lengths = cast(torch.Tensor, value)
        if lengths.is_floating_point() or lengths.is_complex():
            return 0  # the operator refuses it
        found = measure(TorchNamespace(lengths.device), lengths)
        if torch_state.is_tracing():
            return cast(int, found)
        extent: int = cast(torch.Tensor, found).item()
        internals.assume(extent >= 0)
        return extent


BRIDGE = TorchBridge()
