"""Subclasses of torch's modules that call pyops."""

from typing import Any

from torch import nn

from pyops.torch._functional import local_response_norm, pad


class _Padding:
    _mode: str
    padding: Any

    def forward(self, input: Any) -> Any:
        return pad(input, self.padding, self._mode, getattr(self, "value", None))


class ConstantPad1d(_Padding, nn.ConstantPad1d):
    _mode = "constant"


class ConstantPad2d(_Padding, nn.ConstantPad2d):
    _mode = "constant"


class ConstantPad3d(_Padding, nn.ConstantPad3d):
    _mode = "constant"


class ZeroPad1d(_Padding, nn.ZeroPad1d):
    _mode = "constant"


class ZeroPad2d(_Padding, nn.ZeroPad2d):
    _mode = "constant"


class ZeroPad3d(_Padding, nn.ZeroPad3d):
    _mode = "constant"


class ReflectionPad1d(_Padding, nn.ReflectionPad1d):
    _mode = "reflect"


class ReflectionPad2d(_Padding, nn.ReflectionPad2d):
    _mode = "reflect"


class ReflectionPad3d(_Padding, nn.ReflectionPad3d):
    _mode = "reflect"


class ReplicationPad1d(_Padding, nn.ReplicationPad1d):
    _mode = "replicate"


class ReplicationPad2d(_Padding, nn.ReplicationPad2d):
    _mode = "replicate"


class ReplicationPad3d(_Padding, nn.ReplicationPad3d):
    _mode = "replicate"


class CircularPad1d(_Padding, nn.CircularPad1d):
    _mode = "circular"


class CircularPad2d(_Padding, nn.CircularPad2d):
    _mode = "circular"


class CircularPad3d(_Padding, nn.CircularPad3d):
    _mode = "circular"


class LocalResponseNorm(nn.LocalResponseNorm):
    def forward(self, input: Any) -> Any:
        return local_response_norm(input, self.size, self.alpha, self.beta, self.k)


_REPLACEMENTS = {own.__bases__[-1]: own for own in (*_Padding.__subclasses__(), LocalResponseNorm)}

# A saved model names its classes, so they go by their public names.
for _class in _REPLACEMENTS.values():
    _class.__module__ = "pyops.torch"


def convert(model: Any) -> Any:
    """Switch a model's padding and LocalResponseNorm modules to pyops, in place, and return it.

    Parameters, hooks and the state dict stay as they are. Subclasses of those modules, calls of
    `torch.nn.functional` and a convolution's own ``padding_mode`` are left alone.
    """
    for module in model.modules():
        if type(module) in _REPLACEMENTS:
            module.__class__ = _REPLACEMENTS[type(module)]
    return model
