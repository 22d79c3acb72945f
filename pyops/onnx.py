"""Operators for onnx's evaluator: ``ReferenceEvaluator(model, new_ops=pyops.onnx.OPERATORS)``."""

from collections.abc import Callable, Sequence
from typing import cast

import numpy as np
from onnx.reference.op_run import OpRun

import pyops
from pyops._arrays.kind import HostArray
from pyops._ops.modes import IndexMode
from pyops._ops.scatter.reductions import Reduce

__all__ = [
    "LRN",
    "OPERATORS",
    "Abs",
    "GatherElements",
    "Pad",
    "ReverseSequence",
    "ScatterElements",
    "Transpose",
    "Where",
]


def _moving(move: Callable[..., HostArray], *tensors: HostArray) -> tuple[HostArray]:
    """Strings may be objects or of any length, so their numbers are moved in their place."""
    if tensors[0].dtype.kind not in "OSUT":
        return (move(*tensors),)
    words = np.concatenate([each.ravel() for each in tensors])
    numbers = np.split(
        np.arange(words.size), np.cumsum([each.size for each in tensors[:-1]], dtype=int)
    )
    moved = move(*[n.reshape(each.shape) for n, each in zip(numbers, tensors, strict=True)])
    return (words[moved.ravel()].reshape(moved.shape),)


class Abs(OpRun):
    def _run(self, x: HostArray) -> tuple[HostArray]:
        return (pyops.abs(x),)


class Where(OpRun):
    def _run(self, condition: HostArray, x: HostArray, y: HostArray) -> tuple[HostArray]:
        return _moving(lambda x, y: pyops.where(condition, x, y), x, y)


class Pad(OpRun):
    def _run(
        self,
        data: HostArray,
        *inputs: HostArray | None,
        mode: IndexMode = "constant",
        **older: object,
    ) -> tuple[HostArray]:
        pads, value, axes = (*inputs, None, None, None)[:3]
        # Before opset 11 these were attributes.
        if pads is None:
            pads = np.asarray(older["pads" if "pads" in older else "paddings"])
            value = None if older.get("value") is None else np.asarray(older["value"])
        widths, chosen = pads.reshape(2, -1).T, cast(Sequence[int] | None, axes)
        if value is None and data.dtype.kind in "OSUT":
            value = np.array("", data.dtype)
        tensors = [data] if mode != "constant" or value is None else [data, value]
        return _moving(lambda x, *fill: pyops.pad(x, widths, mode, *fill, axes=chosen), *tensors)


class GatherElements(OpRun):
    def _run(self, data: HostArray, indices: HostArray, axis: int = 0) -> tuple[HostArray]:
        # On the other axes the indices may be shorter than the data, and do not broadcast.
        kept = [slice(n) for n in indices.shape]
        kept[axis] = slice(None)
        return _moving(lambda x: pyops.index_sample(x, indices, axis), data[tuple(kept)])


class ScatterElements(OpRun):
    def _run(
        self,
        data: HostArray,
        indices: HostArray,
        updates: HostArray,
        axis: int = 0,
        reduction: str | None = None,
    ) -> tuple[HostArray]:
        if reduction == "mul":
            raise NotImplementedError("ScatterElements has no reduction 'mul' in pyops")
        reduce = cast(
            Reduce, {None: "last", "none": "last", "add": "sum"}.get(reduction, reduction)
        )
        kept = [slice(n) for n in indices.shape]
        kept[axis] = slice(None)
        if reduction == "mean":  # ONNX counts a cell's own value among the terms
            own = data[tuple(kept)]
            indices = np.concatenate([np.indices(own.shape)[axis], indices], axis)
            updates = np.concatenate([own, updates], axis)

        def scattered(start: HostArray, values: HostArray) -> HostArray:
            result = pyops.pad(start, 0)
            pyops.scatter(
                values, indices, result[tuple(kept)], axis, reduce, out=result[tuple(kept)]
            )
            return result

        return _moving(scattered, data, updates)


class LRN(OpRun):
    def _run(
        self, x: HostArray, *, size: int, alpha: float, beta: float, bias: float
    ) -> tuple[HostArray]:
        return (pyops.lrn(x, size, alpha, beta, bias),)


class ReverseSequence(OpRun):
    def _run(
        self, data: HostArray, sequence_lens: HostArray, batch_axis: int = 1, time_axis: int = 0
    ) -> tuple[HostArray]:
        return _moving(
            lambda x: pyops.flip(x, time_axis, lengths=sequence_lens, batch_axis=batch_axis), data
        )


class Transpose(OpRun):
    def _run(self, data: HostArray, perm: Sequence[int] | None = None) -> tuple[HostArray]:
        return _moving(lambda x: pyops.transpose(x, perm), data)


OPERATORS = [Abs, GatherElements, LRN, Pad, ReverseSequence, ScatterElements, Transpose, Where]
