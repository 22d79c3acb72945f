"""A call whose arguments have been checked, whoever is then to run it."""

import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from pyops._arrays.array_likes import as_array
from pyops._arrays.kind import Memory
from pyops._arrays.kinds import SIGNATURES
from pyops._arrays.numpy_arrays import Listed
from pyops._core.libraries import Array, Namespace
from pyops._core.operands import ITEM, Describe, Many, Operand, describe, leader
from pyops._core.primitive import Primitive
from pyops._core.spec import Ragged
from pyops._native.plan import CPU
from pyops._native.streams import StreamRef, as_stream

#: Runs a prepared call: ``run(operands, out)``.
Run: TypeAlias = Callable[[Sequence[Any], Any], Any]


#: Makes a Primitive that depends on extents. It takes its inputs' Specs, as `infer` does.
Definition: TypeAlias = Callable[..., Primitive]


class Prepared(NamedTuple):
    run: Run
    #: Whether `run` serves all calls with the same signatures. It then holds none of their arrays.
    is_repeatable: bool = False
    #: Prepares a call whose operands differ only in their extents and strides.
    resized: Callable[[Sequence[Any]], Run] | None = None


def _definer(given: Primitive | Definition, others: int) -> Callable[[Sequence[Any]], Primitive]:
    """`others` is the count of inputs after a list, or -1 if there is none."""
    if isinstance(given, Primitive):
        return lambda specs: given
    if others < 0:
        return lambda specs: given(*specs)
    return lambda specs: given(Ragged.of("arrays", specs[:-others]), *specs[-others:])


class Call:
    __slots__ = (
        *("define", "inputs", "lead", "names", "out", "primitive"),
        *("reads", "results", "specs", "stream"),
    )

    def __init__(
        self,
        primitive: Primitive | Definition,
        inputs: Sequence[Operand | None],
        arrays: Sequence[Operand],
        out: object,
        stream: StreamRef | None,
    ) -> None:
        """`arrays` are the operands in the order in which they may set the result's kind."""
        self.inputs, self.out, self.stream = inputs, out, stream
        self.specs: Sequence[Any] = [each and each.spec for each in inputs]
        listed = sum(each is not None and each.is_item for each in inputs)
        self.define = _definer(primitive, len(inputs) - listed if listed else -1)
        self.primitive = primitive = self.define(self.specs)
        if len(arrays) > 1 and primitive.portable:
            arrays = [each for each in arrays if each.name not in primitive.portable] or arrays
        self.lead = leader(arrays)
        #: The entry of `Primitive.inputs` for each input.
        self.names = primitive.names(len(inputs))
        #: An entry for each of `Primitive.results`.
        self.results = primitive.results_of(self.specs)
        self.reads = primitive.reads_of(self.specs)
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

    def prepare(self, call: Call) -> Prepared:
        return Prepared(lambda operands, out: self.run(call))

    def symbol(self, value: object, measure: Callable[[Namespace, Array], Array]) -> int | None:
        """Return an extent that follows from a traced array, if its tracer has such symbols."""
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


def is_hidden(values: list[object]) -> bool:
    return (bridge := find_bridge(values)) is not None and bridge.hides(values)


def readable(value: object, name: str) -> object:
    """Make an array of a list or another array-like, or refuse it."""
    if type(value) is Many:
        return Many([readable(item, f"{name}[{k}]") for k, item in enumerate(value)])
    return value if type(value) in SIGNATURES else as_array(value, name, is_hidden)


def describe_all(
    name: str, values: Sequence[object], look: Describe, stream: StreamRef | None
) -> list[Operand]:
    names = [f"{name}[{k}]" for k in range(len(values))]
    return [Operand(n, v, look(v, n, stream), ITEM) for n, v in zip(names, values, strict=True)]


def described(values: Sequence[object], name: str, stream: object) -> list[Operand]:
    """Describe readable arrays as a call with them would."""
    bridge = find_bridge(values)
    look = describe if bridge is None else bridge.describe
    return describe_all(name, values, look, None if stream is None else as_stream(stream))
