"""CuPy arrays."""

import contextlib
import operator
from collections.abc import Callable, Hashable, Sequence

import cupy

from pyops._arrays.kind import HostArray, Kind, Memory
from pyops._arrays.lists import Tabulated, table_of
from pyops._native.devices import required_device_count
from pyops._native.dtypes import dtype_signature, element_type
from pyops._native.layout import Layout
from pyops._native.streams import StreamRef, plain_handle


def _signature(array: cupy.ndarray) -> tuple[Hashable, ...]:
    return (
        array.shape,
        array.strides,
        dtype_signature(array.dtype),
        array.data.device_id,
        CUPY_ARRAYS,
    )


def _current_stream(device: int) -> int:
    return plain_handle(cupy.cuda.get_current_stream(device).ptr)


def _made_current(stream: StreamRef | None) -> cupy.cuda.Stream:
    if stream is None:
        return contextlib.nullcontext()
    if stream.handle == 0:
        return cupy.cuda.Stream.null
    if isinstance(stream.owner, cupy.cuda.Stream):
        return stream.owner
    if hasattr(cupy.cuda.Stream, "from_external"):
        return cupy.cuda.Stream.from_external(stream)
    return cupy.cuda.ExternalStream(stream.handle)


def read_list(rows: Sequence[cupy.ndarray]) -> Tabulated:
    if len(set(map(type, rows))) > 1:
        return None
    shared = {(row.__class__, row.dtype, row.ndim, row.data.device_id) for row in rows}
    if len(shared) > 1:
        return None
    shapes, strides = [row.shape for row in rows], [row.strides for row in rows]
    table = table_of([row.data.ptr for row in rows], shapes, strides)
    return shared.pop(), element_type(rows[0].dtype), rows[0].ndim, table


class CupyArrays(Kind[cupy.ndarray]):
    has_current_stream = True

    def __init__(self) -> None:
        self.signature = _signature
        self.pointer = operator.attrgetter("data.ptr")

    def describe(self, array: cupy.ndarray, name: str, stream: StreamRef | None) -> Memory:
        layout = Layout(array.shape, array.strides, element_type(array.dtype, name))
        device = array.device.id
        return Memory(name, self, array, array.data.ptr, layout, device, _current_stream(device))

    def allocator(
        self, layout: Layout, device: int, stream: StreamRef | None
    ) -> Callable[[], object]:
        shape, strides, dtype = layout
        if dtype.numpy is None:
            raise TypeError(f"a CuPy array of {dtype} needs the ml_dtypes package")
        nbytes = layout.nbytes

        def allocate() -> object:
            try:
                with cupy.cuda.Device(device), _made_current(stream):
                    return cupy.ndarray(shape, dtype.numpy, cupy.cuda.alloc(nbytes), strides)
            except RuntimeError:
                required_device_count()  # knows better what to say in a forked child
                raise

        return allocate

    def stream_getter(self, memory: Memory) -> Callable[[], int]:
        device = memory.device
        return lambda: _current_stream(device)

    def on_host(self, array: cupy.ndarray) -> HostArray:
        cells: HostArray = array.get()
        return cells


CUPY_ARRAYS = CupyArrays()
