"""Gives JAX arrays another dtype, and lets no value change silently."""

import math

import jax
import jax.numpy as jnp
import numpy as np

from pyops._bridges.jax.equation import OPERATOR
from pyops._bridges.jax.operation import ARRAY, Operation
from pyops._core.primitive import Primitive
from pyops._core.scalars import encode_scalar
from pyops._core.spec import Spec
from pyops._native import records
from pyops._native.dtypes import ElementType, NumpyDType
from pyops._native.layout import Layout


class Require(Primitive):
    """Copies some flags, and makes the program fail unless all are true. It is no operator."""

    message: str

    inputs = ("flags",)
    checks_values = True

    def infer(self, flags: Spec) -> Spec:
        return flags

    def record(self, out: Layout, flags: Layout) -> bytes:
        return records.pack("require", out.nbytes, self.message.encode())

    @property
    def along(self) -> tuple[int, ...]:
        return ()


def _is_inexact(dtype: NumpyDType) -> bool:
    return bool(jnp.issubdtype(dtype, jnp.inexact))


def _range(dtype: NumpyDType) -> tuple[float, float]:
    if dtype == np.bool_:
        return 0, 1
    if _is_inexact(dtype):
        return float(jnp.finfo(dtype).min), float(jnp.finfo(dtype).max)
    return int(jnp.iinfo(dtype).min), int(jnp.iinfo(dtype).max)


def _fits(x: jax.Array, target: NumpyDType) -> jax.Array | None:
    """Which cells the dtype can hold, if not all that are possible. Rounding is no loss."""
    (least, most), (low, high) = _range(x.dtype), _range(target)
    if target == np.bool_:
        return None
    if low <= least and most <= high and (_is_inexact(target) or not _is_inexact(x.dtype)):
        return None
    if not _is_inexact(x.dtype) and not _is_inexact(target):
        return (x >= np.array(max(low, least), x.dtype)) & (x <= np.array(min(high, most), x.dtype))
    x = jax.lax.stop_gradient(x if _is_inexact(x.dtype) and x.itemsize >= 4 else x.astype("f4"))
    if not _is_inexact(target):
        return (jnp.trunc(x) >= float(low)) & (x < float(high + 1))
    # Half a step past the largest number. XLA may skip a cast and its way back, so none is tried.
    limit = high + math.ldexp(float(jnp.finfo(target).eps), math.frexp(high)[1] - 2)
    real, imaginary = [(abs(part) < limit) | ~jnp.isfinite(part) for part in (x.real, x.imag)]
    return real & imaginary


def exactly(x: jax.Array, dtype: ElementType, name: str) -> jax.Array:
    """A value that does not fit is an error: at once, or of the program if it is traced."""
    target = np.dtype(dtype.numpy)
    if x.dtype.kind == "c" and dtype.kind not in ("complex", "bool"):
        raise TypeError(f"{name} has dtype {x.dtype}, and dtype {dtype} has no imaginary part")
    fits = _fits(x, target)
    if isinstance(fits, jax.core.Tracer):
        require = Require(f"{name} holds a value that is out of range for dtype {dtype}")
        (checked,) = OPERATOR.bind(fits.all(), operation=Operation(require, (ARRAY,), False))
        x = jnp.where(checked, x, np.zeros((), x.dtype))  # XLA drops a check that nothing uses
    elif fits is not None and not fits.all():
        encode_scalar(np.asarray(jax.lax.stop_gradient(x))[~np.asarray(fits)][0], dtype, name)
    return x.astype(target)
