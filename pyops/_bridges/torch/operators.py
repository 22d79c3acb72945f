"""Makes each Primitive an operator of torch's dispatcher, ``torch.ops.pyops.NAME``."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from pyops._arrays import torch_internals as internals
from pyops._arrays import torch_state
from pyops._arrays.torch_arrays import layout_of, torch_dtype
from pyops._bridges.torch import gradients
from pyops._bridges.torch.namespace import TorchNamespace
from pyops._bridges.torch.schema import Schema
from pyops._bridges.torch.terms import Term, moved
from pyops._core import cache
from pyops._core.invoke import Stage, invoke, new_stage, operands_of
from pyops._core.operands import WEAK_TYPES
from pyops._core.primitive import PRIMITIVES, Primitive
from pyops._core.spec import Spec

_LIBRARY = torch.library.Library("pyops", "FRAGMENT")

# A result's order follows that of an input, so the compiler must not choose another.
_TAGS = torch.Tag.pt2_compliant_tag, torch.Tag.needs_fixed_stride_order


def spec_of(term: Term | None) -> Spec | None:
    if not isinstance(term, Tensor):
        return None if term is None else Spec((), WEAK_TYPES[type(term)])
    layout = layout_of(term)
    return Spec(layout.shape, layout.dtype, layout.order())


def device_of(terms: Sequence[Term | None]) -> torch.device:
    """Scalars and portable inputs may be on the host in a call on a GPU."""
    devices = [term.device for term in terms if isinstance(term, Tensor)]
    return next((each for each in devices if each.type != "cpu"), torch.device("cpu"))


def _empty(spec: Spec, device: torch.device) -> Tensor:
    order = spec.order or range(len(spec.shape))
    return torch.empty_permuted(spec.shape, [*order], dtype=torch_dtype(spec.dtype), device=device)


class Operator:
    def __init__(self, cls: type[Primitive]) -> None:
        self.schema = Schema(cls)
        self._stages: dict[str, tuple[Primitive, Stage]] = {}
        name = f"pyops::{cls.name}"
        torch.library.define(name, str(self.schema), lib=_LIBRARY, tags=_TAGS)
        self.overload = getattr(torch.ops.pyops, cls.name).default
        _LIBRARY.impl(cls.name, self._kernel, "CompositeExplicitAutograd")
        _LIBRARY.impl(cls.name, self._differentiated, "Autograd", with_keyset=True)
        torch.library.register_fake(name, self._allocated, lib=_LIBRARY)
        torch.library.register_vmap(name, self._batched, lib=_LIBRARY)

    def __call__(self, primitive: Primitive, inputs: Sequence[Term | None]) -> Any:
        return self.overload(*self.schema.arguments(primitive, inputs))

    def _kernel(self, *arguments: object) -> Any:
        key = repr(arguments[self.schema.first_field :])
        if (known := self._stages.get(key)) is None:
            primitive = self.schema.primitive(arguments)
            known = cache.store(self._stages, key, (primitive, new_stage(primitive, True)))
        primitive, stage = known
        inputs = self.schema.inputs(arguments)
        if torch.is_grad_enabled():
            inputs = [
                x.detach() if isinstance(x, Tensor) and x.requires_grad else x for x in inputs
            ]
        out = None
        if primitive.in_place:  # an operator changes no input, so that every transform can take it
            inputs[0] = out = self._allocated(*arguments).copy_(inputs[0])
        return invoke(stage, operands_of(primitive, inputs), (), out, None)

    def _allocated(self, *arguments: object) -> Any:
        inputs = self.schema.inputs(arguments)
        specs, device = (
            self.schema.primitive(arguments).infer(*map(spec_of, inputs)),
            device_of(inputs),
        )
        if isinstance(specs, Spec):
            return _empty(specs, device)
        return tuple([spec and _empty(spec, device) for spec in specs])

    def _batched(self, info: Any, axes: Sequence[Any], *arguments: object) -> tuple[Any, int]:
        primitive, inputs = self.schema.primitive(arguments), self.schema.inputs(arguments)
        device, reads = device_of(inputs), primitive.read_as(*map(spec_of, inputs))
        for k, (term, axis) in enumerate(zip(inputs, self.schema.inputs(axes), strict=True)):
            if isinstance(term, Tensor):
                term = moved(term, device, reads[k])
                inputs[k] = (
                    term.expand(info.batch_size, *term.shape)
                    if axis is None
                    else term.movedim(axis, 0)
                )
        return primitive.batched(TorchNamespace(device), *inputs), 0

    def _differentiated(self, keys: Any, *arguments: object) -> Any:
        """Stands where torch's own operators have their derivatives, so all transforms compose.

        With `register_autograd` forward mode would give zeros, and `torch.func.grad` an error.
        """
        inputs = self.schema.inputs(arguments)
        if torch_state.may_have_tangents():
            duals = [
                forward_ad.unpack_dual(x, level=0) if isinstance(x, Tensor) else (x, None)
                for x in inputs
            ]
            if any(tangent is not None for _, tangent in duals):
                return self._with_tangents(
                    self.schema.primitive(arguments), *zip(*duals, strict=True)
                )
        if torch.is_grad_enabled() and any(
            isinstance(x, Tensor) and x.requires_grad for x in inputs
        ):
            backward = _backward_of(self.schema.primitive(arguments), inputs)

            def run(operands: object, out: object) -> object:
                # A Function turns both modes off, but an outer transform still needs them.
                with torch.enable_grad(), internals.forward_mode(True):
                    return self._below_autograd(keys, arguments)

            with internals.functions_in_transforms():
                return gradients.with_gradient(backward, run)(inputs, None)
        return self._below_autograd(keys, arguments)

    def _below_autograd(self, keys: Any, arguments: Sequence[object]) -> Any:
        keys &= internals.AFTER_AUTOGRAD
        with internals.below_autograd():
            if keys.highestPriorityTypeId() in internals.DEVICE_KEYS:  # spares a second dispatch
                return self._kernel(*arguments)
            return self.overload.redispatch(keys, *arguments)

    def _with_tangents(
        self,
        primitive: Primitive,
        inputs: Sequence[Term | None],
        tangents: tuple[Tensor | None, ...],
    ) -> Any:
        results = self(primitive, inputs)
        every = results if isinstance(results, tuple) else (results,)
        found = gradients.tangents_of(_backward_of(primitive, inputs), every, inputs, tangents)
        duals = [
            result if tangent is None else forward_ad.make_dual(result, tangent, level=0)
            for result, tangent in zip(every, found, strict=True)
        ]
        return tuple(duals) if isinstance(results, tuple) else duals[0]


def _backward_of(primitive: Primitive, terms: Sequence[Term | None]) -> gradients.Backward:
    specs = [spec_of(term) for term in terms]
    records = zip(primitive.names(len(terms)), terms, specs, primitive.read_as(*specs), strict=True)
    inputs = [
        spec and gradients.Input.of(name, place, term, spec.shape, spec.dtype, read)
        for place, (name, term, spec, read) in enumerate(records)
    ]
    return gradients.Backward(primitive, inputs, device_of(terms))


_operators = {name: Operator(cls) for name, cls in PRIMITIVES.items()}


def operator_of(primitive: Primitive) -> Operator:
    if primitive.name not in _operators:  # it was defined after this module was loaded
        _operators[primitive.name] = Operator(type(primitive))
    return _operators[primitive.name]
