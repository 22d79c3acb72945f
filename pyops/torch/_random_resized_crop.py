"""ImageNet's augmentation of a whole batch, as a module."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

import pyops
from pyops._arguments import as_items, as_real
from pyops._arrays.kind import HostArray
from pyops._core.options import plain
from pyops._ops.resize.functions import Method, as_method, by_name
from pyops.torch._windows import RandomWindows, Sources, Values, Windows

# As in torchvision, a box that does not fit is drawn again, up to so many times in all.
_ATTEMPTS = 10


def _as_range(given: object, name: str) -> tuple[float, float]:
    ends = [as_real(each, name) for each in as_items(plain(given, name))]
    if len(ends) != 2 or not 0 <= ends[0] <= ends[1] < math.inf or ends[name == "scale"] == 0:
        raise ValueError(f"{name} is {given!r}; expected the least and the most, above 0")
    return ends[0], ends[1]


class RandomResizedCrop(RandomWindows):
    """Resizes a random box of each sample of a batch, with one call of `pyops.resize`.

    The boxes have the distribution of torchvision's transform. The input is a batch, or a list of
    samples of unequal extents: tensors, ndarrays or Pillow images. In eval mode it takes the
    largest central window of the result's aspect, shrunk by `eval_fraction`, and flips nothing.

    Parameters
    ----------
    size : int or pair of int
        The result's extents.
    scale : pair of float, optional
        The least and the most of a sample's area that a box covers.
    ratio : pair of float, optional
        The least and the most of a box's width over its height.
    method : str, optional
        As in `pyops.resize`, with antialiasing.
    axes, flip, mean, std, dtype, permute, generator
        As in `RandomCrop`. There are two axes.
    eval_fraction : float, optional
        The default gives the usual resize to 256 and crop to 224.

    Examples
    --------
    >>> import torch, pyops.torch
    >>> augment = pyops.torch.RandomResizedCrop(
    ...     224, axes=(1, 2), flip=0.5, mean=120, std=60, permute=(0, 3, 1, 2)
    ... )
    >>> augment([np.zeros((375, 500, 3), np.uint8), np.zeros((480, 320, 3), np.uint8)]).shape
    torch.Size([2, 3, 224, 224])
    """

    __module__ = "pyops.torch"  # a saved model names its classes

    def __init__(
        self,
        size: int | Sequence[int],
        scale: Sequence[float] = (0.08, 1),
        ratio: Sequence[float] = (3 / 4, 4 / 3),
        method: Method = "linear",
        *,
        axes: Sequence[int] | None = None,
        flip: float | Sequence[float] = 0.0,
        mean: Values = None,
        std: Values = None,
        dtype: torch.dtype | None = None,
        permute: Sequence[int] | None = None,
        eval_fraction: float = 0.875,
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__(size, axes, flip, mean, std, dtype, permute, generator)
        if len(self.size) != 2 or 0 in self.size:
            raise ValueError(
                f"size is {self.size}, on the axes {self.cut_axes}; expected two above 0"
            )
        self.scale, self.ratio = _as_range(scale, "scale"), _as_range(ratio, "ratio")
        self.method = as_method(plain(by_name(method), "method"))
        self.eval_fraction = as_real(plain(eval_fraction, "eval_fraction"), "eval_fraction")
        if not 0 < self.eval_fraction <= 1:
            raise ValueError(f"eval_fraction is {eval_fraction!r}; expected more than 0, up to 1")

    def _boxes(
        self, extents: Sequence[int] | Tensor, count: int, device: torch.device
    ) -> tuple[Tensor, Tensor]:
        def row(values: Sequence[float]) -> Tensor:
            return torch.stack(
                [torch.full((1,), n, dtype=torch.float64, device=device) for n in values], 1
            )

        whole = (extents.double() if isinstance(extents, Tensor) else row(extents)).expand(count, 2)
        if not self.training:
            size = row(self.size)
            extent = size * ((whole / size).amin(1, keepdim=True) * self.eval_fraction)
            return (whole - extent) / 2, extent

        # For each attempt: the share of the area, the logarithm of the ratio, and then the place.
        draws = torch.rand((2, count, _ATTEMPTS + 1), dtype=torch.float64, **self._draws(device))
        (least, most), (narrow, wide) = self.scale, self.ratio
        areas = (draws[0, :, :-1] * (most - least) + least) * whole.prod(1, keepdim=True)
        ratios = (draws[1, :, :-1] * math.log(wide / narrow) + math.log(narrow)).exp()
        tried = torch.stack([areas / ratios, areas * ratios], 2).sqrt().round()
        fits, first = ((tried > 0) & (tried <= whole[:, None])).all(2).max(1, keepdim=True)
        drawn = tried.gather(1, first[..., None].expand(-1, 1, 2))[:, 0]

        # If none fits, it is the largest central box of an allowed ratio.
        central = torch.stack([whole[:, 1] / narrow, whole[:, 0] * wide], 1).round().clamp(min=1)
        extent = torch.where(fits, drawn, central.minimum(whole))
        room = whole - extent
        start = torch.where(fits, draws[:, :, -1].T * (room + 1), room / 2)
        return start.long(), extent.long()

    def _cut(self, sources: Sources, windows: Windows, **options: object) -> Tensor | HostArray:
        check = not (windows.start.is_cuda or getattr(options["samples"], "is_cuda", False))
        own = {"start": windows.start, "extent": windows.extent, "crop_first": self.training}
        return pyops.resize(sources, self.size, self.method, check=check, **own, **options)  # type: ignore[call-overload]

    def extra_repr(self) -> str:
        names = "size", "scale", "ratio", "method", "flip"
        return ", ".join(f"{name}={getattr(self, name)!r}" for name in names)
