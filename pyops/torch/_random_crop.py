"""The augmentation of a whole batch, as a module."""

from collections.abc import Sequence
from typing import Any, cast

import torch
from torch import Tensor

import pyops
from pyops._arguments import as_shape, per_axis
from pyops._arrays.kind import HostArray
from pyops._core.options import plain
from pyops._ops.modes import IndexModes, as_modes
from pyops.torch._windows import RandomWindows, Sources, Values, Windows, frozen


def _pairs(padding: object, count: int) -> tuple[tuple[int, ...], ...]:
    rows = per_axis(plain(padding, "padding"), count, "padding")
    return tuple([as_shape(per_axis(row, 2, "an axis's padding"), "padding") for row in rows])


class RandomCrop(RandomWindows):
    """Takes a random window from each sample of a batch, with one call of `pyops.crop`.

    The input is a batch, or a list of samples of unequal extents: tensors, ndarrays or Pillow
    images. In eval mode it takes the centre, and flips nothing.

    Parameters
    ----------
    size : int or sequence of int
        The window's extent, or one for each of `axes`.
    padding : int or sequence, optional
        How far a window may reach outside the sample: one number, or a number or a ``(before,
        after)`` pair for each of `axes`. A sample that is still smaller than the window lies
        anywhere within it.
    mode, constant, mean, std, dtype, permute
        As in `pyops.crop`. `mean` and `std` are in the samples' own units.
    axes : sequence of int, optional
        By default the last two, where that is not in doubt. For images
        with their channels last, pass ``(1, 2)``.
    flip : float or sequence of float, optional
        The probability that a window is reversed on the last of `axes`, or one for each.
    generator : torch.Generator, optional
        By default torch's own for the batch's device. In a DataLoader's worker it is combined with
        the worker's seed.

    Examples
    --------
    >>> import torch, pyops.torch
    >>> augment = pyops.torch.RandomCrop(
    ...     32, 4, "reflect", axes=(1, 2), flip=0.5, mean=120, std=60, permute=(0, 3, 1, 2)
    ... )
    >>> augment(torch.zeros(500, 32, 32, 3, dtype=torch.uint8), samples=torch.arange(8)).shape
    torch.Size([8, 3, 32, 32])
    """

    __module__ = "pyops.torch"  # a saved model names its classes

    def __init__(
        self,
        size: int | Sequence[int],
        padding: int | Sequence[int | Sequence[int]] = 0,
        mode: IndexModes = "constant",
        constant: float | Sequence[float] | None = None,
        *,
        axes: Sequence[int] | None = None,
        flip: float | Sequence[float] = 0.0,
        mean: Values = None,
        std: Values = None,
        dtype: torch.dtype | None = None,
        permute: Sequence[int] | None = None,
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__(size, axes, flip, mean, std, dtype, permute, generator)
        self.padding = _pairs(padding, len(self.size))
        self.mode = cast(IndexModes, tuple(as_modes(plain(mode, "mode"), len(self.size))))
        self.constant = frozen(constant, "constant")

    def __setstate__(self, state: dict[str, object]) -> None:
        """Version 0.2 stored some options as buffers, and one padding for both sides."""
        super().__setstate__(state)
        if "chances" in self._buffers:
            mean, std = frozen(self.mean, "mean"), frozen(self.std, "std")
            del self.mean, self.std, self.chances
            self.mean, self.std, self.constant = mean, std, frozen(self.constant, "constant")
            self.padding = _pairs(self.padding, len(self.size))

    def _boxes(
        self, extents: Sequence[int] | Tensor, count: int, device: torch.device
    ) -> tuple[Tensor, Tensor]:
        starts = []
        for k, (size, (before, after)) in enumerate(zip(self.size, self.padding, strict=True)):
            room = (extents[:, k] if isinstance(extents, Tensor) else extents[k]) - size
            if not self.training:  # an odd cell goes after the window, or after a smaller sample
                spare = (room + abs(room)) // 2
                zeros = torch.zeros(count, dtype=torch.int64, device=device)
                starts.append(zeros + (spare // 2 - (spare - room) // 2))
                continue
            span = abs(room + before + after)
            low = (room + before + after - span) // 2 - before
            if isinstance(extents, Tensor):
                starts.append(
                    low + torch.randint(2**62, (count,), **self._draws(device)) % (span + 1)
                )
            else:
                starts.append(torch.randint(low, low + span + 1, (count,), **self._draws(device)))
        sizes = [torch.full((1,), size, device=device) for size in self.size]
        return torch.stack(starts, 1), torch.stack(sizes, 1).expand(count, -1)

    def _given(self, windows: Windows) -> Windows:
        extent = windows.extent
        is_at_hand = not (getattr(extent, "is_cuda", False) or torch.compiler.is_compiling())
        if is_at_hand and (torch.as_tensor(extent) != torch.tensor(self.size)).any():
            raise ValueError(
                f"windows has extents other than size, {self.size}; "
                "RandomResizedCrop stretches a window of any extent"
            )
        return windows

    def _cut(self, sources: Sources, windows: Windows, **options: Any) -> Tensor | HostArray:
        check = not getattr(options["samples"], "is_cuda", False)
        return pyops.crop(
            sources, windows.start, self.size, self.mode, self.constant, check=check, **options
        )

    def extra_repr(self) -> str:
        return f"size={self.size}, padding={self.padding}, mode={self.mode}, flip={self.flip}"
