"""Hands JAX's differentiation and vmap to a Primitive's own rules."""

import functools
from collections.abc import Callable, Sequence
from itertools import compress
from typing import TypeAlias, cast

import jax
import jax.numpy as jnp
from jax.core import ShapedArray
from jax.interpreters import ad, batching, mlir

from pyops._bridges.jax.equation import OPERATOR, new_primitive, result_types
from pyops._bridges.jax.namespace import XP, conjugate
from pyops._bridges.jax.operation import Constant, Operation
from pyops._bridges.jax.sharding import partitions_of
from pyops._core.libraries import Array, Results, Saved
from pyops._core.primitive import fitted

_Tangent: TypeAlias = jax.Array | ad.Zero
_Linear: TypeAlias = jax.Array | ad.UndefinedPrimal
_Batched: TypeAlias = tuple[list[jax.Array], list[int]]

#: The tangents of a nonlinear Operation's results. Its operands are the Operation's arrays, and
#: then the tangents of those that are `needed`. JAX gets a gradient by transposing what gives the
#: tangents, and so reaches the gradient's own kernel only if that is one equation.
TANGENT = new_primitive("pyops_tangent")


def _present(results: Results) -> list[jax.Array]:
    entries = results if isinstance(results, tuple) else (results,)
    return [cast(jax.Array, each) for each in entries if each is not None]


def _terms(operation: Operation, arrays: Sequence[_Linear]) -> list[object]:
    """Return the Primitive's inputs. JAX hands a rule host arrays and numbers, too."""
    own = [each if isinstance(each, ad.UndefinedPrimal) else jnp.asarray(each) for each in arrays]
    return [
        way.value.item() if isinstance(way, Constant) else array
        for way, array in zip(operation.inputs, operation.spread(own), strict=True)
    ]


def _saved(
    operation: Operation, arrays: Sequence[_Linear], needed: Sequence[bool]
) -> list[Saved | None]:
    unknown = ad.UndefinedPrimal
    specs = operation.specs([a.aval if isinstance(a, unknown) else jax.typeof(a) for a in arrays])
    names = operation.primitive.names(len(specs))
    pairs = zip(names, operation.spread(needed), strict=True)
    saves = operation.primitive.saves({name for name, is_needed in pairs if is_needed})
    saved = []
    for name, spec, term, is_needed in zip(
        names, specs, _terms(operation, arrays), operation.spread(needed), strict=True
    ):
        if isinstance(term, unknown):
            # The call is linear in it, so its own gradient is the same for any value.
            term = ad.zeros_like_aval(term.aval) if name in saves else None
        saved.append(spec and Saved(cast(Array, term), spec.shape, spec.dtype, bool(is_needed)))
    return saved


def _push_forward(
    *operands: jax.Array, operation: Operation, needed: tuple[bool, ...]
) -> list[jax.Array]:
    arrays, given = operands[: len(needed)], iter(operands[len(needed) :])
    result = OPERATOR.bind(*arrays, operation=operation)[0]
    return _tangents(operation, result, arrays, [next(given) if n else None for n in needed])


def _tangents(
    operation: Operation,
    result: jax.Array,
    arrays: Sequence[jax.Array],
    tangents: Sequence[jax.Array | None],
) -> list[jax.Array]:
    saved = _saved(operation, arrays, [each is not None for each in tangents])
    spread = cast(list[Array | None], operation.spread(tangents))
    return _present(operation.primitive.jvp(XP, cast(Array, result), saved, spread))


def _differentiable(operation: Operation, arrays: Sequence[ShapedArray]) -> int:
    """How many of the equation's results have a derivative."""
    results = operation.infer(arrays)[: operation.primitive.differentiable]
    return sum(jnp.issubdtype(each.dtype.numpy, jnp.inexact) for each in results if each)


def _jvp(
    arrays: Sequence[jax.Array], tangents: Sequence[_Tangent], *, operation: Operation
) -> tuple[list[jax.Array], list[_Tangent]]:
    primitive = operation.primitive
    results = OPERATOR.bind(*arrays, operation=operation)
    names = operation.gathered(primitive.names(len(operation.inputs)))
    varies = [
        not isinstance(each, ad.Zero) and each.dtype != jax.dtypes.float0 for each in tangents
    ]
    primitive.require_derivatives(compress(names, varies))
    given = [
        jnp.asarray(each) if is_given and name in (primitive.linear_in or names) else None
        for name, each, is_given in zip(names, tangents, varies, strict=True)
    ]
    moving = [each for each in given if each is not None]
    count = _differentiable(operation, [jax.typeof(each) for each in arrays]) if moving else 0
    found: list[_Tangent] = []
    if count and primitive.linear_in:
        found += _tangents(operation, results[0], arrays, given)[:count]
    elif count:
        needed = tuple(each is not None for each in given)
        found += TANGENT.bind(*arrays, *moving, operation=operation, needed=needed)
    return results, found + [ad.Zero(jax.typeof(r).to_tangent_aval()) for r in results[count:]]


def _summed(x: jax.Array) -> jax.Array:
    sharding = jax.typeof(x).sharding
    if not sharding.spec.unreduced:
        return x
    spec = jax.sharding.PartitionSpec(*partitions_of(sharding.spec), reduced=sharding.spec.reduced)
    return jax.sharding.reshard(x, sharding.update(spec=spec))


