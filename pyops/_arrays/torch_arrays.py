"""torch tensors."""

import contextlib
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from operator import mul
from typing import Any, NoReturn

import numpy as np
import torch

from pyops._arrays import torch_internals as internals
from pyops._arrays import torch_state
from pyops._arrays.kind import HostArray, Kind, Memory, Promoted
from pyops._native.devices import required_device_count
from pyops._native.dtypes import DTYPE_CODES, ElementType, element_type, named_element_type
from pyops._native.layout import Layout
from pyops._native.library import function
from pyops._native.plan import CPU
from pyops._native.streams import StreamRef

# From this size NumPy asks for huge pages. torch never does, and pays for it in page faults.
_HUGE_PAGE_BYTES = 4 << 20

_NUMPY_NAMES = set(DTYPE_CODES) - {"bfloat16"}
_element_types: dict[torch.dtype, ElementType] = {}


def element_type_of(dtype: torch.dtype) -> ElementType:
    if dtype not in _element_types:
        name = str(dtype).removeprefix("torch.")
        _element_types[dtype] = (
            element_type(np.dtype(name))
            if name in _NUMPY_NAMES
            else named_element_type(name, dtype.itemsize)
        )
    return _element_types[dtype]


def torch_dtype(dtype: ElementType) -> torch.dtype:
    found = getattr(torch, dtype.name, None)
    if not isinstance(found, torch.dtype):
        raise TypeError(f"a torch tensor cannot have dtype {dtype}")
    return found


def rounded(value: object, dtype: ElementType) -> tuple[bytes, complex]:
    """Return a value's bytes in a dtype that only torch knows, and what they stand for."""
    with torch_state.unwatched():
        scalar = torch.tensor([value], device="cpu").to(torch_dtype(dtype))
        return bytes(scalar.view(torch.uint8).tolist()), scalar.item()


def _torch_stream(stream: StreamRef, device: int) -> torch.cuda.Stream:
    if stream.handle == 0:
        return torch.cuda.default_stream(device)
    if isinstance(stream.owner, torch.cuda.Stream):
        return stream.owner
    return torch.cuda.ExternalStream(stream.handle, device)


def made_current(stream: StreamRef | None, device: int) -> AbstractContextManager[object]:
    context: AbstractContextManager[object] = contextlib.nullcontext()
    if stream is not None and device != CPU:
        context = torch.cuda.stream(_torch_stream(stream, device))
    return context


def _stand_in(operand: Promoted) -> object:
    """Return something that torch promotes as it would the operand."""
    if isinstance(operand, Memory):
        dtype, rank = operand.layout.dtype, len(operand.layout.shape)
    elif isinstance(operand, ElementType):
        dtype, rank = operand, 0
    else:
        return type(operand)()
    return torch.empty((0,) * min(rank, 1), dtype=torch_dtype(dtype.native), device="meta")


def _plain_allocator(layout: Layout, device: int) -> Callable[[], torch.Tensor]:
    """torch.compile's allocators skip the dispatcher, but serve only the current device."""
    arguments = tuple(layout.shape), layout.element_strides, torch_dtype(layout.dtype)
    quick = internals.empty_on_cpu if device == CPU else internals.empty_on_current_gpu
    if quick and (device == CPU or torch.cuda.device_count() == 1):
        return partial(quick, *arguments)
    place = torch_state.device_of(device)
    return partial(torch.empty_strided, *arguments[:2], dtype=arguments[2], device=place)


def follows_data(tensor: torch.Tensor) -> bool:
    """Whether a traced tensor has an extent that its tracer knows only as a symbol for data."""
    if torch.SymInt not in map(type, tensor.shape):
        return False
    from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols

    return bool(free_unbacked_symbols(tensor))


def layout_of(tensor: torch.Tensor) -> Layout:
    """Under jit.trace the extents are tensors, which keeps them from being fixed."""
    dtype = element_type_of(tensor.dtype)
    size = dtype.size
    return Layout(tuple(tensor.shape), tuple([stride * size for stride in tensor.stride()]), dtype)


def traced_layout_of(tensor: torch.Tensor) -> Layout:
    """Strides that follow from data cannot be ranked, so such a tensor counts as C-ordered."""
    layout = layout_of(tensor)
    return layout._replace(strides=(0,) * tensor.ndim) if follows_data(tensor) else layout


def outline(tensor: torch.Tensor, name: str) -> Memory:
    """Describe all of a tensor but its memory, which it need not have."""
    if tensor.is_nested or tensor.layout != torch.strided or tensor.is_quantized:
        raise TypeError(f"{name} must be a dense tensor, not a sparse, nested or quantized one")
    if not (tensor.is_cpu or (tensor.is_cuda and torch.version.hip is None)):
        raise TypeError(f"{name} is on device '{tensor.device}'; expected the CPU or CUDA")
    device = CPU if tensor.is_cpu else tensor.device.index
    return Memory(name, TORCH_ARRAYS, tensor, 0, traced_layout_of(tensor), device)


