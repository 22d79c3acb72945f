"""Keeps arrays sharded along the axes that an operator leaves alone."""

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
from jax.sharding import AbstractMesh, Mesh, NamedSharding, PartitionSpec

from pyops._arrays.jax_arrays import Shaped
from pyops._bridges.jax.lowering import call_handler
from pyops._bridges.jax.operation import Operation
from pyops._native.layout import Shape
from pyops._native.library import VERSION

#: The names of the mesh's axes that one axis of an array is spread over.
Spread: TypeAlias = tuple[str, ...]


class Cuts:
    """How a call is cut over a mesh. Its operands are counted with the results first."""

    def __init__(self, operation: Operation, arrays: Sequence[Shaped]) -> None:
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
                if axis is None or spec is None or axis >= len(spec) or not spec[axis]:
                    continue
                names = spec[axis] if isinstance(spec[axis], tuple) else (spec[axis],)
                parts = math.prod(mesh.shape[name] for name in names)
                # An uneven last shard is filled up with anything, such as bad indices.
                if taken.isdisjoint(names) and shape[axis] % parts == 0:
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


def call_in_shards(operation: Operation, platform: str, *arrays: jax.Array) -> list[jax.Array]:
    """Run the handler on each device's part. Along any other axis, XLA gathers the arrays first."""
    cuts = Cuts(operation, arrays)
    count = cuts.result_count

    def partition(
        mesh: Mesh, inputs: Sequence[jax.ShapeDtypeStruct], outs: Sequence[jax.ShapeDtypeStruct]
    ) -> tuple[Mesh, Callable[..., object], list[NamedSharding], tuple[NamedSharding, ...]]:
        specs = [getattr(each.sharding, "spec", None) for each in (*outs, *inputs[:-1])]
        spreads = cuts.spreads(mesh, specs)
        shardings = cuts.shardings(mesh, spreads)
        shapes = map(NamedSharding.shard_shape, shardings, cuts.shapes)
        results = [each and each._replace(shape=next(shapes)) for each in cuts.results]

        def on_shard(*operands: jax.Array) -> list[jax.Array]:
            parts = call_handler(operation, platform, results, *operands[:-1])
            for places, spread in zip(cuts.axes, spreads, strict=True):
                for k, part in enumerate(parts):
                    if spread and places[k] is None:
                        parts[k] = jax.lax.psum(part, spread)
            return parts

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
