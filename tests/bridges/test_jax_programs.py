"""What JAX's programs hold, and what they make of scalars, dtypes and other libraries' arrays."""

import functools
import re

import ml_dtypes
import numpy as np
import pytest

import pyops
from tests.support.data import assert_same_bits, random_bits, random_numbers
from tests.support.jax_calls import jax, on_place  # noqa: F401
from tests.support.process import run_python

jnp = jax.numpy
pytestmark = pytest.mark.usefixtures("on_place")

X = random_numbers((2, 6, 5), "f4")
MASK = X > 0


def instructions(function, *arguments):
    text = jax.jit(function).lower(*arguments).compile().as_text()
    entry = text[text.index("ENTRY") :]
    found = re.findall(r"= (?:\(.*?\)|\S+) ([\w-]+)\(", entry)
    return [each for each in found if each not in ("parameter", "tuple", "get-tuple-element")]


def test_a_call_is_one_instruction_and_no_copy():
    assert instructions(lambda x: pyops.pad(x, 2, constant=1.5), X) == ["custom-call"]
    assert instructions(lambda m, x: pyops.where(m, x, -np.inf), MASK, X) == ["custom-call"]


@pytest.mark.parametrize(
    "function", [pyops.lrn, pyops.abs, functools.partial(pyops.pad, pad_width=2, mode="reflect")]
)
def test_a_gradient_is_its_own_kernel(function):
    def gradient(x, grad):
        return jax.vjp(function, x)[1](grad)

    assert instructions(gradient, X, function(X)) == ["custom-call"]


def test_vmap_does_not_write_out_an_array_that_it_does_not_map():
    table, index = np.zeros((1, 10_000), "f4"), np.zeros((100, 1, 3), "i4")
    mapped = jax.jit(jax.vmap(pyops.index_sample, (None, 0)))
    assert mapped.lower(table, index).compile().memory_analysis().temp_size_in_bytes < table.nbytes


def test_options_that_are_equal_but_not_the_same():
    def both(x):
        return [pyops.pad(x, 1, constant_values=((zero, 1),)) for zero in (0.0, -0.0)]

    for results in jax.jit(both)(np.ones(1)), both(jnp.ones(1)):
        assert [np.signbit(each[0]) for each in results] == [False, True]


def test_eagerly_a_new_scalar_compiles_nothing(caplog):
    x = jnp.asarray(X)
    pyops.pad(x, 1, constant=0.5)
    with jax.log_compiles():
        results = [pyops.pad(x, 1, constant=value) for value in (1.5, 2.5, -0.0, 3.5)]
    assert "Compiling" not in caplog.text
    assert_same_bits(np.asarray(results[2]), np.pad(X, 1, constant_values=-0.0))


@pytest.mark.parametrize("name", ["float8_e4m3fn", "float8_e5m2", "int4", "uint4", "float4_e2m1fn"])
def test_the_narrowest_dtypes_are_moved(name):
    x = np.float32([[1, 2, 3], [0, 4, 6]]).astype(getattr(ml_dtypes, name))
    result = jax.jit(lambda x: pyops.flip(pyops.pad(x, (1, 0), constant=3), 1))(x)
    expected = np.pad(x.astype("f4"), (1, 0), constant_values=3)[:, ::-1]
    assert_same_bits(np.asarray(result), expected.astype(x.dtype))


def test_subnormal_numbers_are_kept():
    x = np.complex64([3e-42 + 4e-42j])
    assert_same_bits(np.asarray(jax.jit(pyops.abs)(x)), pyops.abs(x))


_FILLS = [
    lambda x, value: pyops.pad(x, 1, constant=value)[0],
    lambda x, value: pyops.index_sample(x, [9], mode="fill", fill_value=value)[0],
    lambda x, value: pyops.where(False, x, value)[0],
]


@pytest.mark.parametrize(
    ("dtype", "fitting", "too_large"),
    [
        ("f2", [65519.0, -np.inf, np.nan], [65520.0, -1e9]),
        ("f2", [-7], [70_000]),
        ("bfloat16", [0.5], [float(np.finfo("f4").min)]),
        ("f4", [0.1], [1e300]),
        ("c8", [1 + 2j], [1e300j]),
        ("u1", [0, 255], [256, -1]),
    ],
)
def test_a_traced_scalar_is_converted_exactly_or_not_at_all(dtype, fitting, too_large):
    x = jnp.ones(2, dtype)
    for fill in _FILLS:
        jitted = jax.jit(fill)
        for value in too_large:
            with pytest.raises(Exception, match=f"out of range for dtype {x.dtype}"):
                jitted(x, value).block_until_ready()
            with pytest.raises(OverflowError, match=f"out of range for dtype {x.dtype}"):
                fill(x, jnp.asarray(value))
        for value in fitting:
            assert_same_bits(np.asarray(jitted(x, value)), np.asarray(value, x.dtype))


def test_a_traced_float_into_an_integer_dtype():
    jitted, x = jax.jit(_FILLS[0]), jnp.ones(2, "i1")
    assert [jitted(x, value) for value in (-128.9, 127.9)] == [-128, 127]
    for value in -129.0, 128.0, np.nan:
        with pytest.raises(Exception, match="constant holds a value that is out of range"):
            jitted(x, value).block_until_ready()


def test_a_converted_constant_has_a_gradient():
    def total(value):
        return pyops.pad(jnp.ones(2, "f2"), 3, constant=value).sum()

    assert jax.grad(total)(2.0) == jax.jit(jax.grad(total))(2.0) == 6


