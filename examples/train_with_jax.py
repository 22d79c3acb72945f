"""Trains a small classifier in a jitted step that is sharded over the batch.

Each step cuts random, mirrored and normalised windows out of uint8 images with `crop`, and the
network pads by reflection and normalises with `lrn`. Without a GPU it uses four host devices.
"""

import re
import sys
from typing import TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

import pyops

Weights: TypeAlias = dict[str, jax.Array]

BATCH, SIDE, WINDOW, FEATURES = 32, 20, 16, 8


def stripes(rng: np.random.Generator) -> tuple[jax.Array, jax.Array]:
    """Noisy images of level (label 0) or upright (label 1) stripes."""
    labels = rng.integers(0, 2, BATCH)
    rows, columns = np.indices((SIDE, SIDE)) // 2 % 2
    images = 100 * np.where(labels[:, None, None], columns, rows)[..., None]
    images = images + rng.integers(0, 150, (BATCH, SIDE, SIDE, 3))
    return jnp.asarray(images, jnp.uint8), jnp.asarray(labels, jnp.int32)


def augmented(key: jax.Array, images: jax.Array) -> jax.Array:
    start_key, flip_key = jax.random.split(key)
    start = jax.random.randint(start_key, (BATCH, 2), -2, SIDE - WINDOW + 3)
    flip = jax.random.bernoulli(flip_key, jnp.array([0.0, 0.5]), (BATCH, 2))
    return pyops.crop(
        images, start, (WINDOW, WINDOW), "reflect", axes=(1, 2), flip=flip, mean=125, std=65
    )


def loss_of(weights: Weights, x: jax.Array, labels: jax.Array) -> jax.Array:
    for name in "first", "second":
        x = pyops.pad(x, 1, "reflect", axes=(1, 2))
        x = jax.lax.conv_general_dilated(
            x, weights[name], (1, 1), "VALID", dimension_numbers=("NHWC", "HWIO", "NHWC")
        )
        x = pyops.lrn(jax.nn.relu(x), 5, 0.1, axis=-1)
    scores = jax.nn.log_softmax(x.mean((1, 2)) @ weights["last"])
    return -pyops.index_sample(scores, labels[:, None], mode="fill").mean()


@jax.jit
def step(
    weights: Weights, key: jax.Array, images: jax.Array, labels: jax.Array
) -> tuple[Weights, jax.Array]:
    loss, gradients = jax.value_and_grad(loss_of)(weights, augmented(key, images), labels)
    return {name: weights[name] - 0.2 * gradients[name] for name in weights}, loss


def main() -> None:
    jax.config.update("jax_num_cpu_devices", 4)
    mesh = jax.sharding.Mesh(jax.devices(), "batch")
    by_sample, whole = jax.NamedSharding(mesh, jax.P("batch")), jax.NamedSharding(mesh, jax.P())

    rng = np.random.default_rng(0)
    shapes = {
        "first": (3, 3, 3, FEATURES),
        "second": (3, 3, FEATURES, FEATURES),
        "last": (FEATURES, 2),
    }
    weights = {
        name: jax.device_put(0.2 * rng.standard_normal(shape, np.float32), whole)
        for name, shape in shapes.items()
    }
    losses = []
    for key in jax.random.split(jax.random.key(0), 40):
        batch = jax.device_put(stripes(rng), by_sample)
        weights, loss = step(weights, key, *batch)
        losses.append(float(loss))

    program = step.lower(weights, key, *batch).compile().as_text() or ""
    gathers = len(re.findall(r" all-gather(-start)?\(", program))
    print(f"on {mesh.size} devices, with {gathers} all-gathers")
    print(f"the loss went from {losses[0]:.3f} to {losses[-1]:.3f}")
    if not losses[-1] < losses[0] / 4:
        sys.exit("it did not learn")


if __name__ == "__main__":
    main()
