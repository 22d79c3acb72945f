"""Applies a Primitive to JAX's arrays and tracers, and to host arrays and scalars beside them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

import jax
import numpy as np

from pyops._arrays.jax_arrays import JAX_ARRAYS, canonical
from pyops._arrays.kind import Memory
from pyops._arrays.kinds import kind_of
from pyops._bridges.jax.conversions import exactly
from pyops._bridges.jax.equation import OPERATOR
from pyops._bridges.jax.operation import ARRAY, Constant, Operation
from pyops._core.operands import WEAK_TYPES, Operand, describe
from pyops._core.passing import host_cells
from pyops._core.primitive import Primitive
from pyops._core.scalars import encode_scalar
from pyops._core.spec import Spec
from pyops._native.dtypes import ElementType
from pyops._native.layout import Layout

Converted: TypeAlias = jax.Array | np.ndarray[tuple[int, ...], np.dtype[np.generic]] | Constant


def in_program(value: object, name: str) -> Memory | None:
    """Describe an array as a program will hold it: dense, of a dtype of JAX's, on no device."""
    if isinstance(value, jax.Array):
        return JAX_ARRAYS.outline(value, name)
    memory = describe(value, name, None)
    if memory is None:
        return None
    layout = Layout.dense(memory.layout.shape, canonical(memory.layout.dtype, name))
    return Memory(name, JAX_ARRAYS, np.empty(0, layout.dtype.numpy), 0, layout)


def _converted(operand: Operand, read: ElementType | None, is_portable: bool) -> Converted:
    value, name, own = operand.value, operand.name, operand.dtype
    if isinstance(value, jax.Array):
        if read is None or read == own:
            return value
        is_safe = read.kind == "bool" or np.can_cast(np.dtype(own.numpy), np.dtype(read.numpy))
        if is_safe and own.kind and not is_portable:
            return value  # the kernel converts it on the way
        return exactly(value, canonical(read, name), name)
    dtype = canonical(read or own, name)
    if read is not None and operand.shape == ():
        return Constant(dtype, encode_scalar(value, dtype, name))
    # A copy, since JAX reads it later, and the caller may write to it meanwhile.
    cells = np.array(host_cells(value, dtype, name))
    return (cells if kind_of(value) else cells.view(np.dtype(dtype.numpy))).reshape(operand.shape)


def _is_weak(primitive: Primitive, names: Sequence[str], values: Sequence[object]) -> bool:
    """As in jax.numpy: if all that the result's cells come from are."""
    return all(
        value.weak_type if isinstance(value, jax.Array) else type(value) in WEAK_TYPES
        for name, value in zip(names, values, strict=True)
        if value is not None
        and name in (primitive.linear_in or names)
        and name not in primitive.portable
    )


def _varying_alike(arrays: Sequence[object]) -> Sequence[object]:
    """Inside shard_map, all operands have to vary over the same axes of the mesh."""
    own = [jax.typeof(each).manual_axis_type.varying for each in arrays]
    every = frozenset().union(*own)
    return [
        each if axes == every else jax.lax.pcast(each, tuple(every - axes), to="varying")
        for each, axes in zip(arrays, own, strict=True)
    ]


class Equation(NamedTuple):
    operation: Operation
    inputs: Sequence[Converted | None]
    results: Sequence[Spec | None]

    def spread(self, arrays: Iterable[jax.Array]) -> list[jax.Array | None]:
        """Give an entry for each of `Primitive.results`, from those of JAX's equation."""
        found = iter(arrays)
        return [None if each is None else next(found) for each in self.results]


def prepared(
    primitive: Primitive, values: Sequence[object], labels: Sequence[str] = ()
) -> Equation:
    """Check and convert the inputs. Messages call them by `labels`."""
    names = primitive.names(len(values))
    operands = [
        None if value is None else Operand(label, value, in_program(value, label), k)
        for k, (label, value) in enumerate(zip(labels or names, values, strict=True))
    ]
    specs = [None if each is None else each.spec for each in operands]
    results = primitive.results_of(specs)
    dtypes = [each.dtype for each in results if each is not None]
    for dtype in dtypes[: min(primitive.differentiable, 1)]:
        if canonical(dtype, "the result") != dtype:
            raise TypeError(f"the result has dtype {dtype}, which needs jax_enable_x64")

    inputs = [
        operand and _converted(operand, read, name in primitive.portable)
        for name, operand, read in zip(names, operands, primitive.reads_of(specs), strict=True)
    ]
    is_weak = _is_weak(primitive, names, values) and all(map(_may_be_weak, dtypes[:1]))
    ways = tuple(each if each is None or isinstance(each, Constant) else ARRAY for each in inputs)
    return Equation(Operation(primitive, ways, is_weak), inputs, results)


def apply(
    primitive: Primitive, values: Sequence[object], labels: Sequence[str] = ()
) -> list[jax.Array | None]:
    """Return an entry for each of `Primitive.results`."""
    call = prepared(primitive, values, labels)
    arrays = _varying_alike(call.operation.gathered(call.inputs))
    return call.spread(OPERATOR.bind(*arrays, operation=call.operation))


def _may_be_weak(dtype: ElementType) -> bool:
    return dtype.kind != "bool" and dtype in [canonical(each, "") for each in WEAK_TYPES.values()]
