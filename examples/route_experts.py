"""Routes tokens to experts and combines their answers, beside torch's `index_add_`."""

import sys
import time
from collections.abc import Callable

import torch

import pyops

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
TOKENS, WIDTH = (16384, 1024) if DEVICE == "cuda" else (2048, 256)
EXPERTS, CHOSEN = 16, 8


def main() -> None:
    torch.manual_seed(0)
    with torch.device(DEVICE):
        tokens = torch.randn(TOKENS, WIDTH).bfloat16()
        gates, experts = torch.randn(TOKENS, EXPERTS).softmax(1).topk(CHOSEN)
        scales = torch.randn(EXPERTS, WIDTH).bfloat16()  # an expert only scales its tokens

    # Sorted by their experts, the choices give each expert one run of rows.
    owners, order = experts.flatten().sort(stable=True)
    token_of = order // CHOSEN
    routed = pyops.index_sample(tokens, token_of[:, None], 0)
    answers = routed * scales[owners] * gates.flatten()[order, None].bfloat16()

    exact = torch.zeros_like(tokens).double().index_add_(0, token_of, answers.double())
    ways: dict[str, Callable[[], torch.Tensor]] = {
        "index_add_": lambda: torch.zeros_like(tokens).index_add_(0, token_of, answers),
        "pyops.scatter": lambda: pyops.scatter(answers, token_of, TOKENS, 0, mode="fill"),
    }
    for name, combine in ways.items():
        first = combine()
        error = (first - exact).abs().mean().item()
        start = time.perf_counter()
        repeats = sum(torch.equal(combine(), first) for _ in range(10)) == 10
        milliseconds = (time.perf_counter() - start) * 100
        print(f"{name}: {milliseconds:.2f} ms, mean error {error:.1e}, repeats: {repeats}")
    if not (repeats and torch.allclose(first.double(), exact, rtol=2**-8, atol=1e-5)):
        sys.exit("scatter is not the exact sum, rounded once")
    print("scatter is the exact sum, rounded once")


if __name__ == "__main__":
    main()
