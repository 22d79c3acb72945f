"""A gradient is taken in any form that torch hands over, and needing one changes no rule."""

import enum

import numpy as np
import pytest

import pyops
from tests.cases import CALLS, calls_of
from tests.support.arrays import random_arrays

torch = pytest.importorskip("torch")
F = torch.nn.functional

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")


@pytest.fixture(params=calls_of(lambda case: case.differentiable))
def operator(request, place):
    """A function of one tensor, and a tensor for it."""
    arrays = random_arrays((2, 7), "f8").map(lambda a: torch.as_tensor(a, device=place))
    function = lambda x: CALLS[request.param](arrays._replace(x=x, y=x.cos()))  # noqa: E731
    return function, (arrays.x + 0.3).requires_grad_()


def plain_gradient(function, x, grad, **options):
    return torch.autograd.grad(function(x), x, grad, **options)[0]


def test_a_gradient_of_zeros_with_no_memory(operator):
    function, x = operator
    for _ in range(3):
        (dx,) = torch.autograd.grad(torch.sgn(function(x)).sum(), x)
        assert dx.tolist() == torch.zeros_like(x).tolist()


def test_a_second_backward_through_a_loss_of_absolute_values(operator):
    function, x = operator
    target = torch.full_like(function(x), 0.25)
    (dx,) = torch.autograd.grad(F.l1_loss(function(x), target), x, create_graph=True)
    grad = (function(x).detach() - target).sign() / target.numel()
    expected = plain_gradient(function, x, grad, create_graph=True)
    results = [torch.autograd.grad((d * x).square().sum(), x) for d in (dx, expected)]
    torch.testing.assert_close(*results)


def test_a_vjp_that_outlives_its_transform(operator):
    function, x = operator
    y, vjp = torch.func.vjp(function, x.detach())
    for _ in range(3):
        grad = torch.randn_like(y)
        torch.testing.assert_close(vjp(grad)[0], plain_gradient(function, x, grad))


def test_batched_gradients(operator):
    function, x = operator
    jacobian, hessian = torch.autograd.functional.jacobian, torch.autograd.functional.hessian
    expected = jacobian(function, x)
    torch.testing.assert_close(jacobian(function, x, vectorize=True), expected)
    torch.testing.assert_close(torch.func.jacrev(function)(x), expected)
    loss = lambda v: function(v).sin().sum()  # noqa: E731
    torch.testing.assert_close(hessian(loss, x, vectorize=True), hessian(loss, x))


@pytest.mark.parametrize(
    "form",
    [
        lambda g: g.flatten()[0].expand_as(g),
        lambda g: (g * 1j).conj().imag,
        lambda g: g.movedim(-1, 0).contiguous().movedim(0, -1),
        lambda g: g.to_sparse(),
        torch.nn.Parameter,
    ],
    ids=["expanded", "negated lazily", "transposed", "sparse", "a parameter"],
)
def test_other_forms_of_a_gradient(form, operator):
    function, x = operator
    grad = form(torch.randn_like(function(x)))
    dense = grad.detach().to_dense().resolve_neg().contiguous()
    for _ in range(3):
        torch.testing.assert_close(
            plain_gradient(function, x, grad).to_dense(), plain_gradient(function, x, dense)
        )


def test_checkpoints_and_hooks_that_move_what_is_saved(operator):
    from torch.utils.checkpoint import checkpoint

    function, x = operator
    grad = torch.randn_like(function(x))
    expected = plain_gradient(function, x, grad)
    recomputed = lambda v: checkpoint(function, v, use_reentrant=False)  # noqa: E731
    torch.testing.assert_close(plain_gradient(recomputed, x, grad), expected)
    with torch.autograd.graph.save_on_cpu():
        torch.testing.assert_close(plain_gradient(function, x, grad), expected)


class Name(str, enum.Enum):
    REFLECT, WRAP, BEFORE, CONSTANT = "reflect", "wrap", "before", "constant"


class Number(enum.IntEnum):
    ONE = 1


_MASK, _ORDER = np.array([True, False, False, True]), np.array([2, 0, 3, 1])


def _read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


