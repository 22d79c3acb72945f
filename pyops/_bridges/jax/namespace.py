"""jax.numpy, as a Primitive's rules ask for it."""

from collections.abc import Callable, Sequence
from typing import TypeAlias, cast

import jax
import jax.numpy as jnp

from pyops._arrays.kind import Number
from pyops._bridges.jax.calls import apply
from pyops._core.libraries import Namespace
from pyops._core.primitive import Primitive
from pyops._native.dtypes import ElementType, element_type
from pyops._native.layout import Shape

_Term: TypeAlias = jax.Array | Number


def conjugate(x: jax.Array) -> jax.Array:
    return x.conj() if x.dtype.kind == "c" else x


class JaxNamespace:
    drops_unused = True

    max = staticmethod(jnp.max)
    remainder = staticmethod(jnp.remainder)
    broadcast_to = staticmethod(jnp.broadcast_to)
    moveaxis = staticmethod(jnp.moveaxis)
    stack = staticmethod(jnp.stack)
    unstack = staticmethod(jnp.unstack)
    where = staticmethod(jnp.where)
    clip = staticmethod(jnp.clip)
    abs = staticmethod(jnp.abs)
    floor = staticmethod(jnp.floor)
    round = staticmethod(jnp.round)
    sin = staticmethod(jnp.sin)
    matmul = staticmethod(jnp.matmul)
    sign = staticmethod(jnp.sign)
    arange = staticmethod(jnp.arange)
    take = staticmethod(jnp.take)
    take_along_axis = staticmethod(jnp.take_along_axis)
    concat = staticmethod(jnp.concatenate)
    cumulative_sum = staticmethod(jnp.cumsum)

    def bind(self, primitive: Primitive, *inputs: _Term | None) -> jax.Array | None:
        return apply(primitive, inputs)[0]

    def bind_all(self, primitive: Primitive, *inputs: _Term | None) -> object:
        results = apply(primitive, inputs)
        return tuple(results) if len(results) > 1 else results[0]

    def transposed(
        self,
        linear: Callable[[jax.Array], Sequence[jax.Array]],
        like: jax.Array,
        values: Sequence[jax.Array],
    ) -> jax.Array:
        # The rules pair complex numbers with conjugation, and JAX pairs them without.
        (found,) = jax.linear_transpose(linear, like)([conjugate(each) for each in values])
        return conjugate(found)

    def sum_at(self, indices: jax.Array, terms: jax.Array, length: int) -> jax.Array:
        return jax.ops.segment_sum(terms, indices, length)

    def extreme_at(
        self, indices: jax.Array, terms: jax.Array, initial: jax.Array, which: str
    ) -> jax.Array:
        return initial.at[indices].max(terms) if which == "max" else initial.at[indices].min(terms)

    def dtype(self, x: jax.Array) -> ElementType:
        return element_type(x.dtype)

    def astype(self, x: _Term, dtype: ElementType) -> jax.Array:
        return jnp.asarray(x).astype(jax.dtypes.canonicalize_dtype(dtype.numpy))

    def full(self, shape: Shape, value: _Term, dtype: ElementType) -> jax.Array:
        return jnp.full(shape, value, jax.dtypes.canonicalize_dtype(dtype.numpy))

    def permute_dims(self, x: jax.Array, axes: Sequence[int]) -> jax.Array:
        return jnp.transpose(x, tuple(axes))

    def flip(self, x: jax.Array, axes: Sequence[int]) -> jax.Array:
        return jnp.flip(x, tuple(axes))

    def sum(self, x: jax.Array, axes: Sequence[int], keepdims: bool = False) -> jax.Array:
        return jnp.sum(x, tuple(axes), keepdims=keepdims)


XP = cast(Namespace, JaxNamespace())
