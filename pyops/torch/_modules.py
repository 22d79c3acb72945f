"""Subclasses of torch's modules that call pyops."""

import logging
from typing import TypeVar

from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import parametrize

from pyops._arrays.torch_internals import ConvolutionWidths
from pyops.torch._functional import local_response_norm, pad
from pyops.torch._interpolate import interpolate

_Model = TypeVar("_Model", bound=nn.Module)


class _Constant(nn.Module):
    def forward(self, input: Tensor) -> Tensor:
        return pad(input, self.padding, "constant", self.value)


class _Reflection(nn.Module):
    def forward(self, input: Tensor) -> Tensor:
        return pad(input, self.padding, "reflect")


class _Replication(nn.Module):
    def forward(self, input: Tensor) -> Tensor:
        return pad(input, self.padding, "replicate")


class _Circular(nn.Module):
    def forward(self, input: Tensor) -> Tensor:
        return pad(input, self.padding, "circular")


class ConstantPad1d(_Constant, nn.ConstantPad1d):
    pass


class ConstantPad2d(_Constant, nn.ConstantPad2d):
    pass


class ConstantPad3d(_Constant, nn.ConstantPad3d):
    pass


class ZeroPad1d(_Constant, nn.ZeroPad1d):
    pass


class ZeroPad2d(_Constant, nn.ZeroPad2d):
    pass


class ZeroPad3d(_Constant, nn.ZeroPad3d):
    pass


class ReflectionPad1d(_Reflection, nn.ReflectionPad1d):
    pass


class ReflectionPad2d(_Reflection, nn.ReflectionPad2d):
    pass


class ReflectionPad3d(_Reflection, nn.ReflectionPad3d):
    pass


class ReplicationPad1d(_Replication, nn.ReplicationPad1d):
    pass


class ReplicationPad2d(_Replication, nn.ReplicationPad2d):
    pass


class ReplicationPad3d(_Replication, nn.ReplicationPad3d):
    pass


class CircularPad1d(_Circular, nn.CircularPad1d):
    pass


class CircularPad2d(_Circular, nn.CircularPad2d):
    pass


class CircularPad3d(_Circular, nn.CircularPad3d):
    pass


class _Upsample(nn.Module):
    def forward(self, input: Tensor) -> Tensor:
        return interpolate(
            input,
            self.size,
            self.scale_factor,
            self.mode,
            self.align_corners,
            self.recompute_scale_factor,
        )


class Upsample(_Upsample, nn.Upsample):
    pass


class UpsamplingNearest2d(_Upsample, nn.UpsamplingNearest2d):
    pass


class UpsamplingBilinear2d(_Upsample, nn.UpsamplingBilinear2d):
    pass


class LocalResponseNorm(nn.LocalResponseNorm):
    def forward(self, input: Tensor) -> Tensor:
        return local_response_norm(input, self.size, self.alpha, self.beta, self.k)


class Conv1d(ConvolutionWidths, nn.Conv1d):
    def forward(self, input: Tensor) -> Tensor:
        weight, bias, stride, dilation = self.weight, self.bias, self.stride, self.dilation
        if self.padding_mode == "zeros":
            return functional.conv1d(
                input, weight, bias, stride, self.padding, dilation, self.groups
            )
        padded = pad(input, self._widths(), self.padding_mode)
        return functional.conv1d(padded, weight, bias, stride, 0, dilation, self.groups)


class Conv2d(ConvolutionWidths, nn.Conv2d):
    def forward(self, input: Tensor) -> Tensor:
        weight, bias, stride, dilation = self.weight, self.bias, self.stride, self.dilation
        if self.padding_mode == "zeros":
            return functional.conv2d(
                input, weight, bias, stride, self.padding, dilation, self.groups
            )
        padded = pad(input, self._widths(), self.padding_mode)
        return functional.conv2d(padded, weight, bias, stride, 0, dilation, self.groups)


class Conv3d(ConvolutionWidths, nn.Conv3d):
    def forward(self, input: Tensor) -> Tensor:
        weight, bias, stride, dilation = self.weight, self.bias, self.stride, self.dilation
        if self.padding_mode == "zeros":
            return functional.conv3d(
                input, weight, bias, stride, self.padding, dilation, self.groups
            )
        padded = pad(input, self._widths(), self.padding_mode)
        return functional.conv3d(padded, weight, bias, stride, 0, dilation, self.groups)


_TORCHS = {
    own: getattr(nn, name)
    for name, own in list(globals().items())
    if isinstance(own, type) and own.__module__ == __name__ and hasattr(nn, name)
}
_OURS = {theirs: own for own, theirs in _TORCHS.items()}

# A saved model names its classes, so they go by their public names.
for _class in _TORCHS:
    _class.__module__ = "pyops.torch"


def _switch(module: nn.Module, classes: dict[type, type]) -> None:
    new = classes.get(parametrize.type_before_parametrizations(module))
    if new is not None and parametrize.is_parametrized(module):
        # Such a module has a class of its own, which copies of it share.
        new = type(type(module).__name__, (new,), dict(vars(type(module))))
    if new is not None:
        module.__class__ = new


def convert(model: _Model) -> _Model:
    """Switch a model's padding, resizing and normalisation to pyops, in place, and return it.

    That takes the padding modules, the Upsample modules, LocalResponseNorm, and the convolutions
    whose ``padding_mode`` is not ``"zeros"``. Parameters, hooks and the state dict stay as they
    are. Subclasses of those modules are left alone, and so are calls of `torch.nn.functional`,
    which `patch` reaches.

    Examples
    --------
    >>> import torch, pyops.torch
    >>> model = torch.nn.Conv2d(3, 8, 3, padding=1, padding_mode="reflect")
    >>> type(pyops.torch.convert(model))
    <class 'pyops.torch.Conv2d'>
    """
    switched = []
    for name, module in model.named_modules():
        before = type(module)
        if getattr(module, "padding_mode", None) != "zeros":
            _switch(module, _OURS)
        if type(module) is not before:
            switched.append(f"{name or 'the model'} ({before.__name__})")
    logging.getLogger("pyops").info("convert switched %s", ", ".join(switched) or "no module")
    return model


def revert(model: _Model) -> _Model:
    """Switch each of pyops's modules in a model to torch's, in place, and return the model."""
    for module in model.modules():
        _switch(module, _TORCHS)
    return model
