"""`resize` and `resize_grad`. Their Primitives are in primitives.py."""

import enum
from collections.abc import Sequence
from typing import Literal, TypeAlias, TypedDict, overload

from pyops._arguments import Integers, as_choice, as_items, as_sequence, as_shape, per_axis
from pyops._arrays.array_likes import SCALAR_TYPES
from pyops._arrays.kind import HostArray
from pyops._core.casts import dtype_name
from pyops._core.invoke import invoke
from pyops._core.operands import Operand, Static
from pyops._core.options import plain
from pyops._core.parser import Parsed, Parser
from pyops._core.signatures import ArrayT, like_grad
from pyops._ops.constants import as_constant, constant_input
from pyops._ops.lists import as_sources, only_picked
from pyops._ops.resize.matrices import METHODS
from pyops._ops.resize.primitives import Resize, ResizeGrad, ResizeList
from pyops._ops.windows.primitive import as_result_dtype, as_window_axes

Method: TypeAlias = Literal[
    "nearest",
    "linear",
    "cubic",
    "opencv-cubic",
    "lanczos",
    "area",
    "bilinear",
    "trilinear",
    "bicubic",
]

_ALIASES = {"bilinear": "linear", "trilinear": "linear", "bicubic": "cubic"}

# The words of other libraries, for the message that refuses them.
_FOREIGN = {
    "nearest-exact": "nearest",
    "nearest_exact": "nearest",
    "lanczos3": "lanczos",
    "triangle": "linear",
}


