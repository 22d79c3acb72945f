"""The one JAX primitive that stands for every operator: its types, and how it runs."""

import builtins
import functools
import re
from collections.abc import Sequence

import jax
import numpy as np
from jax._src.dispatch import prim_requires_devices_during_lowering
from jax.core import ShapedArray
from jax.extend import core
from jax.extend.mlir import lower_with_sharding_in_types
from jax.interpreters import mlir

from pyops._bridges.jax.lowering import PLATFORMS, call_handler
from pyops._bridges.jax.operation import Constant, Operation
from pyops._bridges.jax.sharding import Cuts, call_in_shards
from pyops._native.plan import plan_of
from pyops._native.status import CudaError

# As the handler words it.
_FAILURE = re.compile(r"pyops (\w+Error): ([^\n]*)")


def new_primitive(name: str) -> core.Primitive:
    primitive = core.Primitive(name)
    primitive.multiple_results = True
    # custom_partitioning needs them, and JAX does not see it coming inside a lowering rule.
    prim_requires_devices_during_lowering.add(primitive)
    return primitive


#: Its operands are an Operation's arrays, and its results those that are not left out.
OPERATOR = new_primitive("pyops")


def result_types(*arrays: ShapedArray, operation: Operation) -> list[ShapedArray]:
    results = operation.infer(arrays)
    plan_of(operation.record(results, arrays))  # what only the library checks fails now, too
    present = [each for each in results if each is not None]

    like = next((each for each in arrays if not each.sharding.mesh.empty), arrays[0])
    shardings: Sequence[jax.sharding.NamedSharding | None] = [None] * len(present)
    if not (mesh := like.sharding.mesh).empty:
        cuts = Cuts(operation, arrays)
        specs = [None] * len(present) + [each.sharding.spec for each in arrays]
        shardings = cuts.shardings(mesh, cuts.spreads(mesh, specs))
    return [
        ShapedArray(
            spec.shape,
            spec.dtype.numpy,
            operation.is_weak and k < operation.primitive.differentiable,
            sharding=sharding,
            manual_axis_type=like.manual_axis_type,
        )
        for k, (spec, sharding) in enumerate(zip(present, shardings, strict=False))
    ]


def _lower(
    platform: str, context: mlir.LoweringRuleContext, *values: mlir.Value, operation: Operation
) -> Sequence[mlir.Value]:
    # Inside shard_map there are none: the arrays are shards already.
    devices = getattr(context.module_context.axis_context, "device_assignment", None) or ()

    def call(*arrays: jax.Array) -> list[jax.Array]:
        if len(devices) > 1 and operation.shared_axes(arrays):
            return call_in_shards(operation, platform, *arrays)
        results = operation.infer(arrays)
        # XLA drops a call with empty results, and its checks too, unless it has an effect.
        is_empty = all(each is None or 0 in each.shape for each in results)
        is_kept = is_empty and operation.primitive.checks_values and len(devices) < 2
        return call_handler(operation, platform, results, *arrays, has_effect=is_kept)

    results = mlir.lower_fun(call)(context, *values)
    return [
        lower_with_sharding_in_types(context, result, aval)
        for result, aval in zip(results, context.avals_out, strict=True)
    ]


@functools.partial(jax.jit, static_argnums=0)
def pyops(operation: Operation, *arrays: jax.Array) -> list[jax.Array]:
    found: list[jax.Array] = OPERATOR.bind(*arrays, operation=operation)
    return found


def may_fail(operation: Operation, arrays: Sequence[object]) -> bool:
    """No index fits an empty axis, and on a CPU, where checks need no wait, kernels make more."""
    devices = [
        d for each in arrays if isinstance(each, jax.Array) for d in each.sharding.device_set
    ]
    return (
        operation.primitive.checks_values
        or any(0 in jax.typeof(each).shape for each in arrays)
        or (any(each.platform == "cpu" for each in devices) and any(map(_holds_integers, arrays)))
    )


def _holds_integers(array: object) -> bool:
    return np.issubdtype(jax.typeof(array).dtype, np.integer)


def run(operation: Operation, arrays: Sequence[object], waits: bool) -> list[jax.Array]:
    """Run it as a program of its own. If it `waits`, a failure is raised as Python's own error."""
    try:
        results: list[jax.Array] = pyops(operation, *arrays)
        return jax.block_until_ready(results) if waits else results
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        if (failure := _FAILURE.search(str(error))) is None:
            raise
        raise getattr(builtins, failure[1], CudaError)(failure[2]) from None


def _run_eagerly(*arrays: jax.Array, operation: Operation) -> list[jax.Array]:
    """Its scalars become arguments, so that a new value is no reason to compile again."""
    given = zip(operation.inputs, operation.spread(arrays), strict=True)
    entries = [way.value if isinstance(way, Constant) else array for way, array in given]
    operation = operation.without_constants()
    with jax.disable_jit(False):
        return run(operation, operation.gathered(entries), may_fail(operation, arrays))


OPERATOR.def_impl(_run_eagerly)
OPERATOR.def_abstract_eval(result_types)
for _platform in PLATFORMS:
    mlir.register_lowering(OPERATOR, functools.partial(_lower, _platform), _platform)
