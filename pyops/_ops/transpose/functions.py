"""`transpose`."""

import struct
from collections.abc import Sequence

from pyops._arguments import Integers, as_permutation
from pyops._core.casts import as_dtype, dtype_name, require_safe_cast
from pyops._core.invoke import invoke
from pyops._core.libraries import Array, Blocks, Namespace, Saved
from pyops._core.operands import Operand
from pyops._core.parser import Parsed, Parser
from pyops._core.primitive import Primitive, SharedAxis
from pyops._core.signatures import like_x
from pyops._core.spec import Spec
from pyops._native.dtypes import ElementType
from pyops._native.layout import Layout
from pyops._native.records import pack


@like_x
def transpose(
    x: object,
    axes: Integers | None = None,
    *,
    dtype: object = None,
    out: object = None,
    stream: object = None,
) -> object:
    """Put an array's axes in another order, as new C-ordered memory, and cast it on the way.

    Parameters
    ----------
    x : array_like
        Of any fixed-size dtype, with any strides.
    axes : sequence of int, optional
        Axis k of the result is axis ``axes[k]`` of `x`. By default they are reversed.
    dtype : dtype, optional
        The result's. A cast that could wrap, or drop a fraction or an imaginary part, is refused.
    out : array, optional
        Receives the result. It must have the result's shape and dtype, and not overlap `x`.
    stream : stream or int, optional
        The CUDA stream to allocate and run on, instead of the current one.

    Returns
    -------
    array
        Of the same kind as `x`, on the same device.

    Examples
    --------
    >>> pyops.transpose(np.array([[1, 2, 3], [4, 5, 6]]), dtype="float32")
    array([[1., 4.],
           [2., 5.],
           [3., 6.]], dtype=float32)
    """
    return invoke(_transpose, (x,), (axes, dtype_name(dtype)), out, stream)


@Parser
def _transpose(x: Operand, axes: object, dtype: object) -> Parsed:
    rank = len(x.shape)
    order = tuple(range(rank))[::-1] if axes is None else as_permutation(axes, rank, "axes")
    wanted = as_dtype(dtype, x.dtype)
    return Transpose(order, None if wanted == x.dtype else wanted), (x,)


def inverse(axes: Sequence[int]) -> tuple[int, ...]:
    return tuple(sorted(range(len(axes)), key=axes.__getitem__))


class Transpose(Primitive):
    axes: tuple[int, ...]
    dtype: ElementType | None  # None for that of x

    name = "transpose"
    inputs = linear_in = ("x",)
    only_moves = True

    def shared_axes(self, results: Sequence[Spec | None], x: Spec) -> Sequence[SharedAxis]:
        return [(k, axis) for k, axis in enumerate(self.axes) if x.shape[axis] > 1]

    def infer(self, x: Spec) -> Spec:
        require_safe_cast("x", x.dtype, self.dtype or x.dtype)
        return Spec(tuple([x.shape[axis] for axis in self.axes]), self.dtype or x.dtype)

    def record(self, out: Layout, x: Layout) -> bytes:
        return pack("transpose", x, out, struct.pack(f"{len(self.axes)}i", *self.axes))

    def on_masks(self) -> "Transpose":
        return Transpose(self.axes, None)

    def vjp(self, xp: Namespace, grad: Array, x: Saved) -> Sequence[Array]:
        is_real = xp.dtype(grad).kind == "complex" and x.dtype.kind != "complex"
        back = Transpose(inverse(self.axes), None if self.dtype is None else x.dtype)
        return [xp.bind(back, grad.real if is_real else grad)]

    def batched(self, xp: Namespace, x: Array) -> Array:
        return xp.bind(Transpose((0, *[axis + 1 for axis in self.axes]), self.dtype), x)

    def decompose(self, xp: Namespace, x: Array) -> Array:
        return xp.astype(xp.permute_dims(x, self.axes), self.dtype or xp.dtype(x))

    def chunked(self, blocks: Blocks, x: Array) -> Array:
        copy = Transpose(tuple(range(x.ndim)), self.dtype)
        return blocks.map(copy, blocks.permute_dims(x, self.axes))[0]
