"""`fill_halo`."""

from collections.abc import Sequence
from typing import Any

from pyops._native.dim_info import DimInfo, dims_plan
from pyops._ops.call import Call, Job
from pyops._ops.operands import native_dtype
from pyops._ops.pad_arguments import parse_pads
from pyops._ops.pad_constant import PLAIN_TYPES, constant_options
from pyops._ops.shortcuts import invoke_with


def fill_halo(
    a: Any,
    pad_width: Any,
    mode: str | Sequence[str] = "constant",
    constant: Any = None,
    *,
    axes: int | Sequence[int] | None = None,
    stream: Any = None,
) -> Any:
    """Write the outer cells of an array, in place, as padding of its interior.

    The corners are included, and no other cell is written. The cost follows the halo's size.

    Parameters
    ----------
    a : array
        Writable, of any fixed-size dtype, with any strides.
    pad_width : int, sequence or dict
        The halo's widths, in the forms that `pad` takes. They must leave some interior.
    mode, constant, axes, stream
        As in `pad`. The mode is an index mode, or one per axis.

    Returns
    -------
    array
        `a` itself.

    Examples
    --------
    >>> pyops.fill_halo(np.array([0, 1, 2, 3, 0]), 1, "wrap")
    array([3, 1, 2, 3, 1])
    """
    if type(constant) in PLAIN_TYPES:
        return invoke_with(_prepare, (a,), (constant, pad_width, mode, axes), a, stream)
    return invoke_with(_prepare, (a, constant), (pad_width, mode, axes), a, stream)


def _prepare(call: Call, a: Any, constant: Any, pad_width: Any, mode: Any, axes: Any) -> Job:
    shape, strides, dtype = call.in_place("a", a)
    dims = []
    for axis, pad in enumerate(parse_pads(len(shape), pad_width, mode, axes)):
        if min(pad.before, pad.after) < 0:
            raise ValueError(f"pad_width {pad[:2]} is negative on axis {axis}; a halo cannot crop")
        interior = max(shape[axis] - pad.before - pad.after, 0)
        dims.append(DimInfo(interior, strides[axis], strides[axis], *pad))
    options = constant_options(call, constant, mode, dtype)
    return Job(dims_plan("pyops_fill_halo_plan", dims, native_dtype(dtype), options))
