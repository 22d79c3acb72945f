"""Brings operands of any kind into the forms that torch takes: tensors and Python's numbers."""

from typing import TypeAlias

import numpy as np
import torch

from pyops._arrays import torch_internals as internals
from pyops._arrays import torch_state
from pyops._arrays.kind import Number
from pyops._arrays.kinds import kind_of
from pyops._arrays.numpy_arrays import Listed
from pyops._arrays.torch_arrays import element_type_of, torch_dtype
from pyops._core.operands import WEAK_TYPES
from pyops._core.passing import host_cells
from pyops._core.scalars import encode_scalar, exact_number
from pyops._native.dtypes import ElementType, element_type
from pyops._ops.elementwise.where import where

Term: TypeAlias = torch.Tensor | Number


def is_number(value: object) -> bool:
    """Whether the dispatcher can carry it as a Scalar."""
    return -(2**63) <= value < 2**63 if type(value) is int else type(value) in WEAK_TYPES


def as_tensor(
    value: object, read: ElementType | None, name: str, device: torch.device | None = None
) -> torch.Tensor:
    """Copy anything but a tensor, whose owner could change it without torch's noticing.

    A tracer gets a constant of the host's on `device`, where a CUDA graph can read it.
    """
    if isinstance(value, torch.Tensor):
        return value
    if kind_of(value) is not None and not isinstance(value, (np.ndarray, np.generic)):
        has_dlpack = hasattr(value, "__dlpack__")
        return (torch.from_dlpack(value) if has_dlpack else torch.as_tensor(value)).clone()
    own = np.asarray(value).dtype
    dtype = None if own.hasobject else element_type(own).native
    if read is not None and not (dtype and dtype.kind and _holds(read, dtype)):
        dtype = read
    if dtype is None:
        raise TypeError(f"{name} is a {type(value).__name__}; expected an array or a number")
    wanted = torch_dtype(dtype)
    if isinstance(value, np.ndarray) and value.ndim and own == dtype.numpy:
        cells = np.array(value, order="K")
    elif isinstance(value, np.ndarray) and value.ndim:
        cells = np.array(host_cells(value, dtype, name))
    else:
        cells = np.frombuffer(bytearray(encode_scalar(value, dtype, name)), f"V{dtype.size}")[
            0, ...
        ]
    if dtype.numpy is not None and dtype.numpy.isbuiltin == 1:
        if device is not None and device.type != "cpu" and internals.dispatch_mode_count():
            return torch.tensor(
                cells.view(dtype.numpy).tolist(), dtype=wanted, device=device
            ).reshape(cells.shape)
        return torch.from_numpy(cells.view(dtype.numpy))
    return torch.from_numpy(cells.view(f"i{dtype.size}")).view(wanted)


def _holds(wide: ElementType, narrow: ElementType) -> bool:
    return (
        wide.numpy is not None
        and narrow.numpy is not None
        and np.can_cast(narrow.numpy, wide.numpy)
    )


def as_term(value: object, read: ElementType | None, name: str, is_scalar: bool) -> Term:
    """Return a number, as the call reads it, only for an input among `Primitive.scalars`."""
    if not (is_scalar and is_number(value)):
        return as_tensor(value, read, name)
    number = value if read is None else exact_number(value, read, name)
    return number if is_number(number) else as_tensor(value, read, name)


def moved(tensor: torch.Tensor, device: torch.device, read: ElementType | None) -> torch.Tensor:
    """Bring a tensor that may be on the host to a device, in the dtype that it is read as."""
    if tensor.device == device:
        return tensor
    if read is not None:
        tensor = tensor.to(torch_dtype(read))
    if (
        torch_state.is_recording()
        or torch_state.is_wrapper(tensor)
        or torch_state.needs_gradient(tensor)
        or element_type_of(tensor.dtype).numpy is None
        or tensor.numel() == 0
    ):
        return tensor.to(device)
    # torch's copy from pageable memory would wait for the stream, and could not be captured.
    dtype = element_type_of(tensor.dtype).numpy
    cells = torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu").copy_(tensor).view(-1)
    listed = cells.view(torch.uint8).numpy().view(dtype).reshape(tensor.shape).view(Listed)
    return where(torch.ones((), dtype=torch.bool, device=device), listed, listed)