def _pull_back(
    operation: Operation,
    cotangents: Sequence[_Tangent],
    arrays: Sequence[_Linear],
    wanted: Sequence[ad.UndefinedPrimal | None],
) -> list[jax.Array | None]:
    """Return the cotangent of each array that is `wanted`."""
    primitive = operation.primitive
    if all(isinstance(each, ad.Zero) for each in cotangents):
        return [None] * len(arrays)
    saved = _saved(operation, arrays, [each is not None for each in wanted])
    # The rules' complex gradients are the conjugates of JAX's. A linear rule has real weights.
    turned: Callable[[jax.Array], jax.Array] = (lambda x: x) if primitive.linear_in else conjugate
    given = (turned(_summed(jnp.asarray(ad.instantiate_zeros(each)))) for each in cotangents)
    results = operation.infer([getattr(each, "aval", each) for each in arrays])
    grads = tuple(each and next(given) for each in results[: primitive.differentiable])
    result = None
    if "out" in primitive.saved_for(saved):  # XLA shares this with the call that gave it first
        known = [ad.zeros_like_aval(x.aval) if _unknown(x) else x for x in arrays]
        result = OPERATOR.bind(*known, operation=operation)[0]
    gradients = primitive.gradients(XP, grads if len(grads) > 1 else grads[0], saved, result)

    found: list[jax.Array | None] = []
    pairs = operation.gathered(zip(gradients, saved, strict=True))
    for (gradient, own), target in zip(pairs, wanted, strict=True):
        if target is None or gradient is None or own is None:
            found.append(None)
            continue
        cotangent = turned(cast(jax.Array, fitted(XP, gradient, own)))
        sharding = target.aval.sharding
        if (
            sharding.spec.reduced
        ):  # the cotangent of what is reduced is not, and the other way around
            spec = sharding.spec.update(reduced=frozenset(), unreduced=sharding.spec.reduced)
            sharding = sharding.update(spec=spec)
        if sharding.mesh.explicit_axes and jax.typeof(cotangent).sharding != sharding:
            cotangent = jax.sharding.reshard(cotangent, sharding)
        found.append(cotangent)
    return found


def _unknown(operand: _Linear) -> ad.UndefinedPrimal | None:
    return operand if isinstance(operand, ad.UndefinedPrimal) else None


def _transpose(
    cotangents: Sequence[_Tangent], *arrays: _Linear, operation: Operation
) -> list[jax.Array | None]:
    return _pull_back(operation, cotangents, arrays, [_unknown(each) for each in arrays])


def _batch(
    arrays: Sequence[jax.Array], axes: Sequence[int | None], *, operation: Operation
) -> _Batched:
    primitive = operation.primitive
    size = next(x.shape[axis] for x, axis in zip(arrays, axes, strict=True) if axis is not None)
    names = operation.gathered(primitive.names(len(operation.inputs)))
    stacked = [
        jnp.moveaxis(x, axis, 0)
        if axis is not None
        # XLA writes out a broadcast operand, so the kernel does the broadcasting where it can.
        else jnp.broadcast_to(x, (1 if name in primitive.broadcasts else size, *jnp.shape(x)))
        for name, x, axis in zip(names, arrays, axes, strict=True)
    ]
    results = _present(primitive.batched(XP, *primitive.grouped(_terms(operation, stacked))))
    return results, [0] * len(results)


def _tangent_types(
    *operands: ShapedArray, operation: Operation, needed: tuple[bool, ...]
) -> list[ShapedArray]:
    arrays = operands[: len(needed)]
    return result_types(*arrays, operation=operation)[: _differentiable(operation, arrays)]


def _transpose_tangent(
    cotangents: Sequence[_Tangent],
    *operands: _Linear,
    operation: Operation,
    needed: tuple[bool, ...],
) -> list[jax.Array | None]:
    arrays, tangents = operands[: len(needed)], iter(operands[len(needed) :])
    wanted = [_unknown(next(tangents)) if is_needed else None for is_needed in needed]
    found = _pull_back(operation, cotangents, arrays, wanted)
    return [None] * len(arrays) + [each for each, n in zip(found, needed, strict=True) if n]


def _expanded(operation: Operation, needed: tuple[bool, ...]) -> Callable[..., list[jax.Array]]:
    return functools.partial(_push_forward, operation=operation, needed=needed)


def _jvp_of_tangent(
    operands: Sequence[jax.Array],
    tangents: Sequence[_Tangent],
    *,
    operation: Operation,
    needed: tuple[bool, ...],
) -> object:
    filled = [ad.instantiate_zeros(each) for each in tangents]
    return jax.jvp(_expanded(operation, needed), list(operands), filled)


def _batch_tangent(
    operands: Sequence[jax.Array],
    axes: Sequence[int | None],
    *,
    operation: Operation,
    needed: tuple[bool, ...],
) -> _Batched:
    results = jax.vmap(_expanded(operation, needed), tuple(axes))(*operands)
    return results, [0] * len(results)


ad.primitive_jvps[OPERATOR] = _jvp
ad.primitive_transposes[OPERATOR] = _transpose
batching.primitive_batchers[OPERATOR] = _batch

TANGENT.def_impl(_push_forward)
TANGENT.def_abstract_eval(_tangent_types)
mlir.register_lowering(TANGENT, mlir.lower_fun(_push_forward))
ad.primitive_jvps[TANGENT] = _jvp_of_tangent
ad.primitive_transposes[TANGENT] = _transpose_tangent
batching.primitive_batchers[TANGENT] = _batch_tangent
