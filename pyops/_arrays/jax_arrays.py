"""JAX arrays. Where a call's results are JAX's, its bridge runs it, and reads no memory here."""

from collections.abc import Hashable, Sequence
from typing import Protocol

import jax
import numpy as np

from pyops._arrays.foreign_arrays import ForeignArrays
from pyops._arrays.kind import HostArray, Memory, Promoted
from pyops._arrays.numpy_arrays import NUMPY_ARRAYS
from pyops._native.dtypes import ElementType, NumpyDType, element_type
from pyops._native.layout import Layout, Shape
from pyops._native.plan import CPU
from pyops._native.streams import StreamRef


class Shaped(Protocol):
    """An array, a tracer or the type of one."""

    @property
    def shape(self) -> Shape: ...
    @property
    def dtype(self) -> NumpyDType: ...


def canonical(dtype: ElementType, name: str) -> ElementType:
    """Return the dtype that JAX keeps such values in, which may have fewer bits."""
    own = dtype.native.numpy
    if own is None or not (own == np.bool_ or jax.dtypes.issubdtype(own, np.number)):
        raise TypeError(f"{name} has dtype {dtype}, which a JAX array cannot have")
    return element_type(jax.dtypes.canonicalize_dtype(own))


def _signature(array: jax.Array) -> tuple[Hashable, ...]:
    if isinstance(array, jax.core.Tracer):
        raise LookupError("a traced call is never repeated")
    promotion = jax.config.jax_enable_x64, jax.config.jax_numpy_dtype_promotion
    return array.shape, (), array.dtype, array.weak_type, array.sharding, promotion


class JaxArrays(ForeignArrays):
    converts_exactly = True

    def __init__(self) -> None:
        super().__init__()
        self.signature = _signature

    def outline(self, array: jax.Array, name: str) -> Memory:
        """Describe an array or a tracer, but not where it is."""
        if not isinstance(array.dtype, np.dtype) or array.dtype == jax.dtypes.float0:
            raise TypeError(f"{name} has dtype {array.dtype}, which holds no plain numbers")
        if not all(isinstance(extent, int) for extent in array.shape):
            raise TypeError(f"{name} has the symbolic shape {array.shape}; a plan needs numbers")
        return Memory(name, self, array, 0, Layout.dense(array.shape, element_type(array.dtype)))

    def located(self, array: jax.Array, name: str) -> Memory:
        """The same, with the first of its devices. JAX has its own rules for the others."""
        device = min(array.sharding.addressable_devices, key=lambda each: each.id)
        number = CPU if device.platform == "cpu" else device.local_hardware_id
        return self.outline(array, name)._replace(device=number)

    def describe(self, array: jax.Array, name: str, stream: StreamRef | None) -> Memory:
        if isinstance(array, jax.core.Tracer):
            raise TypeError(f"{name} is traced by JAX, and has no memory to read")
        memory = self.located(array, name)
        if memory.device == CPU:
            cells = np.asarray(array)  # unlike DLPack, it has every dtype
            return NUMPY_ARRAYS.describe(cells, name, None)._replace(kind=self, writable=False)
        if len(array.devices()) != 1:
            raise TypeError(f"{name} is sharded over several devices; expected one")
        return self._from_dlpack(array, name, stream)

    def describe_out(self, array: jax.Array, name: str, stream: StreamRef | None) -> Memory:
        raise TypeError(f"{name} is a JAX array, which cannot be written")

    def promote(self, operands: Sequence[Promoted]) -> ElementType:
        terms: list[object] = []
        for each in operands:
            if isinstance(each, Memory):
                # A JAX array may be weakly typed, so it has to speak for itself.
                each = each.array if isinstance(each.array, jax.Array) else each.layout.dtype
            terms.append(each.native.numpy if isinstance(each, ElementType) else each)
        return element_type(jax.dtypes.result_type(*terms))

    def on_host(self, array: jax.Array) -> HostArray:
        if isinstance(array, jax.core.Tracer):
            raise TypeError(
                "is traced by JAX, but has to be known when the program is compiled; make it "
                "static: a Python value, or one of jit's static_argnames"
            )
        return np.asarray(array)


JAX_ARRAYS = JaxArrays()
