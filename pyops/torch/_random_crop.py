"""The augmentation of a whole batch, as a module."""

from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor, nn

import pyops
from pyops._arguments import as_integer, as_items, as_real, as_shape, per_axis
from pyops._core.options import plain
from pyops._ops.pad_arguments import IndexModes, as_modes


class RandomCrop(nn.Module):
    """Takes a random window from each sample of a batch, with one call of `pyops.crop`.

    In eval mode it takes the centre, and flips nothing.

    Parameters
    ----------
    size : int or sequence of int
        The window's extent, or one for each of `axes`.
    padding : int or sequence of int, optional
        How far a window may reach outside the sample. A sample that is still smaller than the
        window lies anywhere within it.
    mode, constant, mean, std, dtype, permute
        As in `pyops.crop`. `mean` and `std` are in the samples' own units.
    axes : sequence of int, optional
        By default the last two. For images with their channels last, pass ``(1, 2)``.
    flip : float or sequence of float, optional
        The probability that a window is reversed on the last of `axes`, or one for each.
    generator : torch.Generator, optional
        By default torch's own for the batch's device.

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
        padding: int | Sequence[int] = 0,
        mode: IndexModes = "constant",
        constant: float | Sequence[float] | None = None,
        *,
        axes: Sequence[int] = (-2, -1),
        flip: float | Sequence[float] = 0.0,
        mean: float | Sequence[float] | Tensor | None = None,
        std: float | Sequence[float] | Tensor | None = None,
        dtype: torch.dtype | None = None,
        permute: Sequence[int] | None = None,
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__()
        self.axes = tuple([as_integer(each, "axes") for each in as_items(plain(axes, "axes"))])
        count = len(self.axes)
        self.size = as_shape(per_axis(plain(size, "size"), count, "size"), "size")
        self.padding = as_shape(per_axis(plain(padding, "padding"), count, "padding"), "padding")
        self.mode = cast(IndexModes, tuple(as_modes(plain(mode, "mode"), count)))
        self.constant: object = constant
        self.dtype, self.permute, self.generator = dtype, permute, generator
        given = plain(flip, "flip")
        chances = given if isinstance(given, (list, tuple)) else [0] * (count - 1) + [given]
        self.flip = tuple([as_real(each, "flip") for each in per_axis(chances, count, "flip")])
        if not all(0 <= each <= 1 for each in self.flip):
            raise ValueError(f"flip is {flip!r}; expected probabilities from 0 to 1")
        for name, value in ("mean", mean), ("std", std), ("chances", self.flip):
            self.register_buffer(name, None if value is None else torch.as_tensor(value), False)

    def forward(self, input: Tensor, samples: Tensor | None = None) -> Tensor:
        """`samples` picks the batch from a whole data set. On a GPU it is clamped, not checked."""
        count = len(input if samples is None else samples)
        device = input.device if self.generator is None else self.generator.device
        draws = {"device": device, "generator": self.generator}
        starts = []
        for axis, size, padding in zip(self.axes, self.size, self.padding, strict=True):
            room = input.shape[axis] - size
            low, high = min(-padding, room + padding), max(-padding, room + padding)
            starts.append(
                torch.randint(low, high + 1, (count,), **draws)
                if self.training
                else torch.full((count,), room // 2 if room >= 0 else -(-room // 2), device=device)
            )
        flip = None
        if self.training and any(self.flip):
            flip = torch.rand((count, len(starts)), **draws) < self.chances.to(device)
        return pyops.crop(
            input,
            torch.stack(starts, 1),
            self.size,
            self.mode,
            self.constant,
            axes=self.axes,
            samples=samples,
            flip=flip,
            mean=self.mean,
            std=self.std,
            dtype=self.dtype,
            permute=self.permute,
            check=not getattr(samples, "is_cuda", False),
        )

    def extra_repr(self) -> str:
        return f"size={self.size}, padding={self.padding}, mode={self.mode}, flip={self.flip}"
