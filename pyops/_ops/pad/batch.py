"""`pad_batch`. Its Primitives are in batch_primitives.py."""

from collections.abc import Iterable
from itertools import compress
from typing import Literal, overload

from pyops._arguments import Integers, as_worked_axes, per_axis
from pyops._arrays.kind import HostArray
from pyops._core.casts import as_dtype, dtype_name
from pyops._core.invoke import invoke
from pyops._core.operands import Operand, Static
from pyops._core.options import plain
from pyops._core.parser import Parsed, Parser
from pyops._core.signatures import ArrayT
from pyops._core.spec import Ragged, Spec
from pyops._ops.constants import as_constant, constant_input
from pyops._ops.lists import as_rows
from pyops._ops.modes import IndexModes, as_modes
from pyops._ops.pad.batch_primitives import PadBatch, PadBatchWithMask
from pyops._ops.targets import Sides, Targets, as_side, as_targets


@overload
def pad_batch(
    arrays: Iterable[ArrayT],
    shape: Targets = None,
    mode: IndexModes = "constant",
    constant: object = None,
    *,
    axes: Integers | None = None,
    side: Sides = "after",
    trim: Sides | None = None,
    multiple_of: Integers = 1,
    dtype: object = None,
    return_mask: Literal[False] = False,
    return_lengths: Literal[False] = False,
    out: object = None,
    stream: object = None,
) -> ArrayT: ...
@overload
def pad_batch(
    arrays: Iterable[object],
    shape: Targets = None,
    mode: IndexModes = "constant",
    constant: object = None,
    *,
    axes: Integers | None = None,
    side: Sides = "after",
    trim: Sides | None = None,
    multiple_of: Integers = 1,
    dtype: object = None,
    return_mask: Literal[False] = False,
    return_lengths: Literal[False] = False,
    out: object = None,
    stream: object = None,
) -> HostArray: ...
@overload
def pad_batch(
    arrays: Iterable[ArrayT],
    shape: Targets = None,
    mode: IndexModes = "constant",
    constant: object = None,
    *,
    axes: Integers | None = None,
    side: Sides = "after",
    trim: Sides | None = None,
    multiple_of: Integers = 1,
    dtype: object = None,
    return_mask: bool = False,
    return_lengths: bool = False,
    out: object = None,
    stream: object = None,
) -> tuple[ArrayT, ...]: ...
@overload
def pad_batch(
    arrays: Iterable[object],
    shape: Targets = None,
    mode: IndexModes = "constant",
    constant: object = None,
    *,
    axes: Integers | None = None,
    side: Sides = "after",
    trim: Sides | None = None,
    multiple_of: Integers = 1,
    dtype: object = None,
    return_mask: bool = False,
    return_lengths: bool = False,
    out: object = None,
    stream: object = None,
) -> tuple[HostArray, ...]: ...
def pad_batch(
    arrays: Iterable[object],
    shape: Targets = None,
    mode: IndexModes = "constant",
    constant: object = None,
    *,
    axes: Integers | None = None,
    side: Sides = "after",
    trim: Sides | None = None,
    multiple_of: Integers = 1,
    dtype: object = None,
    return_mask: bool = False,
    return_lengths: bool = False,
    out: object = None,
    stream: object = None,
) -> object:
    """Pad or trim arrays to one shape, and stack them along a new first axis.

    Parameters
    ----------
    arrays : sequence of array_like
        Of one rank and device. They are promoted to one dtype, on which an empty one has no say.
    shape : int or sequence of int or None, optional
        One length, or one for each of `axes`. ``None`` stands for the largest among the arrays.
    mode, constant, out, stream
        As in `pad`. The mode is an index mode, or one per axis.
    axes : int or sequence of int, optional
        The axes to pad, counted without the batch axis; by default all. On the others the arrays
        must agree.
    side : {"after", "before", "center"} or sequence of those, optional
        Where cells are added or trimmed. With ``"center"`` an odd one is after.
    trim : {"after", "before", "center"} or sequence of those, optional
        Where an array that is too long is cut; by default on its `side`.
    multiple_of : int or sequence of int, optional
        The lengths are rounded up to a multiple of this.
    dtype : dtype, optional
        The result's, instead of the promoted one. A cast that would drop a fraction or an
        imaginary part is refused. So is one that could wrap, unless the integers are in lists or
        ndarrays and all fit.
    return_mask, return_lengths : bool, optional
        Whether to return those too. `out` then has an entry, perhaps ``None``, for each result.

    Returns
    -------
    batch : array
        Of the same kind as the first array, on the same device.
    mask : array of bool
        True on the arrays' own cells. It has the batch axis and the padded ones.
    lengths : array of int64
        The cells that were kept of each array: of shape (B,) for one padded axis, and otherwise
        with a column for each of `axes`.

    Examples
    --------
    >>> pyops.pad_batch([np.array([1, 2, 3]), np.array([4])], side="before", multiple_of=4)
    array([[0, 1, 2, 3],
           [0, 0, 0, 4]])
    >>> batch, mask, lengths = pyops.pad_batch([[5, 0], [7]], return_mask=True, return_lengths=True)
    >>> mask
    array([[ True,  True],
           [ True, False]])
    >>> lengths
    array([2, 1])
    """
    named = dtype if dtype is None else plain(dtype_name(dtype), "dtype")
    rows, common = as_rows(arrays, "arrays", named, stream, constant, out)
    if constant is not None:
        constant = as_constant(constant, mode)
    options = common, shape, mode, axes, side, trim, multiple_of, return_mask, return_lengths
    if not (return_mask or return_lengths):
        return invoke(_pad_batch, (rows, constant), options, out, stream)
    wanted = [True, bool(return_mask), bool(return_lengths)]
    if out is not None:
        if not isinstance(out, (tuple, list)) or len(out) != sum(wanted):
            raise TypeError(f"out must have {sum(wanted)} entries, each an array or None")
        given = iter(out)
        out = tuple([next(given) if each else None for each in wanted])
    return tuple(compress(invoke(_pad_batch, (rows, constant), options, out, stream), wanted))


@Parser
def _pad_batch(
    arrays: list[Operand],
    constant: Operand | Static | None,
    dtype: object,
    shape: object,
    mode: object,
    axes: object,
    side: object,
    trim: object,
    multiple_of: object,
    return_mask: object,
    return_lengths: object,
) -> Parsed:
    rank = len(arrays[0].shape)
    chosen = as_worked_axes(axes, rank)
    targets = as_targets(len(chosen), shape, multiple_of)
    sides = tuple(map(as_side, per_axis(side, len(chosen), "side")))
    trims = (
        sides
        if trim is None
        else tuple([as_side(each, name="trim") for each in per_axis(trim, len(chosen), "trim")])
    )
    modes = tuple(as_modes(mode, len(chosen)))
    common = None if dtype is None else as_dtype(dtype, arrays[0].dtype)
    from_the_end = tuple([axis - rank for axis in chosen])

    def define(rows: Ragged, constant: Spec | None) -> PadBatch:
        lengths = tuple(targets([rows.largest[axis] for axis in chosen]))
        fields = from_the_end, lengths, sides, trims, modes, common
        if return_mask or return_lengths:
            return PadBatchWithMask(*fields, bool(return_mask), bool(return_lengths))
        return PadBatch(*fields)

    return define, (*arrays, constant_input(constant, mode, common or arrays[0].dtype))
