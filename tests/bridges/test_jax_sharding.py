"""Every operator on four host devices."""

import re

import numpy as np
import pytest

import pyops
from tests.cases import CALLS, calls_of
from tests.support.arrays import random_arrays

jax = pytest.importorskip("jax")
jnp, P = jax.numpy, jax.P

NAMES = sorted(set(CALLS) - {"fill_halo"})
BY_ROWS = [name for name in calls_of(lambda case: "rows" in case.repeats_in) if name in NAMES]
HOST = random_arrays((8, 12), index_dtype="i4")


def mesh_of(kind="Auto", **sizes):
    devices = np.reshape(jax.devices("cpu")[:4], tuple(sizes.values()))
    types = (jax.sharding.AxisType[kind],) * len(sizes)
    return jax.sharding.Mesh(devices, tuple(sizes), axis_types=types)


def put(array, mesh, *spec):
    return jax.device_put(array, jax.NamedSharding(mesh, P(*spec[: array.ndim])))


def run(function, *arguments):
    """Return the result, and the kinds of traffic between devices that it took."""
    compiled = jax.jit(function).lower(*arguments).compile()
    traffic = re.findall(
        r" (all-gather|all-to-all|all-reduce|collective-permute)", compiled.as_text()
    )
    return compiled(*arguments), set(traffic)


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, 1e-5, 1e-5)


@pytest.mark.parametrize("name", BY_ROWS)
@pytest.mark.parametrize("kind", ["Auto", "Explicit", "shard_map"])
def test_rows_stay_where_they_are(name, kind):
    call, mesh = CALLS[name], mesh_of(kind.replace("shard_map", "Explicit"), rows=4)
    function = call
    if kind == "shard_map":
        size = HOST.shape[0] // 4
        expected = [call(HOST.map(lambda a, k=k: a[k : k + size])) for k in range(0, 8, size)]
        function = jax.shard_map(call, mesh=mesh, in_specs=P("rows"), out_specs=P("rows"))
    result, traffic = run(function, HOST.map(lambda array: put(array, mesh, "rows")))
    assert not traffic
    assert result.addressable_shards[0].data.size == result.size // 4
    assert_close(result, np.concatenate(expected) if kind == "shard_map" else call(HOST))


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("kind", ["Auto", "Explicit"])
def test_sharded_along_the_axis_that_it_works_on(name, kind):
    mesh = mesh_of(kind, rows=2, cells=2)
    arrays = HOST._replace(starts=np.tile(HOST.starts, 2))
    arrays = arrays.map(lambda array: put(array, mesh, "rows", "cells"))
    arrays = arrays._replace(starts=put(HOST.starts, mesh, "rows"))
    assert_close(CALLS[name](arrays), CALLS[name](HOST))


def _loss(x, fill, mask, index):
    y = pyops.lrn(pyops.pad(x, 2, "reflect", axes=2), 3, 0.5)
    y = pyops.where(mask, pyops.abs(pyops.flip(y, 2)), fill)
    return jnp.sin(pyops.index_sample(y, index, 1, mode="clip")).sum()


_RNG = np.random.default_rng(0)
_X, _FILL = _RNG.normal(size=(4, 6, 5, 2)).astype("f4"), _RNG.normal(size=(6, 1, 1)).astype("f4")
_MASK, _INDEX = _RNG.random((4, 1, 9, 2)) > 0.5, _RNG.integers(0, 6, (1, 3, 9, 2), "i4")


@pytest.mark.parametrize("kind", ["Auto", "Explicit"])
def test_a_gradient_on_inner_axes_sums_what_was_broadcast(kind):
    mesh, gradient = mesh_of(kind, a=2, b=2), jax.grad(_loss, (0, 1))
    with jax.default_device(jax.devices("cpu")[0]):
        expected = jax.jit(gradient)(_X, _FILL, _MASK, _INDEX)
    x, mask = (put(array, mesh, "a", None, None, "b") for array in (_X, _MASK))
    with jax.set_mesh(mesh):
        results, traffic = run(gradient, x, put(_FILL, mesh), mask, _INDEX)
    assert traffic == {"all-reduce"}
    assert results[0].sharding.is_equivalent_to(x.sharding, 4)
    jax.tree.map(assert_close, results, expected)


@pytest.mark.parametrize("manual", [{"a"}, {"a", "b"}], ids=["partly", "wholly"])
def test_a_gradient_through_shard_map(manual):
    mesh = mesh_of(a=2, b=2)
    loss = jax.shard_map(
        lambda x, fill, mask: jax.lax.psum(_loss(x, fill, mask, _INDEX), "a"),
        mesh=mesh,
        in_specs=(P("a"), P(), P("a")),
        out_specs=P(),
        axis_names=manual,
    )
    with jax.default_device(jax.devices("cpu")[0]):
        expected = jax.jit(jax.grad(_loss, (0, 1)))(_X, _FILL, _MASK, _INDEX)
    results, _ = run(jax.grad(loss, (0, 1)), put(_X, mesh, "a"), _FILL, put(_MASK, mesh, "a"))
    jax.tree.map(assert_close, results, expected)


def test_a_gradient_along_an_explicitly_sharded_axis():
    mesh = mesh_of("Explicit", cells=4)
    with jax.set_mesh(mesh):
        x = put(HOST.x, mesh, None, "cells")
        result = jax.grad(lambda x: pyops.pad(x, 3, "reflect", axes=1).sum())(x)
    assert result.sharding == x.sharding
    assert_close(result, pyops.pad_grad(np.ones((8, 18)), 3, "reflect", axes=1))


def test_a_mapped_axis_stays_sharded():
    x = put(HOST.x, mesh_of(rows=4), "rows")
    result, traffic = run(jax.vmap(lambda row: pyops.pad(row, 2, "wrap")), x)
    assert not traffic
    assert_close(result, np.pad(HOST.x, [(0, 0), (2, 2)], "wrap"))


def test_uneven_shards_raise_nothing():
    mesh = mesh_of(rows=4)

    def picked(x, index):
        x, index = jax.lax.with_sharding_constraint(
            (x[:5], index[:5]), jax.NamedSharding(mesh, P("rows"))
        )
        return pyops.index_sample(x, index + 100)

    result, _ = run(picked, put(HOST.x, mesh, "rows"), put(HOST.index - 100, mesh, "rows"))
    assert_close(result, pyops.index_sample(HOST.x, HOST.index)[:5])


def test_a_bad_index_in_one_shard_is_an_error_and_the_next_call_works():
    mesh, bad = mesh_of(rows=4), HOST.index.copy()
    bad[7, 0] = 99
    x = put(HOST.x, mesh, "rows")
    with pytest.raises(IndexError, match="index 99"):
        pyops.index_sample(x, put(bad, mesh, "rows"))
    result = pyops.index_sample(x, put(HOST.index, mesh, "rows"))
    assert_close(result, pyops.index_sample(HOST.x, HOST.index))
