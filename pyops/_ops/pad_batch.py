"""`pad_batch`."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from pyops._native.dim_info import RECORD
from pyops._native.plan import Plan
from pyops._ops.arguments import as_axes, as_integer
from pyops._ops.call import Call, Job
from pyops._ops.operands import native_dtype
from pyops._ops.pad_arguments import cells_before, parse_modes, parse_sides, parse_targets, per_axis
from pyops._ops.pad_constant import constant_options
from pyops._ops.routes import find_route, routed


def pad_batch(
    arrays: Iterable[Any],
    shape: int | Sequence[int | None] | None = None,
    mode: str | Sequence[str] = "constant",
    constant: Any = None,
    *,
    axes: int | Sequence[int] | None = None,
    side: str | Sequence[str] = "after",
    multiple_of: int | Sequence[int] = 1,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """Pad or trim arrays to one shape, and stack them along a new first axis.

    Parameters
    ----------
    arrays : sequence of array_like
        Of one rank, dtype and device.
    shape : int or sequence of int or None, optional
        One length, or one for each of `axes`. ``None`` stands for the largest among the arrays.
    mode, constant, out, stream
        As in `pad`. The mode is an index mode, or one per axis.
    axes : int or sequence of int, optional
        The axes to pad, counted without the batch axis; by default all. On the others the arrays
        must agree.
    side : {"after", "before", "center"} or sequence of those, optional
        Where cells are added or trimmed. With ``"center"`` an odd one is after.
    multiple_of : int or sequence of int, optional
        The lengths are rounded up to a multiple of this.

    Returns
    -------
    array
        Of the same kind as the first array, on the same device.

    Examples
    --------
    >>> pyops.pad_batch([np.array([1, 2, 3]), np.array([4])], side="before", multiple_of=4)
    array([[0, 1, 2, 3],
           [0, 0, 0, 4]])
    """
    arrays = list(arrays)  # keeps those of a generator alive
    arguments = arrays, constant, shape, mode, axes, side, multiple_of
    if route := find_route(_prepare, [*arrays, constant]):
        return route.run(arguments, out, stream)
    call = Call(out, stream)
    return call.run(_prepare(call, *arguments))


@routed("pad_batch")
def _prepare(
    call: Call,
    arrays: list[Any],
    constant: Any,
    shape: Any,
    mode: Any,
    axes: Any,
    side: Any,
    multiple_of: Any,
) -> Job:
    table = call.many_inputs("arrays", arrays)
    count, rank = table.shapes.shape
    dtype = call.lead.layout.dtype
    lengths, halves, modes = batch_geometry(table.shapes, shape, mode, axes, side, multiple_of)
    options = constant_options(call, constant, mode, dtype)
    batch_stride, *out_strides = call.result((count, *lengths), dtype).strides

    added = np.array(lengths, np.int64) - table.shapes
    before = cells_before(added, np.array(halves, np.int64))
    dims = np.zeros((count, rank, RECORD.size // 8), np.int64)
    for k, field in enumerate([table.shapes, table.strides, out_strides, before, added - before]):
        dims[:, :, k] = field
    dims.view(np.int32)[:, :, 10] = modes
    arguments = dims.ctypes.data, count, rank, native_dtype(dtype), batch_stride, options.record()
    return Job(Plan("pyops_pad_batch_plan", *arguments), table.pointers.tobytes())


class Geometry(NamedTuple):
    """For each axis but the batch's."""

    lengths: list[int]
    halves: list[int]  # see cells_before
    modes: list[int]


def batch_geometry(
    shapes: Any, shape: Any, mode: Any, axes: Any, side: Any, multiple_of: Any
) -> Geometry:
    """`shapes` is a table with a row for each array."""
    rank = shapes.shape[1]
    chosen = as_axes(axes, rank, "axes")
    geometry = Geometry(shapes.max(0).tolist(), [0] * rank, [0] * rank)
    for axis in set(range(rank)) - set(chosen):
        if (other := int((shapes[:, axis] != shapes[0, axis]).argmax())) > 0:
            raise ValueError(
                f"arrays[{other}] has length {shapes[other, axis]} on axis {axis}, which is not "
                f"padded, but arrays[0] has {shapes[0, axis]}"
            )
    count = len(chosen)
    multiples = [as_integer(n, "multiple_of") for n in per_axis(multiple_of, count, "multiple_of")]
    if min(multiples, default=1) < 1:
        raise ValueError(f"multiple_of is {multiple_of!r}; expected at least 1")
    settings = parse_targets(shape, count), parse_sides(side, count), parse_modes(mode, count)
    for axis, multiple, target, halves, code in zip(chosen, multiples, *settings, strict=True):
        length = geometry.lengths[axis] if target is None else target
        geometry.lengths[axis] = length + -length % multiple
        geometry.halves[axis], geometry.modes[axis] = halves, code
    return geometry
