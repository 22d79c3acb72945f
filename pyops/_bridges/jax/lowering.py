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


def _packed_bits(dtype: np.dtype[np.generic]) -> int:
    """XLA packs several such cells into a byte, where the library gives each its own. Or 0."""
    bits = jax.dtypes.itemsize_bits(dtype)
    return bits if bits < 8 and dtype != np.bool_ else 0


def _six_bit_values(dtype: np.dtype[np.generic]) -> jax.Array:
    """No integer has six bits, so such floats go by their values. The positive half rises."""
    return jnp.asarray(np.arange(64, dtype=np.uint8).view(dtype).astype(np.float32))


def _unpacked(array: jax.Array) -> jax.Array:
    bits = _packed_bits(array.dtype)
    if bits == 6:
        values = array.astype(np.float32)
        codes = jnp.searchsorted(_six_bit_values(array.dtype)[:32], abs(values))
        return jnp.where(jnp.signbit(values), codes + 32, codes).astype(np.uint8)
    return jax.lax.bitcast_convert_type(array, f"uint{bits}").astype(np.uint8) if bits else array


def _packed(array: jax.Array, dtype: np.dtype[np.generic]) -> jax.Array:
    bits = _packed_bits(dtype)
    if bits == 6:
        return _six_bit_values(dtype)[array].astype(dtype)
    return jax.lax.bitcast_convert_type(array.astype(f"uint{bits}"), dtype) if bits else array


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
    buffers = [(shape, np.uint8 if _packed_bits(dtype) else dtype) for shape, dtype in wanted]
    plan, device = Plan(record), CPU if platform == "cpu" else 0
    if scratch := fetch(ctypes.c_int64, "pyops_plan_scratch_size", plan.handle, device):
        buffers.append(((scratch,), np.uint8))
        attributes["scratch"] = b"last"

    types = [jax.ShapeDtypeStruct(*each) for each in buffers]
    call = jax.ffi.ffi_call(_TARGET, types, has_side_effect=has_effect)
    found = call(*map(_unpacked, arrays), **attributes)
    return [_packed(each, dtype) for each, (_, dtype) in zip(found, wanted, strict=False)]
