"""Makes each Primitive an operator of torch's dispatcher, ``torch.ops.pyops.NAME``."""

import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from pyops._arrays import torch_internals as internals
from pyops._arrays import torch_state
from pyops._arrays.torch_arrays import torch_dtype, traced_layout_of
from pyops._bridges.torch import gradients
from pyops._bridges.torch.namespace import TorchNamespace
from pyops._bridges.torch.schema import Schema
from pyops._bridges.torch.terms import Term, moved
from pyops._core import cache
from pyops._core.invoke import invoke
from pyops._core.operands import WEAK_TYPES, Many
from pyops._core.parser import Parser, new_parser
from pyops._core.primitive import PRIMITIVES, Primitive
from pyops._core.spec import Spec

_LIBRARY = torch.library.Library("pyops", "FRAGMENT")

# A result's order follows that of an input, so the compiler must not choose another.
_TAGS = torch.Tag.pt2_compliant_tag, torch.Tag.needs_fixed_stride_order

# A CUDA graph can neither wait for the stream nor read the host's memory again. torch 2.7 has no
# such tag.
_OUTSIDE_GRAPHS = [torch.Tag.cudagraph_unsafe] if hasattr(torch.Tag, "cudagraph_unsafe") else []

_DEVICE_KEYS = torch.DispatchKey.CPU, torch.DispatchKey.CUDA


def spec_of(term: Term | None) -> Spec | None:
    if not isinstance(term, Tensor):
        return None if term is None else Spec((), WEAK_TYPES[type(term)])
    layout = traced_layout_of(term)
    return Spec(layout.shape, layout.dtype, layout.order())


def device_of(terms: Sequence[Term | None]) -> torch.device:
    """Scalars and portable inputs may be on the host in a call on a GPU."""
    devices = [term.device for term in terms if isinstance(term, Tensor)]
    return next((each for each in devices if each.type != "cpu"), torch.device("cpu"))


def _empty(spec: Spec, device: torch.device) -> Tensor:
    order = spec.order or range(len(spec.shape))
    return torch.empty_permuted(spec.shape, [*order], dtype=torch_dtype(spec.dtype), device=device)


