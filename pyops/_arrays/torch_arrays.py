"""torch tensors."""

import contextlib
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np
import torch
from torch.autograd import forward_ad

from pyops._arrays.kind import ArrayTable, Kind, Operand, all_same
from pyops._arrays.layout import ElementType, Layout, element_type, named_element_type
from pyops._native.library import function
from pyops._native.plan import CPU
from pyops.cuda._devices import required_device_count
from pyops.cuda._streams import StreamRef

# From this size NumPy asks for huge pages. torch never does, and pays for it in page faults.
_HUGE_PAGE_BYTES = 4 << 20

# The helpers of torch.compile's own fast paths. They are private, so each has a fallback.
_GUARDS: Any = getattr(getattr(torch._C, "_dynamo", None), "guards", None)

_in_transform = torch._C._are_functorch_transforms_active
_mode_count = torch._C._len_torch_dispatch_stack

_NUMPY_NAMES = {"bool", "float16", "float32", "float64", "complex64", "complex128"} | {
    f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}
_element_types: dict[Any, ElementType] = {}


def element_type_of(dtype: Any) -> ElementType:
    if dtype not in _element_types:
        name = str(dtype).removeprefix("torch.")
        _element_types[dtype] = (
            element_type(np.dtype(name))
            if name in _NUMPY_NAMES
            else named_element_type(name, dtype.itemsize)
        )
    return _element_types[dtype]


def encode(value: float | complex, dtype: ElementType) -> bytes:
    """Return a value's bytes in a dtype that only torch knows."""
    scalar = torch.tensor([value], device="cpu").to(getattr(torch, dtype.name))
    return bytes(scalar.view(torch.uint8).tolist())


def _signature(tensor: Any) -> Hashable:
    return (
        tensor.__class__,
        _in_transform() or _mode_count(),
        tensor.shape,
        tensor.stride(),
        tensor.dtype,
        tensor.device,
        tensor.requires_grad and torch.is_grad_enabled(),
        tensor.is_conj(),
        tensor.is_neg(),
        forward_ad._current_level >= 0 and _has_tangent(tensor),
    )


def is_watched(values: Sequence[Any]) -> bool:
    """Whether a transform, a mode or a subclass of Tensor has to see a call."""
    plain = torch.Tensor.__torch_dispatch__
    return bool(_in_transform() or _mode_count()) or any(
        getattr(each, "__torch_dispatch__", plain) is not plain for each in set(map(type, values))
    )


def needs_route(values: Sequence[Any]) -> bool:
    if is_watched(values):
        return True
    tensors = [value for value in values if isinstance(value, torch.Tensor)]
    return (torch.is_grad_enabled() and any(map(attrgetter("requires_grad"), tensors))) or (
        forward_ad._current_level >= 0 and any(map(_has_tangent, tensors))
    )


def _has_tangent(tensor: Any) -> bool:
    return forward_ad.unpack_dual(tensor).tangent is not None


def _current_stream_getter(device: int) -> Callable[[], int]:
    # The public way builds a Stream object, and takes microseconds.
    raw = getattr(torch._C, "_cuda_getCurrentRawStream", None)
    return partial(raw, device) if raw else lambda: torch.cuda.current_stream(device).cuda_stream


def made_current(stream: StreamRef | None, device: int) -> Any:
    if stream is None or device == CPU:
        return contextlib.nullcontext()
    if stream.handle == 0:
        return torch.cuda.stream(torch.cuda.default_stream(device))
    if isinstance(stream.owner, torch.cuda.Stream):
        return torch.cuda.stream(stream.owner)
    return torch.cuda.stream(torch.cuda.ExternalStream(stream.handle, device))


def _stand_in(operand: Any) -> Any:
    """Return something that torch promotes as it would an Operand or a Python number."""
    if not isinstance(operand, Operand):
        return type(operand)()
    if isinstance(operand.array, torch.Tensor):
        return operand.array
    shape, _, dtype = operand.layout
    name = dtype.name if dtype.numpy is None else dtype.numpy.name
    return torch.empty(shape[:1], dtype=getattr(torch, name, name), device="meta")


def _plain_allocator(layout: Layout, device: Any) -> Callable[[], Any]:
    dtype = getattr(torch, layout.dtype.name, None)
    if not isinstance(dtype, torch.dtype):
        raise TypeError(f"a torch tensor cannot have dtype {layout.dtype}")
    arguments = layout.shape, layout.element_strides
    public = partial(torch.empty_strided, *arguments, dtype=dtype, device=device)
    # torch.compile's allocator skips the dispatcher, but serves only the current device.
    direct = getattr(_GUARDS, f"_empty_strided_{device.type}", None)
    if direct is None:
        return public
    quick = partial(direct, *arguments, dtype)
    if device.type == "cpu" or torch.cuda.device_count() == 1:
        return quick
    return lambda: quick() if torch.cuda.current_device() == device.index else public()