@overload
def resize(
    x: ArrayT | Sequence[ArrayT],
    shape: Integers,
    method: Method = "linear",
    constant: object = None,
    *,
    axes: Integers | None = None,
    antialias: bool = True,
    start: object = None,
    extent: object = None,
    crop_first: bool = False,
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
def resize(
    x: object,
    shape: Integers,
    method: Method = "linear",
    constant: object = None,
    *,
    axes: Integers | None = None,
    antialias: bool = True,
    start: object = None,
    extent: object = None,
    crop_first: bool = False,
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
def resize(
    x: object,
    shape: Integers,
    method: Method = "linear",
    constant: object = None,
    *,
    axes: Integers | None = None,
    antialias: bool = True,
    start: object = None,
    extent: object = None,
    crop_first: bool = False,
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
    """Resample an array, or a window of each sample, and normalise and reorder it in the same pass.

    This is `crop`, with each window stretched over the result. On an axis, cell j of the source
    covers [j, j + 1). Cell i of the result is centred at ``start + (i + 0.5) * extent / shape``.
    Taps outside the source are dropped, and the rest sum to 1.

    Parameters
    ----------
    x : array_like or list of array_like
        Axis 0 is a batch if `x` is a list of arrays, if `samples` is given, or if `start`, `extent`
        or `flip` has two axes. The arrays of a list may differ in their extents on `axes`.
    shape : int or sequence of int
        The result's extent on each of `axes`. One number serves several only if `axes` is given.
    method : {"linear", "nearest", "cubic", "opencv-cubic", "lanczos", "area"}, optional
        ``"nearest"`` only moves cells, of any dtype. ``"bilinear"``, ``"trilinear"`` and
        ``"bicubic"`` are other names for ``"linear"`` and ``"cubic"``.
    constant : scalar or array_like, optional
        The cells whose centre is outside the source; by default 0. It is as in `crop`.
    axes : int or sequence of int, optional
        The axes to resize; by default all but the batch.
    antialias : bool, optional
        Whether the filter widens where the result is smaller, so that every cell counts.
        ``"nearest"`` and ``"area"`` ignore it.
    start, extent : array_like, optional
        Real numbers of shape (k,) or (B, k): where the window lies on each of `axes`. By default it
        is the whole source. They are data, and have no gradient.
    crop_first : bool, optional
        Whether only the cells that the window touches are read, as in torchvision's
        ``resized_crop``.
    samples, flip, mean, std, permute
        As in `crop`.
    dtype : dtype, optional
        By default that of `x`, or float32 for integers that are normalised. An integer source's
        values stay within its range, and an integer result is rounded once, to the nearest.
    check : bool, optional
        A sample out of range is an `IndexError`. A start that is not finite, or an extent that is
        not finite and positive, is a `ValueError`. With ``False`` such a sample picks the nearest
        source, such a window gives the constant, and a GPU is not waited for.
    out, stream
        As in `crop`.

    Returns
    -------
    array
        Of the same kind as `x`, on the same device.

    Examples
    --------
    >>> pyops.resize(np.array([0.0, 4.0]), 4)
    array([0., 1., 3., 4.])
    >>> x = np.array([[10, 20, 30, 40], [1, 2, 3, 4]], np.uint8)
    >>> pyops.resize(x, 3, "nearest", 255, start=[[1], [-2]], extent=[[3], [6]])
    array([[ 20,  30,  40],
           [255,   2,   4]], dtype=uint8)
    """
    if constant is not None:
        constant = as_constant(constant, "constant")
    if isinstance(x, (list, tuple)) and not _is_one_array(x, shape, axes):
        x, samples = only_picked(x, samples, bool(check), stream)
        x = as_sources(x, stream, start, extent, samples, flip, constant, mean, std, out)
    operands = x, start, samples, flip, constant, mean, std, extent
    options = shape, by_name(method), axes, antialias, crop_first, dtype_name(dtype), permute, check
    return invoke(_resize, operands, options, out, stream)


def _is_one_array(x: object, shape: object, axes: object) -> bool:
    """Whether lists of numbers are one array: so they are, if its axis 0 is to be resized."""
    rank = 0
    while items := as_sequence(x):
        rank, x = rank + 1, items[0]
    if not isinstance(x, SCALAR_TYPES):
        return False
    if axes is None:
        return rank in (1, len(as_items(plain(shape, "shape"))))
    return any(axis in (0, -rank) for axis in as_items(plain(axes, "axes")))


class _Shared(TypedDict):
    axes: tuple[int, ...]
    has_batch: bool
    permute: tuple[int, ...] | None
    check: bool
    method: str
    antialias: bool
    crop_first: bool
    alignment: str
    steps: tuple[float, ...]


def by_name(method: object) -> object:
    """The members of Pillow's and JAX's enums have numbers as their values."""
    return (
        method.name.lower()
        if isinstance(method, enum.Enum) and type(method.value) is int
        else method
    )


def as_method(method: object) -> str:
    return _ALIASES.get(str(method)) or as_choice(method, "method", METHODS, _FOREIGN | _ALIASES)


def _shared(rank: int, is_list: bool, data: Sequence[Operand | None], *options: object) -> _Shared:
    """`data` is start, samples, flip and extent."""
    start, samples, flip, extent = data
    method, axes, antialias, crop_first, permute, check = options
    has_rows = any(each is not None and len(each.shape) > 1 for each in (start, flip, extent))
    has_batch = is_list or has_rows or samples is not None
    chosen, _, order = as_window_axes(rank, has_batch, axes, permute)
    if not chosen:
        raise ValueError("there is no axis to resize" + " beside the batch" * has_batch)
    may_be_bad = samples or extent or (start and start.dtype.kind == "float")
    return _Shared(
        axes=chosen,
        has_batch=has_batch,
        permute=order,
        check=bool(check and may_be_bad),
        method=as_method(method),
        antialias=bool(antialias),
        crop_first=bool(crop_first),
        alignment="edges",
        steps=(),
    )


@Parser
def _resize(
    x: Operand | list[Operand],
    start: Operand | None,
    samples: Operand | None,
    flip: Operand | None,
    constant: Operand | Static | None,
    mean: Operand | None,
    std: Operand | None,
    extent: Operand | None,
    shape: object,
    method: object,
    axes: object,
    antialias: object,
    crop_first: object,
    dtype: object,
    permute: object,
    check: object,
) -> Parsed:
    is_list, sources = isinstance(x, list), x if isinstance(x, list) else [x]
    own, rank = sources[0].dtype, len(sources[0].shape) + is_list
    options = method, axes, antialias, crop_first, permute, check
    shared = _shared(rank, is_list, (start, samples, flip, extent), *options)
    if axes is None and len(as_items(shape)) != len(shared["axes"]):
        raise ValueError(
            f"shape is {shape!r}, but the axes {shared['axes']} are resized; give an extent for "
            "each, or name the axes, such as axes=(-2, -1)"
        )
    normalises = mean is not None or std is not None
    primitive = (ResizeList if is_list else Resize)(
        **shared,
        dtype=as_result_dtype(own, dtype, normalises),
        normalises=normalises,
        shape=as_shape(per_axis(shape, len(shared["axes"]), "shape"), "shape"),
    )
    fill = constant_input(constant, "constant", primitive.constant_dtype(own))
    return primitive, (
        *sources,
        start,
        samples and samples.as_integers(),
        flip,
        fill,
        mean,
        std,
        extent,
    )


@like_grad
def resize_grad(
    grad: object,
    x_shape: Integers,
    method: Method = "linear",
    *,
    axes: Integers | None = None,
    antialias: bool = True,
    start: object = None,
    extent: object = None,
    crop_first: bool = False,
    samples: object = None,
    flip: object = None,
    std: object = None,
    permute: Integers | None = None,
    check: bool = True,
    out: object = None,
    stream: object = None,
) -> object:
    """Return the gradient of `resize` in `x`. It has the same bits on every run.

    Parameters
    ----------
    grad : array_like
        The gradient of the result; of a float or complex dtype.
    x_shape : sequence of int
        The shape of the array that was resized.
    method, axes, antialias, start, extent, crop_first, samples, flip, std, permute, check
        As they were given to `resize`.
    out, stream
        As in `resize`.

    Returns
    -------
    array
        Of the shape `x_shape`, and the dtype and the kind of `grad`.

    Examples
    --------
    >>> pyops.resize_grad(np.array([1.0, 1.0, 0.0, 0.0]), (2,))
    array([1.75, 0.25])
    """
    options = x_shape, by_name(method), axes, antialias, crop_first, permute, check
    return invoke(_resize_grad, (grad, start, samples, flip, std, extent), options, out, stream)


@Parser
def _resize_grad(
    grad: Operand,
    start: Operand | None,
    samples: Operand | None,
    flip: Operand | None,
    std: Operand | None,
    extent: Operand | None,
    x_shape: object,
    method: object,
    axes: object,
    antialias: object,
    crop_first: object,
    permute: object,
    check: object,
) -> Parsed:
    shape = as_shape(x_shape, "x_shape")
    if len(shape) != len(grad.shape):
        raise ValueError(f"x_shape {shape} has another rank than grad of shape {grad.shape}")
    options = method, axes, antialias, crop_first, permute, check
    shared = _shared(len(shape), False, (start, samples, flip, extent), *options)
    primitive = ResizeGrad(**shared, dtype=None, normalises=std is not None, x_shape=shape)
    return primitive, (grad, start, samples and samples.as_integers(), flip, std, extent)
