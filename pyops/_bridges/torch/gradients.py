"""Both modes of differentiation, from a Primitive's `vjp` and `jvp`."""

import functools
from collections.abc import Callable, Iterable, Sequence
from operator import itemgetter
from typing import Any, NamedTuple, TypeAlias, cast

import torch
from torch import Tensor

from pyops._arrays import torch_internals as internals
from pyops._arrays import torch_state
from pyops._arrays.torch_arrays import element_type_of
from pyops._bridges.torch.namespace import TorchNamespace
from pyops._bridges.torch.terms import Term, as_term, moved
from pyops._core.call import Call, Run
from pyops._core.invoke import invoke
from pyops._core.libraries import Array, Operator, Saved
from pyops._core.operands import FIXED
from pyops._core.parser import parser_of
from pyops._core.primitive import Primitive, fitted
from pyops._core.spec import Spec
from pyops._native.dtypes import ElementType
from pyops._native.layout import Shape

#: An entry for each argument of the Function.
Gradients: TypeAlias = tuple[Tensor | None, ...]

_STRIDED = torch.strided


class Input(NamedTuple):
    """What is known of an input from the call's signature."""

    name: str
    place: int  # among the operands; negative if it is none of them
    shape: Shape
    dtype: ElementType
    read: ElementType | None
    needed_on: torch.device | None  # None if it needs no gradient
    fixed: object  # the value of one that has no place

    @classmethod
    def of(
        cls,
        name: str,
        place: int,
        value: object,
        shape: Shape,
        dtype: ElementType,
        read: ElementType | None,
    ) -> "Input":
        device = value.device if isinstance(value, Tensor) and value.requires_grad else None
        return cls(
            name, place, shape, dtype.native, read, device, value if place == FIXED else None
        )


def require_gradient(primitive: Primitive, name: str) -> None:
    primitive.require_derivatives([name])
    if primitive.differentiable and type(primitive).vjp is Primitive.vjp:
        raise NotImplementedError(
            f"{name} requires a gradient, which {primitive.name} does not have; "
            f"pass {name}.detach(), or call under torch.no_grad()"
        )


def _as_tuple(results: object) -> tuple[Any, ...]:
    return results if isinstance(results, tuple) else (results,)


def _saved(
    primitive: Primitive, given: Input, value: Term | None, device: torch.device, needed: bool
) -> Saved:
    if isinstance(value, Tensor) and value.ndim:
        value = moved(value, device, given.read)
    return Saved(cast(Array, value), given.shape, given.dtype, needed)