class TorchArrays(Kind):
    has_current_stream = True

    def __init__(self) -> None:
        self.signature = _signature
        self.pointer = torch.Tensor.data_ptr
        self.mark_written = torch.autograd.graph.increment_version

    def describe(self, array: Any, name: str, stream: StreamRef | None) -> Operand:
        if array.layout != torch.strided or array.is_nested or array.is_quantized:
            raise TypeError(f"{name} must be a dense tensor, not a sparse, nested or quantized one")
        if not (array.is_cpu or (array.is_cuda and torch.version.hip is None)):
            raise TypeError(f"{name} is on device '{array.device}'; expected the CPU or CUDA")
        if (array.requires_grad and torch.is_grad_enabled()) or _has_tangent(array):
            raise NotImplementedError(
                f"{name} requires a gradient, which this use of it cannot record; "
                f"pass {name}.detach(), or call under torch.no_grad()"
            )
        device = array.get_device()
        if array.is_conj() or array.is_neg():
            with made_current(stream, device):
                array = array.resolve_conj().resolve_neg()
        try:
            pointer = array.data_ptr()
        except RuntimeError:
            pointer = 0
        if pointer == 0 and array.numel() > 0:
            raise TypeError(f"{name} is a {type(array).__name__} with no memory of its own")
        dtype = element_type_of(array.dtype)
        strides = tuple([stride * dtype.size for stride in array.stride()])
        layout = Layout(tuple(array.shape), strides, dtype)
        current = None if device == CPU else _current_stream_getter(device)()
        return Operand(name, self, array, pointer, layout, device, current)

    def describe_out(self, array: Any, name: str, stream: StreamRef | None) -> Operand:
        if array.is_conj() or array.is_neg():
            raise ValueError(f"{name} is lazily conjugated or negated, and cannot be written")
        return self.describe(array, name, stream)

    def describe_alike(self, arrays: list[Any], first: Operand) -> ArrayTable | None:
        tensor, dtype = torch.Tensor, first.layout.dtype
        if (
            type(arrays[0]) is not tensor
            or any(map(tensor.is_neg, arrays))
            or ("complex" in dtype.name and any(map(tensor.is_conj, arrays)))
            or not all_same(map(attrgetter("dtype"), arrays))
            or not all_same(map(tensor.get_device, arrays))
        ):
            return None
        try:
            shapes = list(map(attrgetter("shape"), arrays))
            pointers, strides = list(map(tensor.data_ptr, arrays)), list(map(tensor.stride, arrays))
        except RuntimeError:  # not dense: `describe` says so
            return None
        if not all_same(map(len, shapes)):
            return None
        return ArrayTable.of(pointers, shapes, strides, dtype.size)

    def allocator(
        self, layout: Layout, like: Operand, stream: StreamRef | None
    ) -> Callable[[], Any]:
        plain = _plain_allocator(layout, like.array.device)
        device, nbytes = like.device, layout.nbytes
        wants_huge_pages = device == CPU and nbytes >= _HUGE_PAGE_BYTES

        def allocate() -> Any:
            try:
                tensor = plain()
            except RuntimeError as error:
                if "out of memory" in str(error) or "allocate memory" in str(error):
                    raise MemoryError(str(error)) from error
                if device != CPU:
                    required_device_count()  # knows better what to say in a forked child
                raise
            if wants_huge_pages:
                function("pyops_private_advise_huge_pages")(tensor.data_ptr(), nbytes)
            return tensor

        def allocate_on_stream() -> Any:
            with made_current(stream, device):
                return allocate()

        return allocate if stream is None else allocate_on_stream

    def promote(self, operands: list[Any]) -> ElementType:
        return element_type_of(torch.result_type(*map(_stand_in, operands)))

    def matcher(self, arrays: tuple[Any, ...]) -> Callable[..., bool] | None:
        # One call checks type, dtype, device, shape, strides, dispatch keys and requires_grad.
        if not hasattr(_GUARDS, "TensorGuards") or any(array.requires_grad for array in arrays):
            return None
        check = _GUARDS.TensorGuards(
            *arrays, dynamic_dims_sizes=None, dynamic_dims_strides=None
        ).check
        return lambda *tensors: check(*tensors) and forward_ad._current_level < 0

    def stream_getter(self, operand: Operand) -> Callable[[], int]:
        return int if operand.device == CPU else _current_stream_getter(operand.device)


TORCH_ARRAYS = TorchArrays()
