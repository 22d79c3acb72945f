"""`crop` and `crop_grad`. Their Primitives are in primitives.py."""

from collections.abc import Sequence
from typing import cast, overload

import numpy as np

from pyops._arguments import Integers, as_shape, per_axis
from pyops._arrays.array_likes import is_stored
from pyops._arrays.kind import HostArray
from pyops._arrays.kinds import SIGNATURES
from pyops._core.call import described, find_bridge, readable
from pyops._core.casts import dtype_name
from pyops._core.invoke import invoke
from pyops._core.libraries import Array
from pyops._core.operands import Operand, Static
from pyops._core.options import plain_all
from pyops._core.parser import Parsed, Parser
from pyops._core.signatures import ArrayT, like_grad
from pyops._ops.constants import as_constant, constant_input
from pyops._ops.crop.chunks import Concat
from pyops._ops.crop.primitives import Crop, CropGrad, CropList
from pyops._ops.host_values import on_host
from pyops._ops.lists import as_sources, only_picked
from pyops._ops.modes import IndexModes, as_modes
from pyops._ops.windows.primitive import as_result_dtype, as_window_axes


@overload
def crop(
    x: ArrayT | Sequence[ArrayT],
    start: object,
    shape: Integers,
    mode: IndexModes = "constant",
    constant: object = None,
    *,
    axes: Integers | None = None,
    samples: object = None,
    flip: object = None,
    mean: object = None,
    std: object = None,
    dtype: object = None,
    permute: Integers | None = None,
    check: bool = True,
    out: object = None,
    stream: object = None,
) -> ArrayT: ...
@overload
def crop(
    x: object,
    start: object,
    shape: Integers,
    mode: IndexModes = "constant",
    constant: object = None,
    *,
    axes: Integers | None = None,
    samples: object = None,
    flip: object = None,
    mean: object = None,
    std: object = None,
    dtype: object = None,
    permute: Integers | None = None,
    check: bool = True,
    out: object = None,
    stream: object = None,
) -> HostArray: ...
def crop(
    x: object,
    start: object,
    shape: Integers,
    mode: IndexModes = "constant",
    constant: object = None,
    *,
    axes: Integers | None = None,
    samples: object = None,
    flip: object = None,
    mean: object = None,
    std: object = None,
    dtype: object = None,
    permute: Integers | None = None,
    check: bool = True,
    out: object = None,
    stream: object = None,
) -> object:
    """Take a window from each sample, and flip, normalise, cast and reorder it in the same pass.

    The steps come in that order. `start`, `samples`, `flip`, `mean` and `std` are data, on the host
    or on the device of `x`: new values never plan the call again.

    Parameters
    ----------
    x : array_like or list of array_like
        Axis 0 is the batch: one source for each window, one for all, or any number with `samples`.
        The arrays of a list may differ in their extents on `axes`. Of a Dask, zarr or h5py array
        only the chunks that the windows touch are read.
    start : array_like
        Integers of shape (B, k): where each window begins on each of `axes`. They are positions,
        never counted from the end, and may lie outside the source. With the shape (k,) there is one
        window, and neither `x` nor the result has a batch axis.
    shape : int or sequence of int
        The window's extent, or one for each of `axes`.
    mode : str or sequence of str, optional
        An index mode of `pad`, or one for each of `axes`. It holds as if the whole source had been
        padded.
    constant : scalar or array_like, optional
        The cells outside the source in constant mode; by default 0. It is in the source's units,
        but has only to fit the dtype that the cells are normalised in or cast to.
    axes : int or sequence of int, optional
        The axes to crop; by default all but the batch.
    samples : array_like, optional
        B integers that pick each window's source, as NumPy indexes.
    flip : array_like, optional
        Booleans that broadcast to `start`. True reverses the window on that axis.
    mean, std : scalar or array_like, optional
        The result is ``(cell - mean) / std``, computed in float32 or wider. They and `constant`
        broadcast to the result as it is before `permute`. But a 1-D array runs along the one axis
        that is neither the batch nor cropped; among several, only along the last of all.
    dtype : dtype, optional
        By default that of `x`, or float32 for integers that are normalised. A cast that could wrap,
        or drop a fraction or an imaginary part, is refused.
    permute : sequence of int, optional
        The order of the result's axes. The result is then C-ordered.
    check : bool, optional
        A sample out of range is an `IndexError`. With ``False`` it picks the nearest source, and a
        GPU is not waited for.
    out : array, optional
        Receives the result. It must have the result's shape and dtype, and not overlap an input.
    stream : stream or int, optional
        The CUDA stream to allocate and run on, instead of the current one.

    Returns
    -------
    array
        Of the same kind as `x`, on the same device.

    Examples
    --------
    >>> x = np.array([[1, 2, 3, 4], [5, 6, 7, 8]])
    >>> pyops.crop(x, [[-1], [2]], 3, "reflect", flip=[[False], [True]])
    array([[2, 1, 2],
           [7, 8, 7]])
    >>> pyops.crop(x, [[0], [3]], 2, samples=[1, 1], mean=4, std=2)
    array([[ 0.5,  1. ],
           [ 2. , -2. ]], dtype=float32)
    """
    if constant is not None:
        constant = as_constant(constant, mode)
    if isinstance(x, (list, tuple)):
        start = readable(start, "start")
        if len(described([start], "start", stream)[0].shape) == 2:
            x, samples = only_picked(x, samples, bool(check), stream)
            x = as_sources(x, stream, start, samples, flip, constant, mean, std, out)
    operands = x, start, samples, flip, constant, mean, std
    options = shape, mode, axes, dtype_name(dtype), permute, check
    if type(x) not in SIGNATURES and is_stored(x):
        return _crop_stored(cast(Array, x), operands[1:], options, out, stream)
    return invoke(_crop, operands, options, out, stream)


