"""Batches audio clips to 30 seconds: short ones are reflected, and long ones trimmed."""

import sys

import numpy as np

import pyops

SAMPLE_RATE = 16_000
LENGTH = 30 * SAMPLE_RATE


def main() -> None:
    clips = []
    for number, seconds in enumerate([0.4, 3.2, 11.0, 29.9, 30.0, 42.5], 1):
        times = np.arange(int(seconds * SAMPLE_RATE)) / SAMPLE_RATE
        clips.append(np.sin(2 * np.pi * 110 * number * times).astype(np.float32))

    batch = pyops.pad_batch(clips, LENGTH, "reflect")

    for clip, row in zip(clips, batch, strict=True):
        kept = clip[:LENGTH]
        if not np.array_equal(row, np.pad(kept, (0, LENGTH - len(kept)), "reflect")):
            sys.exit("a row differs from numpy.pad")
    print(f"{len(clips)} clips became a batch of shape {batch.shape}")


if __name__ == "__main__":
    main()
