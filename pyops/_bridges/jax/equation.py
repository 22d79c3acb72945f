"""The one JAX primitive that stands for every operator: its types, and how it runs."""

import builtins
import functools
import re
from collections.abc import Sequence

import jax
import numpy as np
from jax.core import ShapedArray
from jax.extend import core
from jax.extend.mlir import lower_with_sharding_in_types
from jax.interpreters import mlir

from pyops._bridges.jax.lowering import PLATFORMS, call_handler
from pyops._bridges.jax.operation import Constant, Operation
from pyops._bridges.jax.sharding import Cuts, call_by_types, call_in_shards, used_axes, with_devices
from pyops._native.plan import Plan
from pyops._native.status import CudaError

# As the handler words it.
_FAILURE = re.compile(r"pyops (\w+Error): ([^\n]*)")


def new_primitive(name: str) -> core.Primitive:
    primitive = core.Primitive(name)
    primitive.multiple_results = True
    return primitive


#: Its operands are an Operation's arrays, and its results those that are not left out.
OPERATOR = new_primitive("pyops")


def result_types(*arrays: ShapedArray, operation: Operation) -> list[ShapedArray]:
    results = operation.infer(arrays)
    Plan(operation.record(results, arrays))  # what only the library checks fails now, too
    present = [each for each in results if each is not None]

    like = next((each for each in arrays if not each.sharding.mesh.empty), arrays[0])
    shardings: Sequence[jax.sharding.NamedSharding | None] = [None] * len(present)
    if not (mesh := like.sharding.mesh).empty:
        cuts = Cuts(operation, arrays)
        specs = [None] * len(present) + [each.sharding.spec for each in arrays]
        if any(each and each.unreduced for each in specs):
            raise TypeError("an input is unreduced; reshard it, so that its parts are summed")
        shardings = cuts.shardings(mesh, cuts.spreads(mesh, specs))
        # As in jax.numpy, an axis stays reduced unless the result is spread over it.
        reduced = frozenset().union(*[each.sharding.spec.reduced for each in arrays])
        shardings = [
            each.update(spec=each.spec.update(reduced=reduced - used_axes(each.spec)))
            for each in shardings
        ]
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
    types = context.avals_in
    mesh = next((each.sharding.mesh for each in types if not each.sharding.mesh.empty), None)
    is_typed = mesh is not None and mesh.explicit_axes and not mesh.auto_axes
    partitioned = None if is_typed else with_devices(context, platform, mesh)

    def call(*arrays: jax.Array) -> list[jax.Array]:
        if is_typed:
            return call_by_types(operation, platform, mesh, *arrays)
        if partitioned is not None and operation.shared_axes(arrays):
            return call_in_shards(operation, platform, *arrays)
        results = operation.infer(arrays)
        # XLA drops a call with empty results, and its checks too, unless it has an effect.
        is_empty = all(each is None or 0 in each.shape for each in results)
        is_kept = is_empty and operation.primitive.checks_values and partitioned is None
        return call_handler(operation, platform, results, *arrays, has_effect=is_kept)

    results = mlir.lower_fun(call)(partitioned or context, *values)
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
