"""Connects a Python function to a functor of native/ops/functors.h."""

from pyops._arrays.layout import ElementType
from pyops._native.layouts import layout_plan
from pyops._ops.call import Call, Job
from pyops._ops.operands import Argument, broadcast_shape, native_layout


def elementwise_job(
    call: Call, functor: str, result: ElementType, *inputs: tuple[Argument, ElementType]
) -> Job:
    """Run `functor` on up to three broadcast arguments, each with the dtype to read it as."""
    shape = broadcast_shape(*[argument for argument, _ in inputs])
    layouts = [call.input(argument, dtype) for argument, dtype in inputs]
    out = native_layout(call.result(shape, result))
    unused = [None] * (3 - len(layouts))
    return Job(
        layout_plan("pyops_private_elementwise_plan", functor.encode(), out, *layouts, *unused)
    )
