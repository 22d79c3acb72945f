"""The base of the operators that are a functor of native/common/elementwise/functors.h."""

from collections.abc import Sequence

from pyops._core.libraries import Array, Blocks, Term
from pyops._core.primitive import Primitive
from pyops._core.spec import Spec, broadcast_shape
from pyops._native.dtypes import ElementType
from pyops._native.layout import Layout
from pyops._native.records import Value, pack

# These set the result's order only if no other input has its shape.
_LAST = "grad", "condition"


class Elementwise(Primitive):
    """Its `name` is the functor's. The inputs broadcast, and by default are read as `dtype`."""

    dtype: ElementType  # the result's

    @property
    def along(self) -> tuple[int, ...]:
        return ()

    def infer(self, *inputs: Spec) -> Spec:
        named = dict(zip(self.inputs, inputs, strict=True))
        shape = broadcast_shape(**{name: spec.shape for name, spec in named.items()})
        ranked = [named[name] for name in sorted(named, key=_LAST.__contains__)]
        return Spec.like(shape, self.dtype, *ranked)

    def read_as(self, *inputs: Spec) -> Sequence[ElementType | None]:
        return [self.dtype] * len(inputs)

    def record(self, out: Layout, *inputs: Layout | Value) -> bytes:
        return pack("elementwise", self.name, out, *inputs)

    def chunked(self, blocks: Blocks, *inputs: Term) -> Array:
        return blocks.map(self, *inputs)[0]
