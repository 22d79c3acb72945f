"""Keeps arrays sharded along the axes that an operator leaves alone."""

import dataclasses
import functools
import hashlib
import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

import jax
import numpy as np
from jax.experimental.custom_partitioning import (
    ArrayMapping,
    SdyShardingRule,
    custom_partitioning,
)
from jax.interpreters import mlir
from jax.sharding import AbstractMesh, Mesh, NamedSharding, PartitionSpec

from pyops._arrays.jax_arrays import Shaped
from pyops._bridges.jax.lowering import call_handler
from pyops._bridges.jax.operation import Operation
from pyops._native.dtypes import FLOAT32, ElementType, element_type
from pyops._native.layout import Shape
from pyops._native.library import VERSION

#: The names of the mesh's axes that one axis of an array is spread over.
Spread: TypeAlias = tuple[str, ...]


def partitions_of(spec: PartitionSpec) -> tuple[Spread | str | None, ...]:
    """JAX 0.10.0 has no such attribute, and later ones refuse to iterate over some specs."""
    return tuple(getattr(spec, "partitions", spec))


def _spread_of(spec: PartitionSpec, axis: int) -> Spread:
    entry = partitions_of(spec)[axis] if axis < len(spec) else None
    return entry if isinstance(entry, tuple) else (entry,) if entry else ()


def used_axes(spec: PartitionSpec) -> set[str]:
    return {name for axis in range(len(spec)) for name in _spread_of(spec, axis)}


class Cuts:
    """How a call is cut over a mesh. Its operands are counted with the results first."""

    def __init__(self, operation: Operation, arrays: Sequence[Shaped]) -> None:
        self.operation = operation
        self.results = operation.infer(arrays)
        self.shapes: list[Shape] = [each.shape for each in self.results if each is not None]
        self.result_count = len(self.shapes)
        self.shapes += [each.shape for each in arrays]
        self.axes = operation.shared_axes(arrays)

    def spreads(
        self, mesh: Mesh | AbstractMesh, specs: Sequence[PartitionSpec | None]
    ) -> list[Spread]:
        """For each shared axis, follow the first operand that is spread evenly along it."""
        chosen: list[Spread] = []
        for places in self.axes:
            taken = {name for spread in chosen for name in spread}
            chosen.append(())
            for axis, spec, shape in zip(places, specs, self.shapes, strict=True):
                names = () if axis is None or spec is None else _spread_of(spec, axis)
                if not names:
                    continue
                parts = math.prod(mesh.shape[name] for name in names)
                # An uneven last shard is filled up with anything, such as bad indices.
                if taken.isdisjoint(names) and shape[axis or 0] % parts == 0:
                    chosen[-1] = names
                    break
        return chosen

    def shardings(
        self, mesh: Mesh | AbstractMesh, spreads: Sequence[Spread]
    ) -> list[NamedSharding]:
        specs: list[list[Spread | None]] = [[None] * len(shape) for shape in self.shapes]
        for places, spread in zip(self.axes, spreads, strict=True):
            for spec, axis in zip(specs, places, strict=True):
                if axis is not None:
                    spec[axis] = spread or None
        return [NamedSharding(mesh, PartitionSpec(*spec)) for spec in specs]

    def on_shard(
        self,
        platform: str,
        spreads: Sequence[Spread],
        mesh: Mesh | AbstractMesh,
        *parts: jax.Array,
    ) -> list[jax.Array]:
        """One device's work. A result that lacks a spread axis is summed over the devices."""
        shapes = [list(shape) for shape in self.shapes]
        for places, names in zip(self.axes, spreads, strict=True):
            for shape, axis in zip(shapes, places, strict=True):
                if axis is not None:
                    shape[axis] //= math.prod(mesh.shape[name] for name in names)
        own = map(tuple, shapes)
        results = [each and each._replace(shape=next(own)) for each in self.results]
        dtypes = [each.dtype.numpy for each in results if each is not None]
        sums = [
            tuple(
                [
                    n
                    for places, names in zip(self.axes, spreads, strict=True)
                    if places[k] is None
                    for n in names
                ]
            )
            for k in range(self.result_count)
        ]
        if any(sums):  # a half type is rounded once, after that sum
            results = [each and each._replace(dtype=_summed_as(each.dtype)) for each in results]
            parts = tuple([x.astype(_summed_as(element_type(x.dtype)).numpy) for x in parts])
        found = call_handler(self.operation, platform, results, *parts)
        return [
            (jax.lax.psum(part, names) if names else part).astype(dtype)
            for part, names, dtype in zip(found, sums, dtypes, strict=True)
        ]

    def rule(self) -> SdyShardingRule:
        """The shared axes in the terms of XLA's propagation of shardings, and then a label's."""
        names = [[f"own{k}_{a}" for a in range(len(s))] for k, s in enumerate(self.shapes)]
        for number, places in enumerate(self.axes):
            for own, axis in zip(names, places, strict=True):
                if axis is not None:
                    own[axis] = f"shared{number}"
        mappings = [ArrayMapping(*own) for own in (*names, ["label"])]
        return SdyShardingRule(
            tuple(mappings[self.result_count :]), tuple(mappings[: self.result_count])
        )


