"""Reads many tensors at once, with no Python frame for each."""

from collections.abc import Hashable, Sequence
from operator import attrgetter

import torch
from torch import Tensor as Tensor

from pyops._arrays import torch_state

_shared = attrgetter("dtype", "device", "ndim")
_requires_grad = attrgetter("requires_grad")
_shape = attrgetter("shape")


def columns(
    rows: Sequence[Tensor],
) -> tuple[Hashable, list[int], list[Sequence[int]], list[Sequence[int]]] | None:
    """Return what plain tensors share, and their pointers, shapes and strides."""
    if len(set(map(type, rows))) > 1:
        return None
    try:
        torch_state.signature(rows[0])  # fails if torch has to see the call
        shared = set(map(_shared, rows))
        if (
            len(shared) > 1
            or (torch.is_grad_enabled() and any(map(_requires_grad, rows)))
            or any(map(Tensor.is_neg, rows))
            or (rows[0].is_complex() and any(map(Tensor.is_conj, rows)))
        ):
            return None
        pointers = list(map(Tensor.data_ptr, rows))
        return shared.pop(), pointers, list(map(_shape, rows)), list(map(Tensor.stride, rows))
    except (LookupError, RuntimeError):  # also a sparse or nested tensor, or one without memory
        return None
