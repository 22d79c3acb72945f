"""JAX arrays. They come in by DLPack, and JAX takes over a buffer of ours as the result."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from pyops._arrays.foreign_arrays import ForeignArrays
from pyops._arrays.kind import Operand
from pyops._native.layout import ElementType, Layout, element_type
from pyops._native.plan import CPU
from pyops._native.streams import StreamRef

# JAX copies a host buffer that is aligned to less.
_ALIGNMENT = 64


def _aligned_empty(layout: Layout) -> Any:
    memory = np.empty(layout.nbytes + _ALIGNMENT, np.uint8)
    offset = -memory.ctypes.data % _ALIGNMENT
    return np.ndarray(layout.shape, layout.dtype.numpy, memory, offset, layout.strides)


class JaxArrays(ForeignArrays):
    def describe(self, array: Any, name: str, stream: StreamRef | None) -> Operand:
        if isinstance(array, jax.core.Tracer):
            raise TypeError(
                f"{name} is traced by jax.jit, grad or vmap, and has no memory to read; "
                "call pyops outside the transformation, or through jax.pure_callback"
            )
        if len(array.devices()) != 1:
            raise TypeError(f"{name} is sharded over several devices; expected one")
        return self._from_dlpack(array, name, stream)

    def describe_out(self, array: Any, name: str, stream: StreamRef | None) -> Operand:
        raise TypeError(f"{name} is a JAX array, which cannot be written")

    def allocator(
        self, layout: Layout, like: Operand, stream: StreamRef | None
    ) -> Callable[[], Any]:
        if like.device == CPU:
            return lambda: _aligned_empty(layout)
        return super().allocator(layout, like, stream)

    def promote(self, operands: list[Any]) -> ElementType:
        # A JAX array may be weakly typed, so it has to speak for itself.
        values = [
            (o.array[0] if o.kind is self else o.layout.dtype.numpy)
            if isinstance(o, Operand)
            else o
            for o in operands
        ]
        return element_type(jax.numpy.result_type(*values))

    def finish(self, result: Any) -> Any:
        # NumPy's DLPack export knows no bfloat16, but device_put also shares aligned memory.
        if isinstance(result, np.ndarray):
            return jax.device_put(result, jax.devices("cpu")[0], may_alias=True)
        return jax.dlpack.from_dlpack(result)


JAX_ARRAYS = JaxArrays()
