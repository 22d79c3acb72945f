"""Reads many plain tensors at once."""

from collections.abc import Sequence
from operator import attrgetter

import torch
from torch import Tensor, UntypedStorage

from pyops._arrays import torch_state
from pyops._arrays.lists import Tabulated, table_of
from pyops._arrays.torch_arrays import element_type_of

_shared = attrgetter("__class__", "dtype", "device", "ndim")
_requires_grad = attrgetter("requires_grad")
_shape = attrgetter("shape")


def _lacks_memory(rows: Sequence[Tensor]) -> bool:
    sizes = list(map(UntypedStorage.nbytes, map(Tensor.untyped_storage, rows)))
    return 0 in sizes and any(row.numel() > size for row, size in zip(rows, sizes, strict=True))


def read(rows: Sequence[Tensor]) -> Tabulated:
    try:
        if torch_state.is_watched() or len(shared := set(map(_shared, rows))) > 1:
            return None
        if (
            (torch.is_grad_enabled() and any(map(_requires_grad, rows)))
            or any(map(Tensor.is_neg, rows))
            or (rows[0].is_complex() and any(map(Tensor.is_conj, rows)))
            or _lacks_memory(rows)
        ):
            return None
        dtype, strides = element_type_of(rows[0].dtype), map(Tensor.stride, rows)
        table = table_of(map(Tensor.data_ptr, rows), list(map(_shape, rows)), strides, dtype.size)
    except (AttributeError, RuntimeError):  # no tensor, or a sparse or nested one
        return None
    return shared.pop(), dtype, rows[0].ndim, table