def test_a_bad_index_is_found_though_the_result_is_empty():
    grad, index = jnp.ones((1, 1)), jnp.array([[3]])
    with pytest.raises(IndexError, match="index 3"):
        pyops.index_sample_grad(grad, index, (1, 0))


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda x, n: pyops.pad(x, n), "pad_width"),
        (lambda x, n: pyops.pad(x, [(n, 1)]), "pad_width"),
        (lambda x, n: pyops.pad_to(x, (n, 2, 2)), "shape"),
        (lambda x, n: pyops.flip(x, n), "axis"),
        (lambda x, n: pyops.lrn(x, 3, n / 2), "alpha"),
    ],
)
def test_an_option_that_is_traced_has_to_be_static(call, name):
    with pytest.raises(TypeError, match=f"{name} is traced by JAX.*make it static"):
        jax.jit(call)(X, 1)


def test_nothing_is_written_in_place():
    for call in lambda x: pyops.abs(x, out=x), lambda x: pyops.fill_halo(x, 1, axes=1):
        for function in call, jax.jit(call):
            with pytest.raises(TypeError, match="cannot be written"):
                function(jnp.asarray(X))
    with pytest.raises(TypeError, match="out cannot be written in a call that JAX traces"):
        jax.jit(lambda x: pyops.abs(x, out=np.empty_like(X)))(X)


def test_random_keys_are_refused():
    with pytest.raises(TypeError, match="x has dtype key"):
        pyops.flip(jax.random.split(jax.random.key(0)))


def test_without_jit():
    with jax.disable_jit():
        assert_same_bits(np.asarray(pyops.flip(jnp.asarray(X))), np.flip(X))


def test_a_mask_that_is_overwritten_before_the_gradient_is_taken():
    mask = MASK.copy()
    _, pull_back = jax.vjp(lambda x: pyops.where(mask, x, 0), X)
    mask[...] = False
    assert_same_bits(np.asarray(pull_back(np.ones_like(X))[0]), MASK.astype("f4"))


def test_beside_other_arrays_of_its_device(place):
    put, get = (
        (np.array, np.asarray) if place == "cpu" else (pyops.cuda.to_device, lambda a: a.numpy())
    )
    x, y = jnp.asarray(X), np.asfortranarray(X + 1)
    expected = np.where(MASK, X, y)
    assert_same_bits(get(pyops.where(~jnp.asarray(MASK), put(y), x)), expected)
    for where in (lambda x: pyops.where(put(MASK), x, put(y)),) * 2:
        assert_same_bits(np.asarray(where(x)), expected)
        assert_same_bits(np.asarray(jax.jit(where)(x)), expected)

    out = put(np.zeros_like(X))
    assert pyops.abs(x, out=out) is out
    assert_same_bits(get(out), np.abs(X))
    dx, dy = pyops.where_grad(x, jnp.asarray(MASK), out=(out, None))
    assert dx is out
    assert isinstance(dy, jax.Array)
    assert_same_bits(np.asarray(dy), np.where(MASK, 0, X))


def test_host_scalars_and_lists_serve_on_any_device():
    x, on_host = jnp.ones(2, "f4"), jax.device_put(np.float32(3), jax.devices("cpu")[0])
    assert pyops.pad(x, (1, 0), constant=on_host).tolist() == [3, 1, 1]
    assert pyops.where([True, False], x, [jnp.float32(4), np.float32(5)]).tolist() == [1, 5]


@pytest.mark.cuda
def test_a_stream_and_to_device(place):
    if place == "cpu":
        for dtype in "f4", "bfloat16":
            host = random_bits((3, 4), jnp.dtype(dtype))
            assert_same_bits(pyops.cuda.to_device(jnp.asarray(host)).numpy(), host)
        with pytest.raises(ValueError, match="stream was given, but x is on the CPU"):
            pyops.abs(jnp.asarray(X), stream=pyops.cuda.Stream())
        return
    stream = pyops.cuda.Stream()
    y = pyops.flip(pyops.cuda.to_device(X), stream=stream)
    result = pyops.where(jnp.asarray(MASK), jnp.asarray(X), y, stream=stream)
    assert_same_bits(np.asarray(result), np.where(MASK, X, np.flip(X)))


CACHED = """
    import sys, jax, numpy as np, pyops
    events = []
    jax.monitoring.register_event_listener(lambda event, **_: events.append(event))
    x = np.arange(24, dtype="f4").reshape(4, 6)
    mesh = jax.make_mesh((4,), ("rows",), devices=jax.devices("cpu"))
    rows = jax.NamedSharding(mesh, jax.P("rows"))
    for put in jax.device_put(x), jax.device_put(x, rows):
        for mode, value in ("wrap", 0), ("edge", 0), ("constant", 1), ("constant", 2):
            result = jax.jit(lambda x: pyops.pad(x, 2, mode, value, axes=1))(put)
            assert np.array_equal(result, pyops.pad(x, 2, mode, value, axes=1))
    print(sum(event.endswith("cache_hits") for event in events))
"""


def test_the_persistent_cache_serves_another_process(place, tmp_path):
    settings = {
        "JAX_PLATFORMS": "cpu" if place == "cpu" else "cuda,cpu",
        "JAX_COMPILATION_CACHE_DIR": str(tmp_path),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        "JAX_REMOVE_CUSTOM_PARTITIONING_PTR_FROM_CACHE_KEY": "1",
    }
    assert [run_python(CACHED, **settings) for _ in range(2)] == ["0", "8"]
