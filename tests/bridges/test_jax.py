"""Every operator under JAX's transformations."""

import functools

import numpy as np
import pytest

from tests.cases import ALL, CALLS
from tests.support.arrays import random_arrays
from tests.support.jax_calls import (
    in_one_program,
    jax,
    jax_has,
    on_place,  # noqa: F401
    some,
    traceable,
    values_of,
)

jnp = jax.numpy
pytestmark = pytest.mark.usefixtures("on_place")


def over(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.name)


def function_of(case, sample):
    return lambda *arrays: sample.on(case.function, arrays)


@over(ALL)
def test_jit_in_every_dtype(case):
    samples = traceable(case)
    samples += [s for d in filter(jax_has, case.dtypes) for s in some(traceable(case, d), 2)]
    functions = [function_of(case, sample) for sample in samples]
    results = in_one_program(functions, [values_of(sample) for sample in samples])
    for sample, result in zip(samples, results, strict=True):
        case.compare(result, sample(case.reference))


@over(ALL)
def test_an_array_that_is_not_traced_is_a_constant(case):
    def first_traced(sample, first):
        return sample.on(case.function, [first, *values_of(sample)[1:]])

    samples = some(traceable(case), 8)
    functions = [functools.partial(first_traced, sample) for sample in samples]
    results = in_one_program(functions, [values_of(sample)[:1] for sample in samples])
    for sample, result in zip(samples, results, strict=True):
        case.compare(result, sample(case.reference))


@over(ALL)
def test_errors_come_when_it_is_traced_or_else_from_the_call(case):
    for sample, error, pattern in case.errors:
        if not sample.operands or not all(jax_has(each.dtype) for each in values_of(sample)):
            continue
        function, arrays = function_of(case, sample), [*map(jnp.asarray, values_of(sample))]
        with pytest.raises(error, match=pattern):
            function(*arrays)
        if not sample.needs_values:
            with pytest.raises(error, match=pattern):
                jax.eval_shape(function, *arrays)
            continue
        with pytest.raises(Exception, match=f"pyops {error.__name__}: .*{pattern}|make it static"):
            jax.block_until_ready(jax.jit(function)(*arrays))
    sample = case.first_sample()
    case.compare(np.asarray(sample(case.function, jnp.asarray)), sample(case.reference))


def _variant(values, k):
    """Other values that are as valid: indices and lengths stay, or only change places."""
    return np.roll(values, k, -1) if values.ndim and values.dtype.kind in "fcb" else values


@over(ALL)
def test_vmap(case):
    functions, arguments, expected = [], [], []
    for sample in some(traceable(case), 8):
        places = range(len(sample.operands))
        for mapped in {tuple(places), (0,), (places[-1],)}:
            rows = [
                [_variant(v, k) if n in mapped else v for n, v in enumerate(values_of(sample))]
                for k in range(3)
            ]
            axes = tuple(-1 if n in mapped else None for n in places)
            functions.append(jax.vmap(function_of(case, sample), axes))
            columns = enumerate(zip(*rows, strict=True))
            arguments.append([np.stack(c, -1) if n in mapped else c[0] for n, c in columns])
            expected.append(np.stack([sample.on(case.function, row) for row in rows]))
    for result, wanted in zip(in_one_program(functions, arguments), expected, strict=True):
        case.compare(result, wanted)


@pytest.mark.parametrize("name", sorted(set(CALLS) - {"fill_halo"}))
def test_nested_vmap_and_scan_with_other_indices_in_each_row(name):
    call, arrays = CALLS[name], random_arrays((2, 3, 4, 8))

    def scanned(arrays):
        return jax.lax.scan(lambda _, each: (None, jax.vmap(call)(each)), None, arrays)[1]

    results = in_one_program([jax.vmap(jax.vmap(call)), scanned], [[arrays]] * 2)
    for row in np.ndindex(2, 3):
        expected = call(arrays.map(lambda array, row=row: array[row]))
        for result in results:
            np.testing.assert_allclose(result[row], expected, 1e-5, 1e-5)