class _Watched(TorchNamespace):
    """Notes the Primitives that a rule applies."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.calls: list[tuple[Any, tuple[Term | None, ...], tuple[Tensor | None, ...]]] = []

    def bind_all(self, primitive: Operator, *inputs: Term | None) -> Any:
        results = super().bind_all(primitive, *inputs)
        self.calls.append((primitive, inputs, _as_tuple(results)))
        return results


class Backward:
    """The gradient of all calls with one signature. It holds none of their arrays."""

    __slots__ = ("count", "device", "inputs", "kept", "primitive", "remakes", "replay", "saves")

    def __init__(
        self,
        primitive: Primitive,
        inputs: Sequence[Input | None],
        device: torch.device,
        has_tangents: bool = False,
    ) -> None:
        self.primitive, self.inputs, self.device = primitive, inputs, device
        self.saves = primitive.saves({each.name for each in inputs if each and each.needed_on})
        #: A saved result would lack its tangent, so it is made again from all the inputs.
        self.remakes = has_tangents and "out" in self.saves
        if self.remakes:
            self.saves = {each.name for each in inputs if each}
        self.kept = [each for each in inputs if each and each.name in self.saves]
        #: A quicker way from the incoming gradients and the saved tensors, once one is known.
        self.replay: Callable[[tuple[Tensor, ...]], Gradients] | None = None
        for each in inputs:
            if each and each.needed_on:
                require_gradient(primitive, each.name)

    def save(self, context: Any, operands: Sequence[object], results: object) -> None:
        tensors, numbers = [], {}
        for k, (name, place, _, _, read, _, fixed) in enumerate(self.kept):
            value = fixed if place < 0 else operands[place]
            if not isinstance(value, Tensor):
                value = as_term(value, read, name, name in self.primitive.scalars)
                if not isinstance(value, Tensor):
                    numbers[k], value = value, None
                    context.numbers = numbers
            tensors.append(value)
        context.save_for_backward(*tensors, *_as_tuple(results)[: "out" in self.saves])

    def by_rule(self, context: Any, grads: Gradients, tensors: Gradients) -> Gradients:
        primitive, xp = self.primitive, _Watched(self.device)
        numbers = getattr(context, "numbers", {})
        values = iter([numbers.get(k, tensor) for k, tensor in enumerate(tensors)])
        saved = [
            each
            and _saved(
                primitive,
                each,
                next(values) if each.name in self.saves else None,
                self.device,
                each.needed_on is not None,
            )
            for each in self.inputs
        ]
        dense = tuple([g if g is None or g.layout is _STRIDED else g.to_dense() for g in grads])
        grad = dense[0] if primitive.differentiable == 1 else dense[: primitive.differentiable]

        result = next(values, None)
        if self.remakes:
            result = _as_tuple(xp.bind_all(primitive, *[each and each.value for each in saved]))[0]
        found: list[Tensor | None] = [None] * len(context.needs_input_grad)
        for each, given, gradient in zip(
            self.inputs,
            saved,
            primitive.gradients(xp, grad, saved, result),
            strict=True,
        ):
            if each and given and each.needed_on:
                tensor: Tensor = fitted(xp, gradient, given)
                is_there = tensor.device == each.needed_on
                found[1 + each.place] = tensor if is_there else tensor.to(each.needed_on)
        if len(xp.calls) == 1 and not numbers:
            self.replay = _replay(*xp.calls[0], dense + tensors, found)
        return tuple(found)


def _replay(
    primitive: Primitive,
    inputs: Sequence[Term | None],
    results: Gradients,
    given: Gradients,
    gradients: Sequence[Tensor | None],
) -> Callable[[tuple[Tensor, ...]], Gradients] | None:
    """If a rule was one Primitive on what it was given, return that call without the rule."""
    constants = tuple([each for each in inputs if not isinstance(each, Tensor)])
    sources = {id(each): k for k, each in enumerate(given + constants)}
    ends = {id(each): k for k, each in enumerate((*results, None))}
    tensors = [id(each) for each in given if each is not None]
    if (
        primitive.inputs[0][0] == "*"
        or len(set(tensors)) < len(tensors)
        or any(id(each) not in sources for each in inputs)
        or any(id(each) not in ends for each in gradients)
    ):
        return None
    places = [sources[id(each)] for each in inputs]
    pick = itemgetter(*places) if len(places) > 1 else itemgetter(slice(places[0], places[0] + 1))
    spread = itemgetter(*[ends[id(each)] for each in gradients])
    parser, is_single = parser_of(primitive), len(primitive.results) == 1

    def replay(values: tuple[Tensor, ...]) -> Gradients:
        found = invoke(parser, pick(values + constants), (), None, None)
        spread_out: Gradients = spread((found, None) if is_single else (*found, None))
        return spread_out

    return replay


def _forward(context: Any, way: tuple[Run, Backward], *operands: object) -> object:
    run, backward = way
    context.way_back = backward
    results = run(operands, None)
    if backward.saves:
        backward.save(context, operands, results)
    if type(results) is tuple:
        others = results[backward.primitive.differentiable :]
        context.mark_non_differentiable(*[each for each in others if each is not None])
    return results


def _backward(context: Any, *grads: Tensor) -> Gradients:
    backward: Backward = context.way_back
    tensors = context.saved_tensors if backward.saves else ()
    if backward.replay is not None:
        for grad in grads:
            if grad is not None and grad.layout is not _STRIDED:
                break
        else:
            return backward.replay(grads + tensors)
    return backward.by_rule(context, grads, tensors)


@functools.cache
def _function(name: str) -> Callable[..., object]:
    """A Function's name shows in the profiler and as a `grad_fn`."""
    return internals.bare_function(f"pyops::{name}", _forward, _backward)


def with_gradient(backward: Backward, run: Run) -> Run:
    apply, way = _function(backward.primitive.name), (run, backward)
    return lambda operands, out: apply(way, *operands)


def recorder(
    call: Call, places: Iterable[int]
) -> Callable[[Primitive, Sequence[Spec | None]], Callable[[Run], Run]]:
    """For calls of this form, return what makes a run a node of the graph.

    `places` has each input's place among the run's operands.
    """
    known = [
        Input.of(name, place, each.value, each.shape, each.dtype, read) if each else None
        for name, place, each, read in zip(call.names, places, call.inputs, call.reads, strict=True)
    ]
    device = torch_state.device_of(call.lead.device)

    def for_extents(primitive: Primitive, specs: Sequence[Spec | None]) -> Callable[[Run], Run]:
        pairs = zip(known, specs, strict=True)
        inputs = [each and spec and each._replace(shape=spec.shape) for each, spec in pairs]
        return functools.partial(with_gradient, Backward(primitive, inputs, device))

    return for_extents


def tangents_of(
    backward: Backward, results: Gradients, values: Sequence[Term | None], tangents: Gradients
) -> Gradients:
    """Return an entry for each result."""
    primitive, xp = backward.primitive, TorchNamespace(backward.device)
    if not primitive.differentiable:
        return (None,) * len(results)
    saved = []
    for each, value, tangent in zip(backward.inputs, values, tangents, strict=True):
        if each and tangent is not None:
            require_gradient(primitive, each.name)
        saved.append(each and _saved(primitive, each, value, backward.device, tangent is not None))
    varied = results[: primitive.differentiable]
    like = cast(Array, varied[0] if len(varied) == 1 else varied)
    # The vmap of torch.autograd.functional takes no operator on a list, and a gradient has none.
    is_mapped = any(each is not None and internals.is_legacy_batched(each) for each in tangents)
    rule = primitive.jvp_from_vjp if is_mapped and primitive.inputs[0][0] == "*" else primitive.jvp
    found = _as_tuple(rule(xp, like, saved, tangents))
    return tuple(
        None
        if result is None or k >= len(varied)
        else xp.full(result.shape, found[k], element_type_of(result.dtype))
        for k, result in enumerate(results)
    )
