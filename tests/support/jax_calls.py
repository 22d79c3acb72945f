"""The operators' records, as functions of JAX arrays."""

import numpy as np
import pytest

jax = pytest.importorskip("jax")


@pytest.fixture
def on_place(place):
    """New arrays go to each device in turn, and have 64 bits."""
    with jax.default_device(jax.devices(place)[0]), jax.enable_x64(True):
        yield


def jax_has(dtype):
    return dtype.isnative and (dtype.kind in "biufc" or dtype.name == "bfloat16")


def traceable(case, dtype="f4"):
    """The samples whose operands may all be tracers."""
    return [
        sample
        for sample in case.samples(case.dtype_like(dtype))
        if not sample.needs_values
        and sample.operands
        and all(jax_has(operand.values.dtype) for operand in sample.operands)
    ]


def some(samples, count):
    """Compiling takes the time, so most tests take samples from all over the list."""
    return samples[:: -(-len(samples) // count)]


def values_of(sample):
    return [operand.values for operand in sample.operands]


def in_one_program(functions, arguments):
    """Call each function on its arguments under one jit, and return ndarrays."""
    run = jax.jit(lambda given: [f(*each) for f, each in zip(functions, given, strict=True)])
    return jax.tree.map(np.asarray, run(arguments))
