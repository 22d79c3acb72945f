"""Operators for onnx's evaluator: ``ReferenceEvaluator(model, new_ops=pyops.onnx.OPERATORS)``."""

from typing import Any

from onnx.reference.op_run import OpRun

import pyops

__all__ = ["LRN", "OPERATORS", "Abs", "GatherElements", "Pad", "Where"]


class Abs(OpRun):
    def _run(self, x: Any) -> tuple[Any]:
        return (pyops.abs(x),)


class Where(OpRun):
    def _run(self, condition: Any, x: Any, y: Any) -> tuple[Any]:
        return (pyops.where(condition, x, y),)


class Pad(OpRun):
    def _run(self, data: Any, *inputs: Any, mode: str = "constant", **older: Any) -> tuple[Any]:
        pads, value, axes = (*inputs, None, None, None)[:3]
        # Before opset 11 these were attributes.
        if pads is None:
            pads, value = older["pads" if "pads" in older else "paddings"], older.get("value")
        half = len(pads) // 2
        widths = list(zip(pads[:half], pads[half:], strict=True))
        if mode != "constant" or value is None:
            value = "" if mode == "constant" and data.dtype.kind == "U" else None
        return (pyops.pad(data, widths, mode, value, axes=axes),)


class GatherElements(OpRun):
    def _run(self, data: Any, indices: Any, axis: int = 0) -> tuple[Any]:
        # On the other axes the indices may be shorter than the data, and do not broadcast.
        kept = [slice(n) for n in indices.shape]
        kept[axis] = slice(None)
        return (pyops.index_sample(data[tuple(kept)], indices, axis),)


class LRN(OpRun):
    def _run(self, x: Any, *, size: int, alpha: float, beta: float, bias: float) -> tuple[Any]:
        return (pyops.lrn(x, size, alpha, beta, bias),)


OPERATORS = [Abs, GatherElements, LRN, Pad, Where]