def _smooth(shape, dtype, rng):
    """Away from zero, where abs has a corner."""
    values = rng.uniform(0.5, 1.5, shape) * rng.choice([-1, 1], shape)
    return np.asarray(values + 1j * rng.normal(size=shape) if dtype.kind == "c" else values, dtype)


def _paired(first, second):
    return sum(np.sum(a * b).real for a, b in zip(first, second, strict=True))


def _check_derivatives(case, samples, order):
    """Forward mode against finite differences, and reverse mode against forward mode."""
    rng = np.random.default_rng(0)
    functions, points = [], []
    for sample in samples:
        moving = [n for n, operand in enumerate(sample.operands) if operand.has_gradient]

        def function(*arrays, sample=sample, moving=moving):
            given = dict(enumerate(values_of(sample))) | dict(zip(moving, arrays, strict=True))
            return (sample.on(case.function, [*map(jnp.asarray, given.values())]),)

        def gradient(*arrays, function=function):
            return jax.grad(lambda each: jnp.sin(function(*each)[0]).real.sum())(arrays)

        if moving:
            functions.append(function if order == 1 else gradient)
            points.append(
                [_smooth((v := values_of(sample)[n]).shape, v.dtype, rng) for n in moving]
            )

    def derivatives(function, point, tangents, weights):
        steps = [
            function(*[x + step * t for x, t in zip(point, tangents, strict=True)])
            for step in (1e-6, -1e-6)
        ]
        quotients = [(ahead - behind) / 2e-6 for ahead, behind in zip(*steps, strict=True)]
        pushed = jax.jvp(function, point, tangents)[1]
        return quotients, pushed, jax.vjp(function, *point)[1](weights)

    def like(arrays):
        return tuple(_smooth(each.shape, each.dtype, rng) for each in arrays)

    arguments = [
        (tuple(point), like(point), like(jax.eval_shape(function, *point)))
        for function, point in zip(functions, points, strict=True)
    ]
    assert arguments
    results = in_one_program([functools.partial(derivatives, f) for f in functions], arguments)
    for (_, tangents, weights), (quotients, pushed, pulled) in zip(arguments, results, strict=True):
        for quotient, tangent in zip(quotients, pushed, strict=True):
            np.testing.assert_allclose(tangent, quotient, 1e-5, 1e-5)
        np.testing.assert_allclose(_paired(pulled, tangents), _paired(pushed, weights), 1e-9, 1e-9)


_DIFFERENTIABLE = [case for case in ALL if case.differentiable and np.dtype("f8") in case.dtypes]


@over(_DIFFERENTIABLE)
@pytest.mark.parametrize("order", [1, 2])
def test_derivatives(case, order):
    samples = some(traceable(case, "f8"), 5 if order == 1 else 1)
    if np.dtype("c16") in case.dtypes:
        samples += some(traceable(case, "c16"), 1)
    _check_derivatives(case, samples, order)


@over(_DIFFERENTIABLE)
def test_gradients_through_checkpoint_scan_and_vmap(case):
    sample = traceable(case, "f8")[0]
    moving = next(n for n, operand in enumerate(sample.operands) if operand.has_gradient)
    values = values_of(sample)
    batch = _smooth((2, *values[moving].shape), values[moving].dtype, np.random.default_rng(1))

    def loss(x):
        return jnp.sin(sample.on(case.function, [*values[:moving], x, *values[moving + 1 :]])).sum()

    ways = [
        lambda rows: jnp.stack([jax.grad(loss)(row) for row in rows]),
        jax.vmap(jax.grad(jax.checkpoint(loss))),
        jax.grad(lambda rows: jax.vmap(loss)(rows).sum()),
        jax.grad(lambda rows: jax.lax.scan(lambda s, row: (s + loss(row), None), 0.0, rows)[0]),
    ]
    expected, *others = in_one_program(ways, [[batch]] * len(ways))
    for result in others:
        np.testing.assert_allclose(result, expected, 1e-12, 1e-12)
