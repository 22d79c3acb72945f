"""Runs any Primitive as a part of XLA's programs, eagerly and under JAX's transformations."""

from collections.abc import Sequence

import jax
import numpy as np

from pyops._arrays.device_array import allocate
from pyops._arrays.jax_arrays import JAX_ARRAYS
from pyops._arrays.kind import Memory
from pyops._bridges.jax import transformations as transformations
from pyops._bridges.jax.calls import apply, in_program
from pyops._bridges.jax.eager import as_program
from pyops._core.call import Bridge, Call, Prepared
from pyops._core.invoke import launcher
from pyops._core.operands import Operand, describe, leader
from pyops._native.layout import Layout
from pyops._native.plan import CPU
from pyops._native.streams import DEFAULT_STREAM, StreamRef
from pyops._ops.sequences.flip import flip


def _taken_over(array: object) -> jax.Array:
    """Make a JAX array of an ndarray or a DeviceArray that nothing else holds."""
    if isinstance(array, np.ndarray):
        return jax.device_put(array, jax.devices("cpu")[0])
    return jax.dlpack.from_dlpack(array)


def _in_device_order(value: object, memory: Memory, stream: StreamRef | None) -> jax.Array:
    """Copy another library's CUDA array, which may be a view, and may be written again."""
    layout = Layout.dense(memory.layout.shape, memory.layout.dtype)
    copy = allocate(layout, memory.device, stream or DEFAULT_STREAM)
    if jax.dtypes.canonicalize_dtype(copy.dtype) != copy.dtype:
        raise TypeError(f"{memory.name} has dtype {copy.dtype}, which needs jax_enable_x64")
    return _taken_over(flip(value, (), out=copy, stream=stream and stream.handle))


def _applied(call: Call) -> object:
    values: list[object] = []
    for each in call.inputs:
        value = each and each.value
        if each is not None and isinstance(value, jax.Array):
            stays = each.memory is None or each.memory.device == call.lead.device
            value = value if stays else np.asarray(value)
        elif each is not None and each.memory is not None:
            memory = describe(value, each.name, call.stream)
            if memory is not None and memory.device != CPU:
                value = _in_device_order(value, memory, call.stream)
        values.append(value)
    labels = [each.name if each else "" for each in call.inputs]
    return call.arranged(apply(call.primitive, values, labels))


class Traced(Bridge):
    """Takes the calls with a tracer. Whatever the other arrays are, the results are JAX's."""

    def describe(self, value: object, name: str, stream: StreamRef | None) -> Memory | None:
        if stream is not None:
            raise ValueError("stream was given, but XLA chooses the stream of a traced call")
        return in_program(value, name)

    def run(self, call: Call) -> object:
        if any(each is not None for each in call.outs()):
            name = call.names[0] if call.primitive.in_place else "out"
            raise TypeError(f"{name} cannot be written in a call that JAX traces; use the result")
        return _applied(call)


class Eager(Bridge):
    """Takes the other calls with a JAX array."""

    def hides(self, values: Sequence[object]) -> bool:
        return False

    def describe(self, value: object, name: str, stream: StreamRef | None) -> Memory | None:
        if isinstance(value, jax.Array):
            return JAX_ARRAYS.located(value, name)
        return describe(value, name, stream)

    def prepare(self, call: Call) -> Prepared:
        is_ours = call.lead.kind is JAX_ARRAYS
        if is_ours and all(each is None for each in call.outs()):
            run = as_program(call) if call.out is None and call.stream is None else None
            return Prepared(run, True) if run else Prepared(lambda operands, out: _applied(call))

        # The results are another library's, so JAX's arrays are only read, where they lie.
        call.inputs = [
            each and Operand(each.name, each.value, self._borrowed(each, call.stream), each.place)
            for each in call.inputs
        ]
        if is_ours:
            call.lead = leader([e for e in call.inputs if e and e.name == call.lead.name])
        launch = launcher(call).run

        def run_outside(operands: Sequence[object], out: object) -> object:
            found = launch(operands, out)
            pairs = zip(found if isinstance(found, tuple) else (found,), call.outs(), strict=True)
            return call.arranged(
                [
                    _taken_over(result)
                    if is_ours and given is None and result is not None
                    else result
                    for result, given in pairs
                ]
            )

        return Prepared(run_outside)

    def _borrowed(self, operand: Operand, stream: StreamRef | None) -> Memory | None:
        is_jax = isinstance(operand.value, jax.Array)
        return describe(operand.value, operand.name, stream) if is_jax else operand.memory


TRACED, BRIDGE = Traced(), Eager()