# Each takes a float32 tensor of four cells.
HOST_OPERANDS = {
    "reversed indices": lambda t: pyops.index_sample(t, _ORDER[::-1]),
    "big-endian indices": lambda t: pyops.index_sample(t, _ORDER.astype(">i4")),
    "unsigned indices": lambda t: pyops.index_sample(t, _ORDER.astype("u8")),
    "read-only indices": lambda t: pyops.index_sample(t, _read_only(_ORDER)),
    "broadcast indices": lambda t: pyops.index_sample(t, np.broadcast_to(2, 3)),
    "masked indices": lambda t: pyops.index_sample(t, np.ma.array(_ORDER, mask=_MASK)),
    "a reversed mask": lambda t: pyops.where(_MASK[::-1], t, 0),
    "a big-endian side": lambda t: pyops.where(_MASK, t, _ORDER.astype(">f4")),
    "a masked side": lambda t: pyops.where(_MASK, t, np.ma.array(_ORDER, "f4", mask=_MASK)),
    "an integer side, second": lambda t: pyops.where(_MASK, t, _ORDER),
    "a double side": lambda t: pyops.where(_MASK, t, _ORDER * 0.1),
    "a field as a side": lambda t: pyops.where(_MASK, t, np.ones(4, "u1,f4")["f1"]),
    "an ndarray in a batch": lambda t: pyops.pad_batch([t, np.float32([1, 2])[::-1]]),
    "a reversed grad": lambda t: pyops.abs_grad(_ORDER.astype("f4")[::-1], t),
}
OPTIONS = {
    "an enum as mode": lambda t: pyops.pad(t, 1, Name.REFLECT),
    "an enum in modes": lambda t: pyops.pad(t, 1, [Name.CONSTANT]),
    "np.str_ as mode": lambda t: pyops.pad(t, 1, np.str_("edge")),
    "an enum as side": lambda t: pyops.pad_to(t, 6, Name.WRAP, side=Name.BEFORE),
    "enums in a batch": lambda t: pyops.pad_batch([t, t[:2]], mode=Name.WRAP, side=Name.BEFORE),
    "an enum for pad_grad": lambda t: pyops.pad_grad(t, Number.ONE, Name.WRAP),
    "an enum for indices": lambda t: pyops.index_sample(t, [5, -1], mode=Name.WRAP),
    "np.str_ for indices": lambda t: pyops.index_sample_grad(
        t, [5, 0, 0, 1], (3,), mode=np.str_("clip"), deterministic=np.True_
    ),
    "an array of widths": lambda t: pyops.pad(t, np.uint8([1, 2])[::-1]),
    "a tensor of widths": lambda t: pyops.pad(t, torch.tensor([1, 2])),
    "a dict of widths": lambda t: pyops.pad(t, {np.int8(0): (1, 2)}),
    "a reversed constant": lambda t: pyops.pad(t, 1, constant=np.arange(6.0)[::-1]),
    "a big-endian constant": lambda t: pyops.pad(t, 1, constant=np.array(3, ">f8")),
    "a constant too large": lambda t: pyops.pad(t, 1, constant=1e300),
    "NaN as a constant": lambda t: pyops.pad(t, 1, constant=np.nan).nan_to_num(5),
    "a range of axes": lambda t: pyops.flip(t, range(1)),
    "a torch.Size": lambda t: pyops.pad_to(t, torch.Size([6])),
    "NumPy's numbers": lambda t: pyops.lrn(
        t, np.int8(3), np.float16(0.5), np.array(0.5), Number.ONE, axis=np.int64(0), average=0
    ),
    "a list as a side": lambda t: pyops.where(_MASK.tolist(), t, [1, 2, 3, 4]),
    "a list of floats as a side": lambda t: pyops.where(_MASK.tolist(), [0.1, 2, 3, 4], t),
    "a NumPy scalar as a side": lambda t: pyops.where(_MASK.tolist(), np.float64(0.1), t),
    "a complex side": lambda t: pyops.where(_MASK.tolist(), t, 1j),
    "an empty list of indices": lambda t: pyops.index_sample(t, []),
    "a list in a batch": lambda t: pyops.pad_batch([t, [1, 2], []]),
    "a bad mode": lambda t: pyops.pad(t, 1, "mirror"),
    "a bad axis": lambda t: pyops.flip(t, 1),
    "a bad index": lambda t: pyops.index_sample(t, [4]),
}


def outcome(call, t):
    try:
        result = call(t)
    except (TypeError, ValueError, IndexError, OverflowError) as error:
        return type(error), str(error)
    if t.requires_grad:
        assert torch.autograd.grad(result.real.sum(), t)[0].shape == t.shape
    return type(result), result.dtype, result.stride(), result.tolist()


@pytest.mark.parametrize("name", [*HOST_OPERANDS, *OPTIONS])
@pytest.mark.filterwarnings("error::UserWarning")
def test_needing_a_gradient_changes_neither_what_is_taken_nor_the_result(name, place):
    call, t = (HOST_OPERANDS | OPTIONS)[name], torch.tensor([1.5, -2, 3, 4], device=place)
    expected = outcome(call, t)
    is_refused = "masked" in name or "bad" in name or "too large" in name
    if name in OPTIONS or place == "cpu":
        assert (expected[0] is not torch.Tensor) == is_refused, expected
    for _ in range(3):
        assert outcome(call, t.clone().requires_grad_()) == expected
        assert outcome(call, t) == expected


def test_an_ndarray_before_a_tensor_keeps_its_dtype_and_the_gradient():
    t = torch.tensor([1.5, -2, 3, 4])
    plain = np.asarray(pyops.where(_MASK, _ORDER, t))
    result = pyops.where(_MASK, _ORDER, t.requires_grad_())
    np.testing.assert_array_equal(result.detach().numpy(), plain, strict=True)
    assert torch.autograd.grad(result.sum(), t)[0].tolist() == [0, 1, 1, 0]


@pytest.mark.parametrize("make", [np.array, list])
@pytest.mark.parametrize(
    ("call", "values", "expected"),
    [
        (lambda t, v: pyops.where(v, t, 0), [True, False, False], [1, 0, 0]),
        (lambda t, v: pyops.where_grad(t, v)[1], [True, False, False], [0, 1, 1]),
        (lambda t, v: pyops.index_sample(t, v), [2, 2, 0], [1, 0, 2]),
        (
            lambda t, v: pyops.index_sample_grad(t, v, (3,)) * torch.arange(3),
            [2, 2, 0],
            [2, 2, 0],
        ),
        (lambda t, v: pyops.abs_grad(t, v), [-1.0, 2.0, 3.0], [-1, 1, 1]),
    ],
    ids=["where", "where_grad", "index_sample", "index_sample_grad", "abs_grad"],
)
def test_a_host_operand_may_be_overwritten_before_backward(call, values, expected, make):
    for _ in range(3):
        t, operand = torch.ones(3, dtype=torch.float64, requires_grad=True), make(values)
        loss = call(t, operand).sum()
        operand[:] = values[::-1]
        assert torch.autograd.grad(loss, t)[0].tolist() == expected