def _summed_as(dtype: ElementType) -> ElementType:
    return FLOAT32 if dtype.kind == "float" and dtype.size == 2 else dtype


def call_by_types(
    operation: Operation, platform: str, mesh: AbstractMesh, *arrays: jax.Array
) -> list[jax.Array]:
    """Run the handler on each device's part, where the arrays' types say how they are spread."""
    cuts = Cuts(operation, arrays)
    count = cuts.result_count
    spreads = cuts.spreads(mesh, [None] * count + [jax.typeof(x).sharding.spec for x in arrays])
    shardings = cuts.shardings(mesh, spreads)
    specs = [each.spec for each in shardings]
    with jax.sharding.use_abstract_mesh(mesh):
        found: list[jax.Array] = jax.shard_map(
            functools.partial(cuts.on_shard, platform, spreads, mesh),
            in_specs=tuple(specs[count:]),
            out_specs=specs[:count],
            axis_names=set(mesh.explicit_axes),
            check_vma=False,
        )(*map(jax.sharding.reshard, arrays, specs[count:]))
    return found


def with_devices(
    context: mlir.LoweringRuleContext, platform: str, mesh: AbstractMesh | None
) -> mlir.LoweringRuleContext | None:
    """Return the context for `call_in_shards`, or None if XLA has nothing to partition.

    custom_partitioning asks for the program's devices and mesh, which JAX does not hand to a
    lowering rule. Of the devices only the count matters to it. Axes of 2 can express any sharding
    over a power of two, so there the inputs need not show their `mesh`.
    """
    module = context.module_context
    count = getattr(module.axis_context, "num_devices", 1)
    if count.bit_count() == 1:
        halves = range(count.bit_length() - 1)
        mesh = AbstractMesh((2,) * len(halves), tuple([f"half{k}" for k in halves]))
    if count == 1 or mesh is None or len(devices := tuple(jax.devices(platform)[:count])) < count:
        return None
    axes = dataclasses.replace(module.axis_context, device_assignment=devices, abstract_mesh=mesh)
    return context.replace(module_context=module.replace(axis_context=axes))


def call_in_shards(operation: Operation, platform: str, *arrays: jax.Array) -> list[jax.Array]:
    """The same, where XLA chooses that. Along any other axis, it gathers the arrays first."""
    cuts = Cuts(operation, arrays)
    count = cuts.result_count

    def partition(
        mesh: Mesh, inputs: Sequence[jax.ShapeDtypeStruct], outs: Sequence[jax.ShapeDtypeStruct]
    ) -> tuple[Mesh, Callable[..., object], list[NamedSharding], tuple[NamedSharding, ...]]:
        specs = [getattr(each.sharding, "spec", None) for each in (*outs, *inputs[:-1])]
        spreads = cuts.spreads(mesh, specs)
        shardings = cuts.shardings(mesh, spreads)

        def on_shard(*operands: jax.Array) -> list[jax.Array]:
            with jax.sharding.use_abstract_mesh(AbstractMesh((), ())):  # not the caller's
                return cuts.on_shard(platform, spreads, mesh, *operands[:-1])

        whole = NamedSharding(mesh, PartitionSpec())
        return mesh, on_shard, shardings[:count], (*shardings[count:], whole)

    call = custom_partitioning(
        lambda *operands: call_handler(operation, platform, cuts.results, *operands[:-1])
    )
    call.def_partition(partition, lambda *given: partition(*given)[2], sharding_rule=cuts.rule())
    # JAX's cache of programs sees nothing of `partition`, and must yet tell operations apart.
    label = hashlib.sha256(operation.record(cuts.results, arrays))
    label.update(repr((VERSION, operation.constants)).encode())
    found: list[jax.Array] = call(*arrays, np.frombuffer(label.digest(), np.uint8))
    return found
