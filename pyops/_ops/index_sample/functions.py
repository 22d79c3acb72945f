"""`index_sample` and its gradient."""

import math
from typing import SupportsIndex

from pyops._arguments import Integers, as_axis, as_choice, as_integer, as_shape
from pyops._core.invoke import bind, invoke
from pyops._core.operands import Operand, Static
from pyops._core.options import plain
from pyops._core.parser import Parsed, Parser
from pyops._core.signatures import like_grad, like_x
from pyops._core.spec import Spec, differ
from pyops._ops.index_sample.primitives import MODES, Indexed, IndexSample, IndexSampleGrad, Mode
from pyops._ops.index_sample.reshape import Reshape, flattened

_OTHERS_MODES = {"drop": "fill", "constant": "fill", "clamp": "clip", "error": "raise"}


@like_x
def index_sample(
    x: object,
    index: object,
    axis: SupportsIndex | None = -1,
    *,
    mode: Mode = "raise",
    fill_value: object = 0,
    ignore_index: SupportsIndex | None = None,
    out: object = None,
    stream: object = None,
) -> object:
    """Pick cells along an axis, as `numpy.take_along_axis` does: ``out[i, j] = x[i, index[i, j]]``.

    Parameters
    ----------
    x : array_like
        Of any fixed-size dtype.
    index : array_like
        Integers, of the rank of `x`. Negative ones count from the end. The other axes broadcast.
    axis : int or None, optional
        With ``None``, `x` is flattened first.
    mode : {"raise", "fill", "clip", "wrap"}, optional
        What an index outside the axis does. The last two are `numpy.take`'s, so ``"clip"`` takes
        every negative index for 0. On CUDA only ``"raise"`` waits for the stream.
    fill_value : scalar, optional
        The result for an ignored index, and for one outside the axis in mode ``"fill"``.
    ignore_index : int, optional
        An index that gives `fill_value` in every mode, such as the label -100.
    out : array, optional
        Receives the result. After an `IndexError` its contents are unspecified.
    stream : stream or int, optional
        The CUDA stream to allocate and run on, instead of the current one.

    Returns
    -------
    array
        Of the dtype of `x`, with the length of `index` along `axis`.

    Examples
    --------
    >>> pyops.index_sample(np.array([[5, 6, 7]]), [[-1, 0, 3]], mode="fill", fill_value=9)
    array([[7, 5, 9]])
    """
    if axis is None:
        x, axis = flattened(x, "x", stream), 0
    options = axis, mode, ignore_index
    # Zero bytes are the default; a string's 0 would otherwise be "0".
    if type(fill_value) is int and fill_value == 0:
        return invoke(_index_sample, (x, index), options, out, stream)
    if isinstance(fill_value, tuple):  # a record's fields
        fill_value = Static(plain(fill_value, "fill_value"))
    return invoke(_index_sample_filled, (x, index, fill_value), options, out, stream)


def as_index_rule(
    rank: int, axis: object, mode: object, ignored: object
) -> tuple[int, str, int | None]:
    value = None if ignored is None else as_integer(ignored, "ignore_index")
    if value is not None and not -(2**63) <= value < 2**63:
        raise OverflowError(f"ignore_index is {value}, out of range for int64")
    return as_axis(axis, rank) - rank, as_choice(mode, "mode", MODES, _OTHERS_MODES), value


@Parser
def _index_sample(
    x: Operand, index: Operand, axis: object, mode: object, ignore_index: object
) -> Parsed:
    rule = as_index_rule(len(x.shape) or 1, axis, mode, ignore_index)
    return IndexSample(*rule), (x, index.as_integers(), None)


@Parser
def _index_sample_filled(
    x: Operand,
    index: Operand,
    fill_value: Operand | Static,
    axis: object,
    mode: object,
    ignore_index: object,
) -> Parsed:
    rule = as_index_rule(len(x.shape) or 1, axis, mode, ignore_index)
    if not isinstance(fill_value, Operand):
        fill_value = Operand.fixed("fill_value", fill_value.value)
    return IndexSample(*rule), (x, index.as_integers(), fill_value)


@like_grad
def index_sample_grad(
    grad: object,
    index: object,
    x_shape: Integers,
    axis: SupportsIndex | None = -1,
    *,
    mode: Mode = "raise",
    ignore_index: SupportsIndex | None = None,
    deterministic: bool = True,
    out: object = None,
    stream: object = None,
) -> object:
    """Return the gradient of `index_sample`: each cell of `grad` is added where it was picked.

    Parameters
    ----------
    grad : array_like
        Of a float or complex dtype, and of the shape of the result of `index_sample`.
    index, axis, mode, ignore_index
        As they were given to `index_sample`. A cell that took `fill_value` adds nothing.
    x_shape : sequence of int
        The shape of `x`.
    deterministic : bool, optional
        By default the sums have the same bits on every run and for any number of threads.
        ``False`` permits atomics, which on CUDA spare long rows a sort and its scratch memory.
    out : array, optional
        Receives the result. After an `IndexError` its contents are unspecified.
    stream : stream or int, optional
        The CUDA stream to allocate and run on, instead of the current one.

    Returns
    -------
    array
        Of shape `x_shape` and the dtype of `grad`. Sums are made in float32 or wider.

    Examples
    --------
    >>> pyops.index_sample_grad(np.array([[1.0, 2.0], [3.0, 4.0]]), [[2, 2], [0, 1]], (2, 3))
    array([[0., 0., 3.],
           [3., 4., 0.]])
    """
    if axis is not None:
        options = x_shape, axis, mode, ignore_index, deterministic
        return invoke(_index_sample_grad, (grad, index), options, out, stream)
    shape = as_shape(plain(x_shape, "x_shape"), "x_shape")
    options = math.prod(shape), 0, mode, ignore_index, deterministic
    flat = invoke(_index_sample_grad, (grad, index), options, None, stream)
    return bind(Reshape(shape), flat, out=out, stream=stream)


@Parser
def _index_sample_grad(
    grad: Operand,
    index: Operand,
    x_shape: object,
    axis: object,
    mode: object,
    ignore_index: object,
    deterministic: object,
) -> Parsed:
    slots = as_shape(x_shape, "x_shape")
    rule = as_index_rule(len(slots), axis, mode, ignore_index)

    def define(picked: Spec, picks: Spec) -> IndexSampleGrad:
        shape = Indexed(*rule).picked_shape("x_shape", slots, picks.shape)
        if differ(picked.shape, shape):
            raise ValueError(
                f"grad has shape {picked.shape}, but index_sample's result has {shape}"
            )
        return IndexSampleGrad.to(rule, slots, shape, bool(deterministic))

    return define, (grad, index.as_integers())
