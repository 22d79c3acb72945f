"""What an adapter for one kind of array has to provide."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from pyops._arrays.layout import ElementType, Layout, element_type
from pyops._native.plan import CPU
from pyops.cuda._streams import StreamRef


class Operand(NamedTuple):
    """One array of a call."""

    name: str
    kind: "Kind"
    array: Any  # keeps the memory alive; the caller's own object, unless that had to be converted
    pointer: int
    layout: Layout
    device: int = CPU
    stream: int | None = None  # where its pending work is, if it may have any
    writable: bool = True

    @property
    def place(self) -> str:
        return "the CPU" if self.device == CPU else f"CUDA device {self.device}"


class ArrayTable(NamedTuple):
    """Many arrays of one rank, as ndarrays with a row for each."""

    pointers: Any
    shapes: Any
    strides: Any  # in bytes

    @classmethod
    def of(
        cls,
        pointers: Iterable[int],
        shapes: Sequence[Sequence[int]],
        strides: Iterable[Sequence[int]],
        stride_unit: int = 1,
    ) -> "ArrayTable":
        def table(rows: Iterable[Sequence[int]]) -> Any:
            cells = np.fromiter(chain.from_iterable(rows), np.int64)
            return cells.reshape(len(shapes), len(shapes[0]))

        return cls(np.fromiter(pointers, np.uintp), table(shapes), table(strides) * stride_unit)


def all_same(values: Iterable[Hashable]) -> bool:
    return len(set(values)) == 1


class Kind:
    """An adapter. Where a method takes a `stream`, that is the call's argument of that name."""

    #: The library has a current stream, which the `stream` argument stands in for.
    has_current_stream = False

    #: Nothing stops the library from reusing an array's memory while our kernel still reads it.
    needs_keeping = False

    #: Returns all that `describe` depends on but the pointer. Only a kind with a signature gets
    #: shortcuts, and needs `pointer` and `stream_getter`.
    signature: Callable[[Any], Hashable] | None = None

    #: Returns an array's pointer or, if `pointer_offset` is not 0, an address that much before it.
    pointer: Callable[[Any], int]
    pointer_offset = 0

    #: Is called on an array that was passed as `out` and has been written.
    mark_written: Callable[[Any], Any] | None = None

    def describe(self, array: Any, name: str, stream: StreamRef | None) -> Operand:
        raise NotImplementedError

    def describe_out(self, array: Any, name: str, stream: StreamRef | None) -> Operand:
        return self.describe(array, name, stream)

    def describe_alike(self, arrays: list[Any], first: Operand) -> ArrayTable | None:
        """Describe arrays of one type, if there is a way that is quicker than one by one.

        They have to share the dtype, rank, device and stream of the first.
        """
        return None

    def allocator(
        self, layout: Layout, like: Operand, stream: StreamRef | None
    ) -> Callable[[], Any]:
        """Return a function that makes a result on the device of `like`."""
        raise NotImplementedError

    def promote(self, operands: list[Any]) -> ElementType:
        """Return the common dtype of some Operands and Python numbers."""
        dtypes = [o.layout.dtype for o in operands if isinstance(o, Operand)]
        if any(dtype.numpy is None for dtype in dtypes):
            raise TypeError("NumPy knows such a dtype only with ml_dtypes")
        numbers = [o for o in operands if not isinstance(o, Operand)]
        return element_type(np.result_type(*[dtype.numpy for dtype in dtypes], *numbers))

    def stream_getter(self, operand: Operand) -> Callable[[], int]:
        """Return a function that gives the stream for arrays with this operand's signature."""
        return (operand.stream or 0).__int__

    def matcher(self, arrays: tuple[Any, ...]) -> Callable[..., bool] | None:
        """Return a test that some arrays have the signatures of these, if there is a quick one."""
        return None

    def used_on(self, operand: Operand, stream: StreamRef, written: bool) -> None:
        """Note that an array was used on a stream that the caller chose."""

    def finish(self, result: Any) -> Any:
        """Turn what the allocator made into what the caller gets."""
        return result