class Operator:
    """Each Primitive has two. The overload ``with_host`` is kept out of CUDA graphs."""

    def __init__(self, cls: type[Primitive], with_host: bool) -> None:
        self.schema = Schema(cls)
        self._parsers: dict[str, tuple[Primitive, Parser]] = {}
        own = cls.name + ".with_host" * with_host
        name, tags = f"pyops::{own}", [*_TAGS, *_OUTSIDE_GRAPHS * with_host]
        torch.library.define(name, str(self.schema), lib=_LIBRARY, tags=tags)
        packet = getattr(torch.ops.pyops, cls.name)
        self.overload = packet.with_host if with_host else packet.default
        _LIBRARY.impl(own, self._kernel, "CompositeExplicitAutograd")
        _LIBRARY.impl(own, self._differentiated, "Autograd", with_keyset=True)
        torch.library.register_fake(name, self._allocated, lib=_LIBRARY)
        torch.library.register_vmap(name, self._batched, lib=_LIBRARY)

    def __call__(self, primitive: Primitive, inputs: Sequence[Term | None]) -> Any:
        return self.overload(*self.schema.arguments(primitive, inputs))

    def _kernel(self, *arguments: object) -> Any:
        key = repr(arguments[self.schema.first_field :])
        if (known := self._parsers.get(key)) is None:
            primitive = self.schema.primitive(arguments)
            known = cache.store(self._parsers, key, (primitive, new_parser(primitive, True)))
        primitive, parser = known
        inputs = self.schema.inputs(arguments)
        if torch.is_grad_enabled():
            inputs = [
                x.detach() if isinstance(x, Tensor) and x.requires_grad else x for x in inputs
            ]
        out = None
        if primitive.in_place:  # an operator changes no input, so that every transform can take it
            inputs[0] = out = self._allocated(*arguments).copy_(inputs[0])
        return invoke(parser, primitive.grouped(inputs, Many), (), out, None)

    def _allocated(self, *arguments: object) -> Any:
        inputs = self.schema.inputs(arguments)
        specs = self.schema.primitive(arguments).results_of([*map(spec_of, inputs)])
        results = [spec and _empty(spec, device_of(inputs)) for spec in specs]
        return results[0] if len(results) == 1 else tuple(results)

    def _batched(self, info: Any, axes: Sequence[Any], *arguments: object) -> tuple[Any, int]:
        primitive, inputs = self.schema.primitive(arguments), self.schema.inputs(arguments)
        device, names = device_of(inputs), primitive.names(len(inputs))
        for k, (term, axis) in enumerate(zip(inputs, self.schema.inputs(axes), strict=True)):
            if isinstance(term, Tensor):
                size = 1 if names[k] in primitive.broadcasts else info.batch_size
                inputs[k] = (
                    term.expand(size, *term.shape) if axis is None else term.movedim(axis, 0)
                )
        specs = [each and Spec(each.shape[1:], each.dtype) for each in map(spec_of, inputs)]
        for k, (term, read) in enumerate(zip(inputs, primitive.reads_of(specs), strict=True)):
            inputs[k] = moved(term, device, read) if isinstance(term, Tensor) else term
        return primitive.batched(TorchNamespace(device), *primitive.grouped(inputs)), 0

    def _differentiated(self, keys: Any, *arguments: object) -> Any:
        """Stands where torch's own operators have their derivatives, so all transforms compose.

        With `register_autograd` forward mode would give zeros, and `torch.func.grad` an error.
        """
        inputs = self.schema.inputs(arguments)
        if torch_state.may_have_tangents():
            duals = [
                forward_ad.unpack_dual(x, level=0)
                if isinstance(x, Tensor) and not internals.is_legacy_batched(x)
                else (x, None)
                for x in inputs
            ]
            if any(tangent is not None for _, tangent in duals):
                return self._with_tangents(keys, arguments, inputs, *zip(*duals, strict=True))
        return self._recorded(keys, arguments, inputs)

    def _recorded(
        self,
        keys: Any,
        arguments: Sequence[object],
        saved: Sequence[Term | None],
        has_tangents: bool = False,
    ) -> Any:
        """Run on `arguments`. The graph gets the same inputs as `saved`, with any tangents."""
        if not torch.is_grad_enabled() or not any(
            isinstance(x, Tensor) and x.requires_grad for x in saved
        ):
            return self._below_autograd(keys, arguments)

        def run(operands: object, out: object) -> object:
            # A Function turns both modes off, but an outer transform still needs them.
            with torch.enable_grad(), internals.forward_mode(True):
                return self._below_autograd(keys, arguments)

        backward = _backward_of(self.schema.primitive(arguments), saved, has_tangents)
        with internals.functions_in_transforms(), internals.forward_mode(False):
            return gradients.with_gradient(backward, run)(saved, None)

    def _below_autograd(self, keys: Any, arguments: Sequence[object]) -> Any:
        keys &= internals.AFTER_AUTOGRAD
        with internals.below_autograd():
            if keys.highestPriorityTypeId() in _DEVICE_KEYS:  # spares a second dispatch
                return self._kernel(*arguments)
            return self.overload.redispatch(keys, *arguments)

    def _with_tangents(
        self,
        keys: Any,
        arguments: Sequence[object],
        duals: Sequence[Term | None],
        inputs: Sequence[Term | None],
        tangents: tuple[Tensor | None, ...],
    ) -> Any:
        primitive = self.schema.primitive(arguments)
        results = self._recorded(keys, self.schema.arguments(primitive, inputs), duals, True)
        every = results if isinstance(results, tuple) else (results,)
        moving = gradients.tangents_of(_backward_of(primitive, inputs), every, inputs, tangents)
        found = [
            result if tangent is None else forward_ad.make_dual(result, tangent, level=0)
            for result, tangent in zip(every, moving, strict=True)
        ]
        return tuple(found) if isinstance(results, tuple) else found[0]


def _backward_of(
    primitive: Primitive, terms: Sequence[Term | None], has_tangents: bool = False
) -> gradients.Backward:
    specs = [spec_of(term) for term in terms]
    records = zip(primitive.names(len(terms)), terms, specs, primitive.reads_of(specs), strict=True)
    inputs = [
        spec and gradients.Input.of(name, place, term, spec.shape, spec.dtype, read)
        for place, (name, term, spec, read) in enumerate(records)
    ]
    return gradients.Backward(primitive, inputs, device_of(terms), has_tangents)


@functools.cache
def operators_named(name: str) -> tuple[Operator, Operator]:
    cls = PRIMITIVES[name]
    return Operator(cls, False), Operator(cls, True)


def operator_of(primitive: Primitive, terms: Sequence[Term | None]) -> Operator:
    on_gpu = {term.is_cuda for term in terms if isinstance(term, Tensor)}
    return operators_named(primitive.name)[
        True in on_gpu and (False in on_gpu or primitive.checks_values)
    ]


for _name in PRIMITIVES:
    operators_named(_name)
