"""Every operator in its default form too, under JAX's transformations and its stricter settings."""

import numpy as np
import pytest

import pyops
from tests.cases import CALLS, calls_of
from tests.cases.defaults import FROM_DATA, FROM_SHAPES
from tests.support.arrays import Arrays, random_arrays
from tests.support.jax_calls import jax

jnp, P = jax.numpy, jax.P

FORMS = FROM_SHAPES | {f"{n}, with options": CALLS[n] for n in calls_of(lambda c: c.differentiable)}
HOST = random_arrays((4, 7), index_dtype="i4")


def every_form(arrays):
    return {name: call(arrays) for name, call in FORMS.items()}


def gradients(arrays):
    def of(call):
        loss = lambda x, y: jnp.sin(call(arrays._replace(x=x, y=y))).sum()  # noqa: E731
        return jax.grad(loss, (0, 1))(arrays.x, arrays.y)

    return {name: of(call) for name, call in FORMS.items()}


def assert_close(actual, expected):
    for name in expected:
        np.testing.assert_allclose(actual[name], expected[name], 1e-4, 1e-4, err_msg=name)


@pytest.fixture
def device(place):
    with jax.default_device(jax.devices(place)[0]), jax.enable_x64(False):
        yield


def test_jit_of_grad_under_strict_promotion(device):
    torch = pytest.importorskip("torch")
    program = jax.jit(gradients)
    for seed in range(2):
        arrays = random_arrays((4, 7), seed=seed, index_dtype="i4")
        with jax.numpy_rank_promotion("raise"), jax.numpy_dtype_promotion("strict"):
            actual = program(arrays)
        x, y, *others = arrays.map(torch.as_tensor)
        given = Arrays(x.requires_grad_(), y.requires_grad_(), *others)
        losses = {
            name: each.sin().sum() + 0 * (x + y).sum() for name, each in every_form(given).items()
        }
        assert_close(
            actual, {n: torch.stack(torch.autograd.grad(v, (x, y))) for n, v in losses.items()}
        )


def test_gradients_of_values_under_strict_promotion():
    def loss(x, constant, mean, std):
        x = pyops.crop(x, [[-1], [2]], 3, "constant", constant, axes=1, mean=mean, std=std)
        x = pyops.crop_grad(x, [[0], [1]], (2, 5, 2), axes=1, std=std)
        return jnp.sin(pyops.lrn_grad(x, x, axis=2)).astype("f4").sum()

    given = jnp.ones((2, 4, 2), "f2"), *[jnp.array([1.5, 2], "f4")] * 3
    expected = jax.grad(loss, (0, 1, 2, 3))(*given)
    with jax.numpy_rank_promotion("raise"), jax.numpy_dtype_promotion("strict"):
        actual = jax.grad(loss, (0, 1, 2, 3))(*given)
    assert_close(actual, dict(enumerate(expected)))


@pytest.mark.parametrize("count", [0, 3])
def test_vmap_is_one_call(count, device):
    each = [random_arrays((4, 7), seed=k, index_dtype="i4") for k in range(3)]
    stacked = Arrays(*map(np.stack, zip(*each, strict=True))).map(lambda a: a[:count])
    found = jax.jit(jax.vmap(every_form))(stacked)
    expected = [every_form(arrays) for arrays in each]
    assert_close(found, {name: np.stack([e[name] for e in expected])[:count] for name in FORMS})
    many = stacked.map(lambda a: jax.ShapeDtypeStruct((99, *a.shape[1:]), a.dtype))
    assert str(jax.make_jaxpr(jax.vmap(every_form))(many)).count("pyops[") < 2 * len(FORMS)


@pytest.mark.parametrize("name", FROM_DATA)
def test_jit_names_the_extent_to_give(name):
    with pytest.raises(TypeError, match=r"by passing (total|length)"):
        jax.jit(FROM_DATA[name])(HOST)


BAD = {
    "crop": lambda x, bad: pyops.crop(x, [[0], [0]], 2, samples=bad),
    "crop of a list": lambda x, bad: pyops.crop([x[0], x[1]], [[0], [0]], 2, samples=bad),
    "crop normalised": lambda x, bad: pyops.crop(x, [[0], [0]], 2, samples=bad, std=2.0),
    "crop_grad": lambda x, bad: pyops.crop_grad(x, [[0], [0]], (2, 5), samples=bad),
    "flip": lambda x, bad: pyops.flip(x, 1, lengths=bad),
    "index_sample": lambda x, bad: pyops.index_sample(x, bad[:, None]),
    "index_sample_grad": lambda x, bad: pyops.index_sample_grad(x[0, :2], bad, 3),
    "pack": lambda x, bad: pyops.pack(x, bad, 20),
    "unpack": lambda x, bad: pyops.unpack(x[0], bad, 3),
}


@pytest.mark.parametrize("name", BAD)
@pytest.mark.parametrize("transform", ["grad", "vmap"])
def test_no_check_is_dropped(name, transform):
    x, bad = jnp.ones((2, 3)), jnp.array([1, 9])
    function = jax.grad(lambda x, bad: BAD[name](x, bad).sum())
    if transform == "vmap":
        function, x, bad = jax.vmap(BAD[name]), jnp.stack([x, x]), jnp.stack([bad * 0, bad])
    with pytest.raises((jax.errors.JaxRuntimeError, ValueError), match=r"pyops (Index|Value)Error"):
        jax.jit(function)(x, bad).block_until_ready()


