"""Takes any Primitive to the libraries that trace, differentiate, defer or mask its arrays."""

from collections.abc import Callable
from importlib import import_module

from pyops._core.call import Bridge, register_bridge


def _loader(name: str, attribute: str = "BRIDGE") -> Callable[[], Bridge]:
    def load() -> Bridge:
        bridge: Bridge = getattr(import_module(f"{__name__}.{name}"), attribute)
        return bridge

    return load


register_bridge("dask.array", "Array", _loader("dask"))
register_bridge("numpy.ma", "MaskedArray", _loader("masked"))
register_bridge("torch", "Tensor", _loader("torch"))
register_bridge("jax.core", "Tracer", _loader("jax", "TRACED"))
register_bridge("jax", "Array", _loader("jax"))
