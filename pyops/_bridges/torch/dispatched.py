"""Puts a call through torch's dispatcher: as an operator of ours, or in torch's for export."""

from collections.abc import Sequence

import torch
from torch import Tensor

from pyops._arrays import torch_internals as internals
from pyops._arrays import torch_state
from pyops._arrays.torch_arrays import follows_data, outline, torch_dtype
from pyops._bridges.torch.namespace import TorchNamespace
from pyops._bridges.torch.operators import operator_of
from pyops._bridges.torch.terms import Term, as_tensor, is_number, moved
from pyops._core.call import Call
from pyops._core.passing import checked_out, describe_out, host_cells, needs_converting
from pyops._core.scalars import exact_number
from pyops._core.spec import Spec
from pyops._native.layout import Layout


def _terms(call: Call, device: torch.device) -> list[Term | None]:
    """It refuses the values that a launch would refuse."""
    primitive = call.primitive
    terms: list[Term | None] = []
    for name, operand, read in zip(call.names, call.inputs, call.reads, strict=True):
        if operand is None:
            terms.append(None)
            continue
        value, is_portable = operand.value, name in primitive.portable
        is_converted = operand.memory is None or needs_converting(operand, read, is_portable)
        if read is not None and is_converted and not isinstance(value, Tensor):
            host_cells(value, read, operand.name)
        if name in primitive.scalars and is_number(value):
            terms.append(value)
            continue
        tensor = as_tensor(value, read, operand.name, device if operand.is_listed else None)
        tensor = tensor.contiguous() if follows_data(tensor) else tensor
        terms.append(tensor if is_portable or not tensor.ndim else moved(tensor, device, None))
    return terms


def _check_results(call: Call) -> None:
    for k, (spec, out) in enumerate(zip(call.results, call.outs(), strict=True)):
        name = call.out_name(k)
        if isinstance(out, Tensor) and spec is not None:
            checked_out(call, outline(out, name), spec)
        elif out is not None:
            describe_out(call, out, spec, name)
            raise NotImplementedError(
                f"{name} must be a tensor where a call is traced or transformed"
            )
        elif spec is not None and all(type(n) is int for n in spec.shape):
            Layout.dense(*spec)  # it may be too large


def _as_specified(result: Tensor, spec: Spec, terms: Sequence[Term | None]) -> Tensor:
    """Standard operators may give a view, another dtype or another order."""
    if result.dtype is not torch_dtype(spec.dtype):
        result = result.to(torch_dtype(spec.dtype))
    if spec.order is not None:
        back = sorted(range(result.ndim), key=spec.order.__getitem__)
        return result.permute(spec.order).clone(memory_format=torch.contiguous_format).permute(back)
    if internals.base_of(result) is not None or any(result is term for term in terms):
        return result.clone(memory_format=torch.contiguous_format)
    return result.contiguous()


def _decomposed(call: Call, terms: list[Term | None], device: torch.device) -> list[Tensor | None]:
    for k, (name, term, read) in enumerate(zip(call.names, terms, call.reads, strict=True)):
        if isinstance(term, Tensor):
            term = term if term.device == device else term.to(device)
            terms[k] = term if read is None else TorchNamespace(device).astype(term, read)
        elif term is not None and read is not None:
            terms[k] = exact_number(term, read, name)
    found = call.primitive.decompose(TorchNamespace(device), *call.primitive.grouped(terms))
    results = found if isinstance(found, tuple) else (found,)
    return [
        spec and _as_specified(result, spec, terms)
        for result, spec in zip(results, call.results, strict=True)
    ]


def dispatched(call: Call) -> object:
    device = torch_state.device_of(call.lead.device)
    _check_results(call)
    terms = _terms(call, device)
    if torch_state.is_exporting():
        results = _decomposed(call, terms, device)
    else:
        found = operator_of(call.primitive, terms)(call.primitive, terms)
        results = list(found) if len(call.results) > 1 else [found]
    for k, out in enumerate(call.outs()):
        if isinstance(out, Tensor):
            out.copy_(results[k])
            results[k] = out
    return call.arranged(results)
