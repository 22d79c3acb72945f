"""The types in the signatures of the public functions."""

from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar, cast, overload

import numpy as np
from numpy.typing import NDArray


class _Exported(Protocol):
    """An array of NumPy, torch, JAX or CuPy, or a DeviceArray."""

    def __dlpack_device__(self) -> object: ...
    @property
    def device(self) -> object: ...


class _Lazy(Protocol):
    def __dask_keys__(self) -> object: ...
    @property
    def numblocks(self) -> object: ...


#: An array whose result is of its own type.
ArrayT = TypeVar("ArrayT", bound=_Exported | _Lazy)

_P = ParamSpec("_P")
_Masked = TypeVar("_Masked", bound="np.ma.MaskedArray[Any, Any]")


class LikeX(Protocol[_P]):
    @overload
    def __call__(self, x: _Masked, *args: _P.args, **kwargs: _P.kwargs) -> _Masked: ...
    @overload
    def __call__(self, x: NDArray[Any], *args: _P.args, **kwargs: _P.kwargs) -> NDArray[Any]: ...
    @overload
    def __call__(self, x: ArrayT, *args: _P.args, **kwargs: _P.kwargs) -> ArrayT: ...
    @overload
    def __call__(self, x: object, *args: _P.args, **kwargs: _P.kwargs) -> NDArray[Any]: ...


class LikeGrad(Protocol[_P]):
    @overload
    def __call__(self, grad: NDArray[Any], *args: _P.args, **kwargs: _P.kwargs) -> NDArray[Any]: ...
    @overload
    def __call__(self, grad: ArrayT, *args: _P.args, **kwargs: _P.kwargs) -> ArrayT: ...
    @overload
    def __call__(self, grad: object, *args: _P.args, **kwargs: _P.kwargs) -> NDArray[Any]: ...


class LikeValues(Protocol[_P]):
    @overload
    def __call__(self, values: ArrayT, *args: _P.args, **kwargs: _P.kwargs) -> ArrayT: ...
    @overload
    def __call__(self, values: object, *args: _P.args, **kwargs: _P.kwargs) -> NDArray[Any]: ...


class LikeTiles(Protocol[_P]):
    @overload
    def __call__(self, tiles: ArrayT, *args: _P.args, **kwargs: _P.kwargs) -> ArrayT: ...
    @overload
    def __call__(self, tiles: object, *args: _P.args, **kwargs: _P.kwargs) -> NDArray[Any]: ...


class LikeIntegers(Protocol[_P]):
    @overload
    def __call__(self, lengths: ArrayT, *args: _P.args, **kwargs: _P.kwargs) -> ArrayT: ...
    @overload
    def __call__(self, lengths: object, *args: _P.args, **kwargs: _P.kwargs) -> NDArray[Any]: ...


class LikeLengths(Protocol[_P]):
    @overload
    def __call__(
        self, lengths: NDArray[Any], *args: _P.args, **kwargs: _P.kwargs
    ) -> NDArray[np.bool_]: ...
    @overload
    def __call__(self, lengths: ArrayT, *args: _P.args, **kwargs: _P.kwargs) -> ArrayT: ...
    @overload
    def __call__(
        self, lengths: object, *args: _P.args, **kwargs: _P.kwargs
    ) -> NDArray[np.bool_]: ...


def like_x(function: Callable[Concatenate[object, _P], object]) -> LikeX[_P]:
    """Tell type checkers that the result is of the kind of the first argument, `x`."""
    return cast(LikeX[_P], function)


def like_grad(function: Callable[Concatenate[object, _P], object]) -> LikeGrad[_P]:
    """The same, where that is `grad`."""
    return cast(LikeGrad[_P], function)


def like_values(function: Callable[Concatenate[object, _P], object]) -> LikeValues[_P]:
    return cast(LikeValues[_P], function)


def like_tiles(function: Callable[Concatenate[object, _P], object]) -> LikeTiles[_P]:
    return cast(LikeTiles[_P], function)


def like_integers(function: Callable[Concatenate[object, _P], object]) -> LikeIntegers[_P]:
    return cast(LikeIntegers[_P], function)


def like_lengths(function: Callable[Concatenate[object, _P], object]) -> LikeLengths[_P]:
    return cast(LikeLengths[_P], function)
