"""Turns an Operation into a call of the library's one handler for XLA."""

import ctypes
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from pyops._bridges.jax.operation import Operation
from pyops._core.spec import Spec
from pyops._native.library import VERSION, function
from pyops._native.plan import CPU, Plan
from pyops._native.status import fetch

#: JAX's names for them in lowering rules, and XLA's.
PLATFORMS = {"cpu": "cpu", "cuda": "CUDA"}

# Another version may read a record differently, so it must not find this one's programs.
_TARGET = f"pyops_{VERSION.replace('.', '_')}"

for _name in PLATFORMS.values():
    jax.ffi.register_ffi_target(
        _TARGET, jax.ffi.pycapsule(function("pyops_private_xla_handler")), _name
    )


def _packed_as(dtype: np.dtype[np.generic]) -> np.dtype[np.generic] | None:
    """XLA packs several such cells into a byte, where the library gives each its own."""
    bits = jax.dtypes.itemsize_bits(dtype)
    return jnp.dtype(f"uint{bits}") if bits < 8 and dtype != np.bool_ else None


def _unpacked(array: jax.Array) -> jax.Array:
    bits = _packed_as(array.dtype)
    return array if bits is None else jax.lax.bitcast_convert_type(array, bits).astype(np.uint8)


def call_handler(
    operation: Operation,
    platform: str,
    results: Sequence[Spec | None],
    *arrays: jax.Array,
    has_effect: bool = False,
) -> list[jax.Array]:
    """Compute those of `results` that are not None, from arrays on one device."""
    record = operation.record(results, arrays)
    attributes = {"record": record, "platform": platform.encode()}
    if operation.constants:
        attributes["values"] = b"".join(each.element for each in operation.constants)

    wanted = [(each.shape, np.dtype(each.dtype.numpy)) for each in results if each is not None]
    buffers = [(shape, np.uint8 if _packed_as(dtype) else dtype) for shape, dtype in wanted]
    plan, device = Plan(record), CPU if platform == "cpu" else 0
    if scratch := fetch(ctypes.c_int64, "pyops_plan_scratch_size", plan.handle, device):
        buffers.append(((scratch,), np.uint8))
        attributes["scratch"] = b"last"

    types = [jax.ShapeDtypeStruct(*each) for each in buffers]
    call = jax.ffi.ffi_call(_TARGET, types, has_side_effect=has_effect)
    found = []
    for result, (_, dtype) in zip(
        call(*map(_unpacked, arrays), **attributes), wanted, strict=False
    ):
        bits = _packed_as(dtype)
        found.append(jax.lax.bitcast_convert_type(result.astype(bits), dtype) if bits else result)
    return found