def _crop_stored(
    x: Array, data: tuple[object, ...], options: tuple[object, ...], out: object, stream: object
) -> object:
    """Read the piece that each window needs, and crop those. A stand-in has the call checked."""
    stand_in = np.broadcast_to(np.empty((), cast(HostArray, x).dtype), x.shape)
    start, samples = [
        v if v is None else on_host(readable(v, "start"), "start", "", None) for v in data[:2]
    ]
    given = stand_in, start, samples, *map(readable, data[2:], _crop.names[3:])
    own = cast(
        Crop, _crop.call(given, plain_all(options), None, None, find_bridge(given)).primitive
    )
    found = [*own.pieces(x, cast(HostArray, start), samples, cast(Concat, np.concatenate))]
    if not found:
        return invoke(_crop, given, options, out, stream)
    parts, starts = [np.asarray(part) for part, _ in found], [first for _, first in found]
    if not own.has_batch:
        return invoke(_crop, (parts[0], starts[0], *given[2:]), options, out, stream)
    sources = as_sources([part[0, ...] for part in parts], stream, *given[3:], out)
    return invoke(_crop, (sources, starts, None, *given[3:]), options, out, stream)


def as_crop_axes(
    rank: int, start: Operand, axes: object, permute: object
) -> tuple[tuple[int, ...], bool, tuple[int, ...] | None]:
    if len(start.shape) not in (1, 2):
        raise ValueError(f"start has shape {start.shape}; expected (B, k) or (k,)")
    has_batch = len(start.shape) == 2
    if rank < has_batch:
        raise ValueError(f"start has shape {start.shape}, but x has no batch axis")
    return as_window_axes(rank, has_batch, axes, permute)


@Parser
def _crop(
    x: Operand | list[Operand],
    start: Operand,
    samples: Operand | None,
    flip: Operand | None,
    constant: Operand | Static | None,
    mean: Operand | None,
    std: Operand | None,
    shape: object,
    mode: object,
    axes: object,
    dtype: object,
    permute: object,
    check: object,
) -> Parsed:
    is_list, sources = isinstance(x, list), x if isinstance(x, list) else [x]
    own = sources[0].dtype
    chosen, has_batch, order = as_crop_axes(len(sources[0].shape) + is_list, start, axes, permute)
    normalises = mean is not None or std is not None
    primitive = (CropList if is_list else Crop)(
        axes=chosen,
        has_batch=has_batch,
        modes=tuple(as_modes(mode, len(chosen))),
        permute=order,
        dtype=as_result_dtype(own, dtype, normalises),
        normalises=normalises,
        check=bool(check) and samples is not None,
        shape=as_shape(per_axis(shape, len(chosen), "shape"), "shape"),
    )
    data = start.as_integers(), samples and samples.as_integers(), flip
    return primitive, (
        *sources,
        *data,
        constant_input(constant, mode, primitive.constant_dtype(own)),
        mean,
        std,
    )


@like_grad
def crop_grad(
    grad: object,
    start: object,
    x_shape: Integers,
    mode: IndexModes = "constant",
    *,
    axes: Integers | None = None,
    samples: object = None,
    flip: object = None,
    std: object = None,
    permute: Integers | None = None,
    check: bool = True,
    out: object = None,
    stream: object = None,
) -> object:
    """Return the gradient of `crop` in `x`: each cell sums those of `grad` that came from it.

    Overlapping windows give the same bits on every run, so it also stitches tiles together.

    Parameters
    ----------
    grad : array_like
        The gradient of the windows; of a float or complex dtype.
    start, mode, axes, samples, flip, std, permute, check
        As they were given to `crop`.
    x_shape : sequence of int
        The shape of the array that was cropped.
    out, stream
        As in `crop`.

    Returns
    -------
    array
        Of the shape `x_shape`, and the dtype and the kind of `grad`.

    Examples
    --------
    >>> pyops.crop_grad(np.ones((2, 3)), [[0], [2]], (1, 6))
    array([[1., 1., 2., 1., 1., 0.]])
    """
    options = x_shape, mode, axes, permute, check
    return invoke(_crop_grad, (grad, start, samples, flip, std), options, out, stream)


@Parser
def _crop_grad(
    grad: Operand,
    start: Operand,
    samples: Operand | None,
    flip: Operand | None,
    std: Operand | None,
    x_shape: object,
    mode: object,
    axes: object,
    permute: object,
    check: object,
) -> Parsed:
    shape = as_shape(x_shape, "x_shape")
    if len(shape) != len(grad.shape):
        raise ValueError(f"x_shape {shape} has another rank than grad of shape {grad.shape}")
    chosen, has_batch, order = as_crop_axes(len(shape), start, axes, permute)
    primitive = CropGrad(
        axes=chosen,
        has_batch=has_batch,
        modes=tuple(as_modes(mode, len(chosen))),
        permute=order,
        dtype=None,
        normalises=std is not None,
        check=bool(check) and samples is not None,
        x_shape=shape,
    )
    return primitive, (grad, start.as_integers(), samples and samples.as_integers(), flip, std)