def mesh_of(*kinds):
    names = ("rows", "other")[: len(kinds)]
    devices = np.reshape(jax.devices("cpu")[:4], (2, 2) if kinds[1:] else 4)
    return jax.sharding.Mesh(
        devices, names, axis_types=tuple([jax.sharding.AxisType[k] for k in kinds])
    )


@pytest.mark.parametrize("kind", ["Auto", "Explicit"])
def test_half_types_are_rounded_once_across_devices(kind):
    rows = jax.NamedSharding(mesh_of(kind), P("rows"))
    grad = jax.device_put(np.float16([[4e4], [4e4], [-4e4], [-39968]]), rows)
    zeros = jax.device_put(np.zeros((4, 1), "i4"), rows)
    sums = [
        pyops.crop_grad(grad, zeros, (1, 1)),
        pyops.index_sample_grad(grad, zeros, (1, 1)),
        pyops.where_grad(grad, zeros, None, (1, 1))[1],
    ]
    assert [(each.item(), each.dtype) for each in sums] == [(32, np.float16)] * 3


def test_partial_sums_are_refused_and_reduced_axes_kept():
    with jax.set_mesh(mesh_of("Explicit")):
        left = jax.device_put(np.float32([[1, -1, 1, -2]]), P(None, "rows"))
        right = jax.device_put(np.ones((4, 2), "f4"), P("rows"))
        partial = jnp.dot(left, right, out_sharding=P(unreduced={"rows"}))
        for function in pyops.abs, jax.jit(pyops.abs):
            with pytest.raises(TypeError, match="unreduced"):
                function(partial)
        reduced = jax.device_put(np.float32([-1, 2]), P(reduced={"rows"}))
        assert jax.typeof(pyops.abs(reduced)) == jax.typeof(jnp.abs(reduced))
        gradient = jax.grad(lambda x: pyops.pad(x, 1, "edge").sum())
        expected = jax.grad(jnp.sum)(reduced)
        assert jax.typeof(gradient(reduced)) == jax.typeof(expected)
        assert jax.sharding.reshard(gradient(reduced), P()).tolist() == [2, 2]


@pytest.mark.parametrize("kind", ["Auto", "Explicit"])
def test_the_gradient_of_a_broadcast_input_under_a_mesh(kind):
    with jax.set_mesh(mesh_of(kind)):
        x = jax.device_put(HOST.x, P("rows"))
        loss = lambda fill, x: pyops.where(x > 0, x, fill).sum()  # noqa: E731
        found = jax.jit(jax.grad(loss))(jnp.ones(7), x)
    assert found.tolist() == (HOST.x <= 0).sum(0).tolist()


@pytest.mark.parametrize("kind", ["Auto", "Explicit"])
def test_a_partly_manual_shard_map(kind):
    mesh = mesh_of(kind, kind)
    cells = np.arange(48, dtype="f4").reshape(4, 4, 3)
    x = jax.device_put(cells, jax.NamedSharding(mesh, P("rows", "other")))
    gathers = []
    for flip in pyops.flip, jnp.flip:
        specs = {"in_specs": P("rows"), "out_specs": P("rows"), "axis_names": {"rows"}}
        mapped = jax.shard_map(lambda x, flip=flip: flip(x, 2), mesh=mesh, **specs)
        compiled = jax.jit(mapped).lower(x).compile()
        np.testing.assert_array_equal(compiled(x), cells[..., ::-1])
        gathers.append(compiled.as_text().count("all-gather("))
    assert kind == "Auto" or gathers[0] == gathers[1]  # docs/jax.md has that limit


def test_shardings_that_only_jit_knows_are_kept():
    rows = jax.NamedSharding(mesh_of("Auto"), P("rows"))
    cells = np.arange(24, dtype="f4").reshape(8, 3)
    flip = jax.jit(lambda x: pyops.flip(x, 1), in_shardings=rows, out_shardings=rows)
    assert "all-gather" not in flip.lower(cells).compile().as_text()
    np.testing.assert_array_equal(flip(cells), cells[:, ::-1])


@pytest.mark.parametrize("kind", ["Auto", "Explicit"])
def test_it_lowers_on_an_abstract_mesh(kind):
    mesh = mesh_of(kind).abstract_mesh
    x = jax.ShapeDtypeStruct((8, 3), "f4", sharding=jax.NamedSharding(mesh, P("rows")))
    lowered = jax.jit(lambda x: pyops.flip(x, 1)).trace(x).lower(lowering_platforms=("cpu",))
    assert ("CustomSPMDPartitioning" if kind == "Auto" else "pyops") in lowered.as_text()


def test_lengths_without_x64_have_32_bits():
    function = lambda a, b: pyops.pad_batch([a, b], return_lengths=True)[1]  # noqa: E731
    for call in function, jax.jit(function):
        with jax.enable_x64(False):
            lengths = call(jnp.ones(3), jnp.ones(1))
        assert (lengths.tolist(), lengths.dtype) == ([3, 1], np.int32)


@pytest.mark.parametrize("name", ["float6_e2m3fn", "float4_e2m1fn", "int2"])
def test_narrow_dtypes_move(name):
    try:
        x = jnp.array([1, 0, 0], name)
        expected = np.asarray(jnp.flip(x).astype("f4").astype(name))
    except (TypeError, jax.errors.JaxRuntimeError):
        pytest.skip(f"this JAX cannot flip or convert {name} itself")
    np.testing.assert_array_equal(pyops.flip(x), expected, strict=True)
