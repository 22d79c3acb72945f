"""`pad_batch`. Its Primitives are in batch_primitives.py."""

from collections.abc import Iterable
from functools import partial
from typing import Literal, overload

from pyops._arguments import Integers, as_items, per_axis
from pyops._arrays.kind import HostArray
from pyops._core import operands
from pyops._core.casts import as_dtype, dtype_name
from pyops._core.invoke import Stage, Staged, invoke
from pyops._core.operands import Operand
from pyops._core.options import is_plain, plain
from pyops._core.signatures import ArrayT
from pyops._core.spec import largest
from pyops._native.dtypes import ElementType
from pyops._native.layout import Shape
from pyops._ops.batch_primitives import PadBatch, PadBatchWithMask
from pyops._ops.batch_shortcuts import Resize, remember, repeat
from pyops._ops.pad_arguments import (
    IndexModes,
    Sides,
    Targets,
    as_lengths,
    as_modes,
    as_padded_axes,
    as_side,
)
from pyops._ops.pad_constant import as_constant, constant_input
from pyops._ops.rows import castable_rows, listed_rows


@overload
def pad_batch(
    arrays: Iterable[ArrayT],
    shape: Targets = None,
    mode: IndexModes = "constant",
    constant: object = None,
    *,
    axes: Integers | None = None,
    side: Sides = "after",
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
        Of one rank and device. They are promoted to one dtype, on which an empty list has no say.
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
    rows = tuple(arrays) if type(arrays) is list else listed_rows(arrays, "arrays")
    options = shape, mode, axes, side, multiple_of, return_mask, return_lengths
    result = repeat(rows, options, dtype, constant, out, stream) if rows else None
    return _pad_anew(rows, options, dtype, constant, out, stream) if result is None else result


def _pad_anew(
    rows: tuple[object, ...],
    options: tuple[object, ...],
    dtype: object,
    constant: object,
    out: object,
    stream: object,
) -> object:
    if not is_plain(options):
        options = tuple(map(plain, options, _pad_batch.names[3:]))
        result = repeat(rows, options, dtype, constant, out, stream) if rows else None
        if result is not None:
            return result
    _, mode, _, _, _, has_mask, has_lengths = options
    wanted = [True, bool(has_mask), bool(has_lengths)]
    if out is not None and sum(wanted) > 1:
        if not isinstance(out, (tuple, list)) or len(out) != sum(wanted):
            raise TypeError(f"out must have {sum(wanted)} entries, each an array or None")
        given = iter(out)
        out = tuple([next(given) if each else None for each in wanted])
    named = plain(dtype_name(dtype), "dtype")
    arrays, common = castable_rows(rows, "arrays", constant, named, stream)
    fill = None if constant is None else as_constant(constant, mode)
    result = invoke(_pad_batch, (arrays, fill), (common, *options), out, stream)
    remember(rows, options, dtype, constant, partial(_for_any_extents, named, options))
    return tuple([each for each in result if each is not None]) if sum(wanted) > 1 else result


@Stage
def _pad_batch(
    arrays: list[Operand],
    constant: Operand | operands.Literal | None,
    dtype: ElementType | None,
    shape: object,
    mode: object,
    axes: object,
    side: object,
    multiple_of: object,
    return_mask: object,
    return_lengths: object,
) -> Staged:
    rank = len(arrays[0].shape)
    shapes = [each.shape for each in arrays if len(each.shape) == rank]
    longest = tuple([largest(*extents) for extents in zip(*shapes, strict=True)])
    options = shape, mode, axes, side, multiple_of, return_mask, return_lengths
    fill = constant_input(constant, mode, dtype or arrays[0].dtype)
    return _primitive(longest, dtype, options), (*arrays, fill)


def _primitive(longest: Shape, dtype: ElementType | None, options: tuple[object, ...]) -> PadBatch:
    shape, mode, axes, side, multiple_of, has_mask, has_lengths = options
    chosen = as_padded_axes(axes, len(longest))
    fields = (
        tuple([axis - len(longest) for axis in chosen]),
        tuple(as_lengths([longest[axis] for axis in chosen], shape, multiple_of)),
        tuple(map(as_side, per_axis(side, len(chosen), "side"))),
        tuple(as_modes(mode, len(chosen))),
        dtype,
    )
    if has_mask or has_lengths:
        return PadBatchWithMask(*fields, bool(has_mask), bool(has_lengths))
    return PadBatch(*fields)


def _for_any_extents(
    dtype: object, options: tuple[object, ...], first: Shape, own: ElementType
) -> tuple[PadBatch, Resize | None]:
    batch = _primitive(first, as_dtype(dtype, own), options)
    shape, multiple_of = plain(options[0], "shape"), plain(options[4], "multiple_of")  # copies

    def resize(longest: Shape) -> Shape:
        lengths = as_lengths([longest[axis] for axis in batch.axes], shape, multiple_of)
        chosen = dict(zip(batch.axes, lengths, strict=True))
        return tuple([chosen.get(axis, n) for axis, n in enumerate(longest, -len(longest))])

    return batch, None if shape is None and set(as_items(multiple_of)) == {1} else resize