def _refuse(tensor: torch.Tensor, name: str) -> NoReturn:
    raise TypeError(f"{name} is a {type(tensor).__name__} with no memory of its own")


def memory_of(tensor: torch.Tensor, name: str, stream: StreamRef | None) -> Memory:
    """Describe a tensor, whether or not it needs a gradient."""
    _, _, _, _, layout, device, _, _ = outline(tensor, name)
    if tensor.is_conj() or tensor.is_neg():
        with made_current(stream, device):
            return memory_of(tensor.detach().resolve_conj().resolve_neg(), name, stream)
    pointer = TORCH_ARRAYS.pointer_reader(layout, name)(tensor)
    current = None if device == CPU else internals.current_stream_handle(device)
    return Memory(name, TORCH_ARRAYS, tensor, pointer, layout, device, current)


class TorchArrays(Kind[torch.Tensor]):
    has_current_stream = True

    def __init__(self) -> None:
        self.signature = torch_state.signature
        self.matcher = torch_state.matcher if internals.TensorGuards else None
        self.pointer = torch.Tensor.data_ptr
        self.mark_written = torch.autograd.graph.increment_version
        self.openmp_threads = torch.get_num_threads

    def describe(self, array: torch.Tensor, name: str, stream: StreamRef | None) -> Memory:
        if torch_state.needs_gradient(array):
            raise NotImplementedError(
                f"{name} requires a gradient, which this use of it cannot record; "
                f"pass {name}.detach(), or call under torch.no_grad()"
            )
        return memory_of(array, name, stream)

    def describe_out(self, array: torch.Tensor, name: str, stream: StreamRef | None) -> Memory:
        if array.is_conj() or array.is_neg():
            raise ValueError(f"{name} is lazily conjugated or negated, and cannot be written")
        return self.describe(array, name, stream)

    def layout_of(self, array: torch.Tensor) -> Layout:
        return layout_of(array)

    def pointer_reader(self, layout: Layout, name: str = "an input") -> Callable[[Any], int]:
        """FSDP, for one, frees the storage of tensors that live on."""
        shape, strides, dtype = layout
        size = dtype.size
        reach = sum(map(mul, shape, strides)) - sum(strides) + size
        if 0 in shape:
            return self.pointer

        def checked(tensor: torch.Tensor) -> int:
            try:
                if tensor.untyped_storage().nbytes() >= tensor.storage_offset() * size + reach:
                    return tensor.data_ptr() or _refuse(tensor, name)  # type: ignore[no-any-return]
            except RuntimeError:
                pass
            _refuse(tensor, name)

        return checked

    def allocator(
        self, layout: Layout, device: int, stream: StreamRef | None
    ) -> Callable[[], object]:
        nbytes = layout.nbytes
        plain = _plain_allocator(layout, device)
        wants_huge_pages = device == CPU and nbytes >= _HUGE_PAGE_BYTES

        def allocate() -> object:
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

        def on_stream() -> object:
            with made_current(stream, device):
                return allocate()

        return allocate if stream is None else on_stream

    def promote(self, operands: Sequence[Promoted]) -> ElementType:
        with torch_state.unwatched():
            return element_type_of(torch.result_type(*map(_stand_in, operands)))

    def stream_getter(self, memory: Memory) -> Callable[[], int]:
        return partial(internals.current_stream_handle, memory.device)

    def on_host(self, array: torch.Tensor) -> HostArray:
        if element_type_of(array.dtype).name not in _NUMPY_NAMES:
            array = array.to(torch.complex64 if array.is_complex() else torch.float32)
        cells: HostArray = array.numpy(force=True)
        return cells

    def item(self, array: torch.Tensor) -> object:
        return array.item()

    def tolist(self, array: torch.Tensor) -> object:
        if torch_state.needs_gradient(array):
            raise NotImplementedError(
                "requires a gradient, which only an operator's arrays can have"
            )
        if not torch_state.is_recording():
            return array.tolist()
        # A tracer sees `item`, and records or refuses it. It would not see `tolist`.
        if array.dim() > 0:
            return list(map(self.tolist, array))
        if not torch_state.is_tracing():
            with contextlib.suppress(RuntimeError):
                value = array.item()
                return float(value) if isinstance(value, torch.SymFloat) else value
        elif array.dtype is torch.int64:  # an extent, which stays traced
            return array
        raise NotImplementedError("is a traced tensor, whose value an option cannot follow")


TORCH_ARRAYS = TorchArrays()
