"""Repeats a call of one array on another of new extents: ragged data never repeats a shape."""

from collections.abc import Sequence
from typing import cast

from pyops._core.cache import Resize
from pyops._core.launch import ByValue, InPlace, Launch
from pyops._core.operands import FIXED
from pyops._core.scalars import encoder
from pyops._core.shortcuts import can_repeat
from pyops._core.spec import Spec
from pyops._native.layout import Layout
from pyops._native.plan import call_packer, plan_of, run_call
from pyops._native.records import Value
from pyops._native.status import raise_status


def resizer(launch: Launch) -> Resize | None:
    """The Primitive must not depend on the extents. The function holds no array of the caller's."""
    call, (first, *others) = launch.call, launch.passed
    scalars = [way for way in others if isinstance(way, ByValue) and way.operand.place != FIXED]
    is_simple = isinstance(first, InPlace) and first.memory is call.lead and scalars == others
    if not (is_simple and len(call.results) == 1 and can_repeat(launch)):
        return None
    primitive, kind, name = call.primitive, call.lead.kind, call.lead.name
    device, dtype, rank = call.lead.device, call.lead.layout.dtype, len(call.lead.layout.shape)
    specs = [each and each.spec for each in call.inputs[1:]]
    values = iter([Value(way.dtype) for way in scalars])
    fields = [each and next(values) for each in specs]
    encoders = [
        (w.operand.place, encoder(w.operand.value, w.dtype, w.operand.name)) for w in scalars
    ]
    pack = call_packer(2, *[len(way.element) for way in scalars])

    def run(operands: Sequence[object]) -> object:
        x = kind.describe(operands[0], name, None)
        shape, _, own = layout = x.layout
        if (
            own is not dtype
            or len(shape) != rank
            or x.device != device
            or x.array is not operands[0]
        ):
            return None
        spec = cast(Spec, primitive.infer(Spec(shape, own, layout.order()), *specs))
        out = Layout.dense(*spec)
        plan = plan_of(primitive.record(out, layout, *fields))
        elements = [encode(operands[place]) for place, encode in encoders]
        result = kind.allocator(out, x, None)()
        head, stream = plan.head(device, 2, bool(elements), 0), kind.stream_getter(x)()
        if status := run_call(pack(head, stream, kind.pointer(result), x.pointer, *elements)):
            raise_status(status)
        return result

    return run
