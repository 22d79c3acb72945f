"""A JAX result lies where JAX's own would."""

import pytest

import pyops
from tests.support.process import run_python

jax = pytest.importorskip("jax")

PLACEMENT = """
import jax, jax.numpy as jnp, numpy as np, pyops
from tests.cases import CALLS
from tests.support.arrays import random_arrays

def facts(array):
    return array.devices(), array.committed

host = random_arrays((2, 8), index_dtype="i4")
first, second = jax.devices()[0], jax.devices("cpu")[1]
puts = [jnp.asarray, lambda a: jax.device_put(a, first), lambda a: jax.device_put(a, second)]
for name, call in CALLS.items():
    if name == "fill_halo":
        continue
    for put in puts * 2:
        arrays = host.map(put)
        for _ in range(2):
            result = call(arrays)
            assert facts(result) == facts(jnp.abs(arrays.x)), (name, facts(result))
            np.testing.assert_allclose(result, call(host), 1e-5, 1e-5)
    with jax.default_device(second):
        arrays = host.map(jnp.asarray)
        assert facts(call(arrays)) == facts(jnp.abs(arrays.x)), name

if first.platform == "cpu":
    mask, x = jnp.asarray(host.mask), jax.device_put(host.x, second)
    for operands in (mask, x, 0), (mask, jnp.asarray(host.y), x):
        assert facts(pyops.where(*operands)) == facts(jnp.where(*operands))
try:
    pyops.where(host.mask.tolist(), jax.device_put(host.x, first), jax.device_put(host.y, second))
except ValueError:
    print("refused")
"""

SHARDED = """
import jax, numpy as np, pyops
mesh = jax.sharding.Mesh(np.array(jax.devices("cpu")), ("rows",))
for spec in ("rows",), ():
    sharding = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec(*spec))
    x = jax.device_put(np.float32([-1, 2, -3, 4]), sharding)
    try:
        result = pyops.abs(x)
    except (TypeError, ValueError) as error:
        print("devices" in str(error) or "shard" in str(error))
    else:
        print(result.tolist() == [1, 2, 3, 4] and result.devices() == x.devices())
"""

TWO_CPUS = {"XLA_FLAGS": "--xla_force_host_platform_device_count=2"}


def test_the_device_and_whether_it_is_committed(place):
    platforms = "cpu" if place == "cpu" else "cuda,cpu"
    assert run_python(PLACEMENT, JAX_PLATFORMS=platforms, **TWO_CPUS) == "refused"


def test_an_array_on_several_devices_stays_there_or_is_refused():
    assert run_python(SHARDED, JAX_PLATFORMS="cpu", **TWO_CPUS) == "True\nTrue"


def test_a_weak_type_stays_weak(place):
    jnp = jax.numpy
    with jax.default_device(jax.devices(place)[0]):
        mask, weak = jnp.array([True, False]), jnp.full(2, -1.5)
        strong = weak.astype(weak.dtype)
        for call in (
            lambda xp, x: xp.abs(x),
            lambda xp, x: xp.flip(x),
            lambda xp, x: xp.pad(x, 1, "edge"),
            lambda xp, x: xp.where(mask, x, 2.0),
            lambda xp, x: xp.where(mask, x, strong),
            lambda xp, x: xp.where(mask, 1.0, 2.0),
        ):
            for x in weak, weak, strong, strong, weak:
                ours, theirs = call(pyops, x), call(jnp, x)
                assert (ours.dtype, ours.weak_type) == (theirs.dtype, theirs.weak_type)
                assert ours.tolist() == theirs.tolist()
