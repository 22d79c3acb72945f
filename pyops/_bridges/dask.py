"""Applies any Primitive lazily to Dask arrays. Nothing here computes a chunk.

It keeps to what Dask has both with and without its query planning.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import cast

import dask.array as da
import numpy as np

from pyops._arrays.kind import Memory
from pyops._arrays.numpy_arrays import NUMPY_ARRAYS
from pyops._core.call import Bridge, Call
from pyops._core.invoke import bind
from pyops._core.libraries import Array, Operator, Term
from pyops._core.operands import Operand, describe
from pyops._core.primitive import Primitive
from pyops._core.scalars import encode_scalar
from pyops._core.spec import Spec
from pyops._native.dtypes import ElementType, element_type
from pyops._native.layout import Layout
from pyops._native.plan import CPU
from pyops._native.streams import StreamRef
from pyops._ops.sequences.flip import Flip


def _apply(
    primitive: Primitive, scalars: Mapping[int, object], result: int | None, *chunks: object
) -> object:
    """`scalars` has the inputs that are no chunks, by their places."""
    count, rest = len(scalars) + len(chunks), iter(chunks)
    found = bind(primitive, *[scalars[k] if k in scalars else next(rest) for k in range(count)])
    return found if result is None else found[result]


def _apply_chosen(
    choose: Callable[[tuple[int, ...]], Primitive],
    scalars: Sequence[object],
    chunk: object,
    block_id: tuple[int, ...] = (),
) -> object:
    return bind(choose(block_id), chunk, *[s(block_id) if callable(s) else s for s in scalars])


def _common_sizes(arrays: Sequence[da.Array], axis: int) -> tuple[int, ...]:
    """Cut the axis wherever one of the arrays does."""
    if len({each.chunks[axis] for each in arrays}) == 1:
        return tuple(arrays[0].chunks[axis])
    ends = {end for each in arrays for end in accumulate(each.chunks[axis], initial=0)}
    return tuple([stop - start for start, stop in pairwise(sorted(ends))]) or (0,)


def _spec(value: object) -> Spec | None:
    return (
        None
        if value is None
        else Operand("an input", value, BRIDGE.describe(value, "", None), 0).spec
    )


class _Blocks:
    def map(self, operator: Operator, *inputs: Term | None) -> Sequence[Array]:
        primitive = cast(Primitive, operator)
        specs = cast(Sequence[Spec], primitive.results_of([*map(_spec, inputs)]))
        scalars = {k: each for k, each in enumerate(inputs) if not isinstance(each, da.Array)}
        lazy = [each for each in inputs if isinstance(each, da.Array)]
        shape = specs[0].shape

        chunks = []
        for axis in range(-len(shape), 0):
            having = [k for k, each in enumerate(lazy) if each.ndim >= -axis]
            if axis in (primitive.along or ()):
                chunks.append(lazy[having[-1]].chunks[axis])
                continue
            full = [k for k in having if lazy[k].shape[axis] == shape[axis] != 1]
            chunks.append(_common_sizes([lazy[k] for k in full], axis) if full else (1,))
            for k in having:
                lazy[k] = self.rechunk(lazy[k], axis, chunks[-1] if k in full else (1,))

        dropped = [*range(max(each.ndim for each in lazy) - len(shape))]
        return [
            da.map_blocks(
                partial(_apply, primitive, scalars, k if len(specs) > 1 else None),
                *lazy,
                chunks=tuple(chunks),
                drop_axis=dropped or None,
                meta=da.utils.meta_from_array(lazy[-1], len(shape), spec.dtype.numpy),
            )
            for k, spec in enumerate(specs)
        ]

    def map_each(
        self,
        choose: Callable[[tuple[int, ...]], Operator],
        chunks: Sequence[Sequence[int]],
        x: Array,
        *scalars: object,
        dtype: ElementType | None = None,
    ) -> Array:
        apply = partial(_apply_chosen, cast(Callable[..., Primitive], choose), scalars)
        sizes, meta = (
            tuple(map(tuple, chunks)),
            da.utils.meta_from_array(x, dtype=dtype and dtype.numpy),
        )
        return cast(Array, da.map_blocks(apply, x, chunks=sizes, meta=meta))

    def chunks(self, x: Array) -> tuple[tuple[int, ...], ...]:
        return tuple(cast(da.Array, x).chunks)

    def rechunk(self, x: Array, axis: int, sizes: tuple[int, ...]) -> Array:
        if self.chunks(x)[axis] == sizes:
            return x
        return cast(Array, cast(da.Array, x).rechunk({axis % x.ndim: sizes}))

    def concat(self, arrays: Sequence[Array], axis: int) -> Array:
        return cast(Array, da.concatenate(arrays, axis % arrays[0].ndim))

    def permute_dims(self, x: Array, axes: Sequence[int]) -> Array:
        return cast(Array, cast(da.Array, x).transpose(axes))


class DaskBridge(Bridge):
    def describe(self, value: object, name: str, stream: StreamRef | None) -> Memory | None:
        if isinstance(value, np.ma.MaskedArray):
            value = np.asarray(value)
        if not isinstance(value, da.Array):
            return describe(value, name, stream)
        if math.isnan(value.size):
            raise ValueError(f"{name} has unknown chunk sizes; call compute_chunk_sizes()")
        layout = Layout.dense(tuple(map(int, value.shape)), element_type(value.dtype, name))
        return Memory(name, NUMPY_ARRAYS, value, 0, layout)

    def run(self, call: Call) -> object:
        primitive = call.primitive
        lazy = [each.name for each in call.inputs if each and isinstance(each.value, da.Array)]
        if lazy and type(primitive).chunked is Primitive.chunked:
            raise TypeError(f"{lazy[0]} is a Dask collection, which {primitive.name} cannot take")
        if call.out is not None:
            raise TypeError("out and stream cannot be given with a Dask array")
        inputs = []
        for name, operand, read in zip(call.names, call.inputs, call.reads, strict=True):
            if operand is not None and name in primitive.stays_on_host:
                if name in lazy:
                    raise NotImplementedError(f"{name} cannot be a Dask array; compute it first")
                inputs.append(operand.value if operand.memory is None else _on_host(operand))
            elif operand is None or isinstance(operand.value, da.Array):
                inputs.append(operand and operand.value)
            elif operand.is_scalar and name in primitive.scalars:
                if read is not None:
                    encode_scalar(operand.value, read, operand.name)  # fails now, if it would
                inputs.append(operand.value)
            else:
                inputs.append(_as_lazy(operand))
        for spec in call.results:
            if spec is not None:
                Layout.dense(*spec)  # likewise
        names = [each.name for each in inputs if isinstance(each, da.Array)]
        found = primitive.chunked(_Blocks(), *inputs)
        return _as_new(cast(Array, found)) if getattr(found, "name", 0) in names else found


def _as_new(x: Array) -> Array:
    """A result is never its input, which a later assignment to either would change."""
    return _Blocks().map(Flip(()), x)[0]


def _as_lazy(operand: Operand) -> object:
    return da.from_array(_on_host(operand), chunks=-1)


def _on_host(operand: Operand) -> object:
    memory, value = operand.memory, operand.value
    if memory is not None and memory.device != CPU:
        raise ValueError(f"{operand.name} is on {memory.place}; make it a Dask array too")
    if not isinstance(value, np.ma.MaskedArray):
        value = np.asarray(value if memory is None else memory.kind.on_host(value))
    return value


BRIDGE = DaskBridge()
