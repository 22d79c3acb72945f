"""A call whose arguments have been checked, whoever is then to run it."""

import sys
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from pyops._arrays.kind import Memory
from pyops._arrays.numpy_arrays import Listed
from pyops._core.operands import Operand, describe
from pyops._core.primitive import Primitive
from pyops._core.spec import Spec
from pyops._native.plan import CPU
from pyops._native.streams import StreamRef

#: Repeats a call on like operands: ``run(operands, out)``.
Run: TypeAlias = Callable[[Sequence[Any], Any], Any]


class Call:
    __slots__ = ("inputs", "lead", "names", "out", "primitive", "reads", "results", "stream")

    def __init__(
        self,
        primitive: Primitive,
        inputs: Sequence[Operand | None],
        lead: Memory,
        out: object,
        stream: StreamRef | None,
    ) -> None:
        self.primitive = primitive
        self.inputs = inputs
        self.lead = lead
        self.out = out
        self.stream = stream
        #: The entry of `Primitive.inputs` for each input.
        self.names = primitive.names(len(inputs))
        specs = [each and each.spec for each in inputs]
        inferred = primitive.infer(*specs)
        #: An entry for each of `Primitive.results`.
        self.results: tuple[Spec | None, ...] = (inferred,) if type(inferred) is Spec else inferred  # type: ignore[assignment]
        self.reads = primitive.read_as(*specs)
        if stream is not None or len(inputs) > 1:
            self._check_devices()

    def outs(self) -> Sequence[object]:
        """The array that the caller gave for each result, or None."""
        count = len(self.results)
        if count == 1 or self.out is None:
            return [self.out] * count
        if not isinstance(self.out, (tuple, list)) or len(self.out) != count:
            many = "a pair" if count == 2 else f"{count} entries"
            raise TypeError(f"out must be {many}, whose entries may be None")
        return self.out

    def out_name(self, place: int) -> str:
        if self.primitive.in_place:
            return self.names[0]
        return f"out[{place}]" if len(self.results) > 1 else "out"

    def arranged(self, results: Sequence[object]) -> object:
        return results[0] if len(self.results) == 1 else tuple(results)

    def require_device(self, memory: Memory) -> None:
        lead, stream = self.lead, self.stream
        if memory.device != lead.device:
            raise ValueError(
                f"{memory.name} is on {memory.place}, but {lead.name} is on {lead.place}"
            )
        if stream is not None and memory.device == CPU:
            raise ValueError(f"stream was given, but {memory.name} is on the CPU")
        if stream is not None and stream.device not in (None, memory.device):
            raise ValueError(
                f"stream is on CUDA device {stream.device}, but {memory.name} is on {memory.place}"
            )

    def _check_devices(self) -> None:
        if self.stream is not None:
            self.require_device(self.lead)
        for name, operand, read in zip(self.names, self.inputs, self.reads, strict=True):
            if operand is None or (memory := operand.memory) is None or memory is self.lead:
                continue
            is_portable = name in self.primitive.portable
            if memory.device != CPU or not (
                is_portable or operand.shape == () or type(operand.value) is Listed
            ):
                self.require_device(memory)
                if (
                    is_portable
                    and read not in (None, operand.dtype)
                    and not memory.kind.converts_exactly
                ):
                    raise TypeError(
                        f"{operand.name} has dtype {operand.dtype}; convert it to {read}"
                    )


class Bridge:
    """Takes the calls whose arrays cannot simply be read and written, for any Primitive."""

    def claims(self, values: Sequence[object]) -> bool:
        """Whether it takes a call with these operands and outs, of which one is its library's."""
        return True

    def hides(self, values: Sequence[object]) -> bool:
        """Whether reading the cells of these would lose something: a mask, say, or a gradient."""
        return True

    def describe(self, value: object, name: str, stream: StreamRef | None) -> Memory | None:
        return describe(value, name, stream)

    def run(self, call: Call) -> object:
        raise NotImplementedError

    def shortcut(self, call: Call) -> Run | None:
        """Return a quicker way for later calls with the same signatures, if there is one."""
        return None


_registered: list[tuple[str, str, Callable[[], Bridge]]] = []

# For each type that has been seen, its place among the registered and its bridge.
_bridges: dict[type, tuple[int, Bridge] | None] = {}


def register_bridge(module: str, class_name: str, load: Callable[[], Bridge]) -> None:
    """`load` is called once an instance of the class has been seen. Earlier bridges come first."""
    _registered.append((module, class_name, load))


def _bridge_of(value: object) -> tuple[int, Bridge] | None:
    found = None
    for place, (module, class_name, load) in enumerate(_registered):
        if isinstance(value, getattr(sys.modules.get(module), class_name, ())):
            found = place, load()
            break
    _bridges[type(value)] = found
    return found


def find_bridge(values: Sequence[object]) -> Bridge | None:
    candidates = []
    for value in values:
        cls = type(value)
        found = _bridges[cls] if cls in _bridges else _bridge_of(value)
        if found is not None and found not in candidates:
            candidates.append(found)
    for _, bridge in sorted(candidates) if candidates else ():
        if bridge.claims(values):
            return bridge
    return None
