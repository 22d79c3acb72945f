"""Solves the heat equation on a periodic grid, whose halo `fill_halo` renews at each step."""

import sys

import numpy as np

import pyops

CELLS, STEPS, RATE = 128, 400, 0.2


def main() -> None:
    angles = 2 * np.pi * np.arange(CELLS) / CELLS
    start = np.cos(angles + 1)[:, None] * np.sin(2 * angles + 0.5)
    grid = pyops.pad(start, 1, "empty")
    inside = grid[1:-1, 1:-1]
    for _ in range(STEPS):
        pyops.fill_halo(grid, 1, "wrap")
        around = grid[:-2, 1:-1] + grid[2:, 1:-1] + grid[1:-1, :-2] + grid[1:-1, 2:]
        inside += RATE * (around - 4 * inside)

    # On a periodic grid each step shrinks a wave by a known factor.
    factor = 1 + RATE * (2 * np.cos(angles[1]) + 2 * np.cos(angles[2]) - 4)
    error = np.abs(inside - start * factor**STEPS).max()
    if error > 1e-12:
        sys.exit(f"the solution is off by {error:.1e}")
    print(f"after {STEPS} steps the wave is {factor**STEPS:.3f} high, and matches the exact decay")


if __name__ == "__main__":
    main()
