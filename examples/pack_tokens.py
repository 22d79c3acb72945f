"""Trains a small model on token lists, with its feed-forward layers on the real tokens alone.

Attention needs rows of one length, so the tokens are unpacked for it and packed again after it.
The same model, with every layer on the padded batch, gives the same loss.
"""

import sys
import time
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

import pyops

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
BATCH, LONGEST, WIDTH, STEPS = (64, 512, 512, 10) if DEVICE == "cuda" else (16, 96, 128, 3)
WORDS, HEADS, LAYERS = 1000, 4, 2

Rearrange = Callable[[Tensor], Tensor]


class Layer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH))
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH)
        )

    def forward(self, x: Tensor, mask: Tensor, to_rows: Rearrange, from_rows: Rearrange) -> Tensor:
        heads = to_rows(self.project(x)).unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        query, key, value = heads.unbind()
        attended = nn.functional.scaled_dot_product_attention(
            query, key, value, mask[:, None, None]
        )
        x = x + from_rows(attended.transpose(1, 2).flatten(2))
        change: Tensor = self.feed_forward(x)
        return x + change


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(WORDS, WIDTH)
        self.layers = nn.ModuleList([Layer() for _ in range(LAYERS)])

    def forward(self, ids: Tensor, lengths: Tensor, total: int, packs: bool) -> Tensor:
        length = ids.shape[1]
        mask = pyops.sequence_mask(lengths, length)

        # With both extents given and no check, nothing here waits for a GPU.
        def to_rows(x: Tensor) -> Tensor:
            return pyops.unpack(x, lengths, length, check=False) if packs else x

        def from_rows(x: Tensor) -> Tensor:
            return pyops.pack(x, lengths, total, check=False) if packs else x

        x: Tensor = self.embedding(from_rows(ids))
        for layer in self.layers:
            x = layer(x, mask, to_rows, from_rows)
        errors = x.square().mean(-1)
        return (errors if packs else errors * mask).sum() / total


def train(sentences: list[list[int]], packs: bool) -> tuple[float, float]:
    """Return the last loss, and the seconds that a step took."""
    torch.manual_seed(0)
    model = Model().to(DEVICE)
    optimiser = torch.optim.SGD(model.parameters(), lr=0.1)
    padded, lengths = pyops.pad_batch(sentences, multiple_of=8, return_lengths=True)
    batch = [torch.from_numpy(array).to(DEVICE) for array in (padded, lengths)]
    times = []
    for _ in range(STEPS):
        start = time.perf_counter()
        optimiser.zero_grad()
        loss = model(*batch, int(lengths.sum()), packs)
        loss.backward()
        optimiser.step()
        last = loss.item()  # waits for the device
        times.append(time.perf_counter() - start)
    return last, min(times)


def main() -> None:
    rng = np.random.default_rng(0)
    counts = np.minimum(rng.geometric(4 / LONGEST, BATCH), LONGEST)
    sentences = [rng.integers(1, WORDS, count).tolist() for count in counts]
    print(f"{counts.sum() / (BATCH * counts.max()):.0%} of the padded batch is real tokens")
    losses = []
    for name in "padded", "packed":
        loss, seconds = train(sentences, name == "packed")
        print(f"{name} on {DEVICE}: loss {loss:.4f}, {seconds * 1e3:.1f} ms a step")
        losses.append(loss)
    if not np.isclose(losses[0], losses[1], rtol=1e-3):
        sys.exit("the losses differ")
    print("the losses agree")


if __name__ == "__main__":
    main()
