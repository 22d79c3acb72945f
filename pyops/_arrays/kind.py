"""What an adapter for one kind of array has to provide."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from pyops._native.dtypes import ElementType, element_type
from pyops._native.layout import Layout
from pyops._native.plan import CPU
from pyops._native.streams import StreamRef

ArrayT = TypeVar("ArrayT")

HostArray: TypeAlias = NDArray[Any]
Number: TypeAlias = bool | int | float | complex


#: Python expressions that all have to be true, and the values of the names in them.
Tests: TypeAlias = tuple[list[str], Mapping[str, object]]


class Memory(NamedTuple):
    """One array, as its adapter describes it."""

    name: str
    kind: "AnyKind"
    array: object  # keeps the memory alive; the caller's own object, unless that was converted
    pointer: int  # 0 for an array that is traced or lazy
    layout: Layout
    device: int = CPU
    stream: int | None = None  # where its pending work is, if it may have any
    writable: bool = True

    @property
    def place(self) -> str:
        return "the CPU" if self.device == CPU else f"CUDA device {self.device}"


#: An array, the dtype of a NumPy scalar, or a Python number, which takes the dtype of its company.
Promoted: TypeAlias = Memory | ElementType | Number


class Kind(Generic[ArrayT]):
    """An adapter. Where a method takes a `stream`, that is the call's argument of that name."""

    #: The library has a current stream, which the `stream` argument stands in for.
    has_current_stream = False

    #: Nothing stops the library from reusing an array's memory while our kernel still reads it.
    needs_keeping = False

    #: Its bridge converts an array on a device to another dtype, and lets no value change.
    converts_exactly = False

    #: Returns the count of the library's OpenMP threads, which then run our calls on the CPU too.
    openmp_threads: Callable[[], int] | None = None

    #: Returns the shape, the strides, and all else that `describe` depends on but the pointer. Only
    #: calls on kinds with a signature are cached.
    signature: Callable[[ArrayT], tuple[Hashable, ...]] | None = None

    #: From some arrays by name, and whether Python's numbers are beside them, makes tests for their
    #: signatures that are quicker than comparing those.
    matcher: Callable[[Mapping[str, ArrayT], bool], Tests] | None = None

    #: Returns the address of the first cell. It serves the results, and a kind with a signature.
    pointer: Callable[[Any], int]

    #: Is called on an array that was passed as `out` and has been written.
    mark_written: Callable[[ArrayT], object] | None = None

    def describe(self, array: ArrayT, name: str, stream: StreamRef | None) -> Memory:
        raise NotImplementedError

    def describe_out(self, array: ArrayT, name: str, stream: StreamRef | None) -> Memory:
        return self.describe(array, name, stream)

    def layout_of(self, array: ArrayT) -> Layout:
        """A part of `describe`, for an array whose signature is known but for its extents."""
        return self.describe(array, "", None).layout

    def pointer_reader(self, layout: Layout) -> Callable[[ArrayT], int]:
        """Return `pointer` for a caller's arrays with this layout, with any check they need."""
        return self.pointer

    def own_stream(self, memory: Memory) -> StreamRef | None:
        """The stream that results go on by default, if it belongs to the array."""
        return None

    def allocator(
        self, layout: Layout, device: int, stream: StreamRef | None
    ) -> Callable[[], object]:
        """Return a function that makes a result."""
        raise NotImplementedError

    def promote(self, operands: Sequence[Promoted]) -> ElementType:
        """Return the dtype that this library gives some operands together."""
        items = [each.layout.dtype if isinstance(each, Memory) else each for each in operands]
        dtypes = [each.numpy for each in items if isinstance(each, ElementType)]
        if any(dtype is None for dtype in dtypes):
            raise TypeError("NumPy knows such a dtype only with ml_dtypes")
        numbers = [each for each in items if not isinstance(each, ElementType)]
        return element_type(np.result_type(*dtypes, *numbers))

    def stream_getter(self, memory: Memory) -> Callable[[], int]:
        """Return a function that gives the stream for arrays with this one's signature."""
        return (memory.stream or 0).__int__

    def used_on(self, memory: Memory, stream: StreamRef, written: bool) -> None:
        """Note that an array was used on a stream that the caller chose."""

    def on_host(self, array: ArrayT) -> HostArray:
        """View or copy the cells of an array that is in host memory."""
        return np.from_dlpack(array)  # type: ignore[arg-type]

    def item(self, array: ArrayT) -> object:
        """Return the value of a 0-d array that is in host memory."""
        return self.on_host(array)[()]

    def tolist(self, array: ArrayT) -> object:
        """Read an array that was given as an option, wherever it is."""
        return self.on_host(array).tolist()


AnyKind: TypeAlias = Kind[Any]
