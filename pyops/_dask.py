"""The route for Dask arrays: see `pyops._ops.routes`. Nothing here computes a chunk.

Where an operator may refuse its arguments or choose a dtype, it is tried on stand-ins of one cell.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import dask.array as da
import numpy as np

import pyops
from pyops._native.dim_info import CONSTANT, EDGE, REFLECT, WRAP
from pyops._ops.arguments import as_axes
from pyops._ops.index_sample import picked_shape
from pyops._ops.lrn import checked_window
from pyops._ops.pad import pads_to
from pyops._ops.pad_arguments import AxisPad, as_pairs, padded_shape, parse_pads
from pyops._ops.pad_keywords import given_keywords

_MODE_NAMES = "constant", "edge", "reflect", "symmetric", "wrap"

# A constant or edge pad may always have chunks this long, however short the array's own are.
_SHORTEST_LIMIT = 1024


def run(function: Callable[..., Any], arguments: tuple[Any, ...], out: Any, stream: Any) -> Any:
    if out is not None or stream is not None:
        raise TypeError("out and stream cannot be given with a Dask array")
    if any(isinstance(a, da.Array) and math.isnan(a.size) for a in arguments):
        raise ValueError("a Dask array has unknown chunk sizes; call compute_chunk_sizes()")
    return function(*arguments)


def _lazy(value: Any) -> Any:
    return value if np.isscalar(value) else da.asarray(value)


def _stand_in(value: Any) -> Any:
    return np.zeros((1,) * value.ndim, value.dtype) if isinstance(value, da.Array) else value


def _meta(like: Any, dtype: Any) -> Any:
    return da.utils.meta_from_array(like, dtype=dtype)


def _along(x: Any, axis: int, part: slice) -> Any:
    return x[(slice(None),) * axis + (part,)]


def _pad_end_chunks(x: Any, axis: int, widths: tuple[int, int], **options: Any) -> Any:
    sizes = list(x.chunks[axis])
    sizes[0] += widths[0]
    sizes[-1] += widths[1]
    last = len(sizes) - 1

    def pad_chunk(chunk: Any, block_id: Any = None) -> Any:
        own = widths[0] * (block_id[axis] == 0), widths[1] * (block_id[axis] == last)
        return pyops.pad(chunk, own, axes=axis, **options) if any(own) else chunk

    chunks = (*x.chunks[:axis], tuple(sizes), *x.chunks[axis + 1 :])
    return x.map_blocks(pad_chunk, chunks=chunks, meta=x._meta) if any(widths) else x


def _periodic_parts(x: Any, axis: int, mode: int, start: int, stop: int) -> Iterator[Any]:
    """Yield the cells from index `start` to `stop`, as slices of `x` or of its mirror image."""
    n, period = x.shape[axis], x
    if mode != WRAP:
        mirrored = flip(_along(x, axis, slice(1, -1)) if mode == REFLECT else x, axis)
        period = da.concatenate([x, mirrored], axis) if n > 2 or mode != REFLECT else x
    while start < stop:
        first = start % period.shape[axis]
        count = min(period.shape[axis] - first, stop - start)
        yield _along(period, axis, slice(first, first + count))
        start += count


def _flat_parts(x: Any, axis: int, side: int, width: int, limit: int, **options: Any) -> list[Any]:
    """A constant or edge pad, in chunks of at most `limit`."""
    edge = _along(x, axis, slice(-1, None) if side else slice(1))
    counts = [min(limit, width - done) for done in range(0, width, limit)]

    def part(count: int) -> Any:
        grown = _pad_end_chunks(edge, axis, (0, count) if side else (count, 0), **options)
        return _along(grown, axis, slice(-count, None) if side else slice(count))

    parts = {count: part(count) for count in set(counts)}
    return [parts[count] for count in counts]


def _pad_axis(x: Any, axis: int, pad: AxisPad, options: dict[str, Any]) -> Any:
    length = x.shape[axis] + pad.before + pad.after
    x = _along(x, axis, slice(max(-pad.before, 0), max(x.shape[axis] + min(pad.after, 0), 0)))
    n, before = x.shape[axis], min(max(pad.before, 0), length)
    widths = before, length - n - before
    if n == 0 and pad.mode != CONSTANT and max(pad[:2]) > 0:
        raise ValueError(f"can't extend empty axis {axis} in mode {_MODE_NAMES[pad.mode]!r}")
    if 0 in x.chunks[axis]:
        x = x.rechunk({axis: tuple(size for size in x.chunks[axis] if size) or (0,)})
    mode = EDGE if n == 1 and pad.mode != CONSTANT else pad.mode
    options = {"mode": _MODE_NAMES[mode], **(options if mode == CONSTANT else {})}
    sizes = x.chunks[axis]
    limit = max(*sizes, _SHORTEST_LIMIT)

    def fits_end_chunk(side: int) -> bool:
        if mode <= EDGE or len(sizes) == 1:
            return widths[side] <= limit
        return mode != WRAP and widths[side] < sizes[-side]

    near = widths[0] * fits_end_chunk(0), widths[1] * fits_end_chunk(1)
    parts = [[], [_pad_end_chunks(x, axis, near, **options)], []]
    for side, (start, stop) in enumerate([(-widths[0], 0), (n, n + widths[1])]):
        if near[side] < widths[side] and mode <= EDGE:
            parts[2 * side] = _flat_parts(x, axis, side, widths[side], limit, **options)
        elif near[side] < widths[side]:
            parts[2 * side] = list(_periodic_parts(x, axis, mode, start, stop))
    return da.concatenate([part for group in parts for part in group], axis)


def _padded(x: Any, constant: Any, pads: list[AxisPad], values: dict[int, Any]) -> Any:
    if any(pad.mode > WRAP for pad in pads):
        raise NotImplementedError("a Dask array can be padded only in the index modes")
    if not isinstance(x, da.Array) or isinstance(constant, da.Array | list) or np.ndim(constant):
        raise NotImplementedError("with Dask, x has to be the Dask array, and constant a scalar")
    padded_shape(x.shape, pads)
    for axis, pad in enumerate(pads):
        if pad.before or pad.after:
            options = {"constant_values": values[axis]} if values else {"constant": constant}
            x = _pad_axis(x, axis, pad, options)
    return x


def pad(x: Any, constant: Any, pad_width: Any, mode: Any, axes: Any, *keywords: Any) -> Any:
    pads = parse_pads(np.ndim(x), pad_width, mode, axes, computed=True)
    given = given_keywords(mode, keywords)
    if given.get("reflect_type") == "odd":
        raise NotImplementedError("a Dask array can be padded only in the index modes")
    values = {}
    if "constant_values" in given:
        chosen = as_axes(axes, len(pads), "axes")
        pairs = as_pairs(given["constant_values"], len(chosen), "constant_values")
        values = dict(zip(chosen, pairs, strict=True))
    result = _padded(x, constant, pads, values)
    pyops.pad(_stand_in(x), 0, mode, constant, axes=axes, **given)
    return result


def pad_to(x: Any, constant: Any, shape: Any, mode: Any, axes: Any, side: Any) -> Any:
    result = _padded(x, constant, pads_to(np.shape(x), shape, mode, axes, side), {})
    pyops.pad(_stand_in(x), 0, mode, constant, axes=axes)
    return result


def flip(x: Any, axis: Any) -> Any:
    axes = as_axes(axis, x.ndim, "axis")
    order = tuple(slice(None, None, -1 if k in axes else 1) for k in range(x.ndim))
    return x.blocks[order].map_blocks(pyops.flip, axes, meta=x._meta)


def _elementwise(function: Callable[..., Any], *values: Any) -> Any:
    values = tuple(map(_lazy, values))
    return da.core.elemwise(function, *values, dtype=function(*map(_stand_in, values)).dtype)


where = partial(_elementwise, pyops.where)
abs = partial(_elementwise, pyops.abs)
abs_grad = partial(_elementwise, pyops.abs_grad)


def index_sample(x: Any, index: Any, axis: Any, mode: Any, fill: Any, ignored: Any) -> Any:
    x, index = da.asarray(x), da.asarray(index)
    axis, _ = picked_shape("x", x.shape, index.shape, axis)
    if isinstance(fill, da.Array):
        raise NotImplementedError("fill_value cannot be a Dask array")
    pick = partial(pyops.index_sample, axis=axis, mode=mode, fill_value=fill, ignore_index=ignored)
    pick(_stand_in(x), _stand_in(index))
    picks = tuple(range(x.ndim))
    slots = tuple(x.ndim if k == axis else k for k in picks)
    arrays = x.rechunk({axis: -1}), slots, index, picks
    return da.blockwise(pick, picks, *arrays, concatenate=True, meta=x._meta)


def _over_channels(function: Callable[..., Any], arrays: list[Any], options: Any) -> Any:
    window = checked_window(arrays[-1].ndim, *options)
    call = partial(function, **window._asdict())
    meta = _meta(arrays[-1], call(*map(_stand_in, arrays)).dtype)
    axes = tuple(range(arrays[-1].ndim))
    pairs = [item for array in arrays for item in (array.rechunk({window.axis: -1}), axes)]
    return da.blockwise(call, axes, *pairs, meta=meta)


def _scale(x: Any, **options: Any) -> Any:
    return pyops.lrn(x, return_scale=True, **options)[1]


def lrn(x: Any, *options: Any) -> Any:
    return _over_channels(pyops.lrn, [x], options)


def lrn_with_scale(x: Any, *options: Any) -> Any:
    return lrn(x, *options), _over_channels(_scale, [x], options)


def lrn_grad(grad: Any, x: Any, *options: Any) -> Any:
    grad, x = da.asarray(grad), da.asarray(x)
    if grad.shape != x.shape:
        raise ValueError(f"grad has shape {grad.shape}, but x has shape {x.shape}")
    return _over_channels(pyops.lrn_grad, [grad, x], options)
