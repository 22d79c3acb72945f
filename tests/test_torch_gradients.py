"""The ordinary functions under torch's autograd, transforms and compiler."""

import numpy as np
import pytest

import pyops

torch = pytest.importorskip("torch")
import pyops.torch  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")


def _index(like):
    return torch.tensor([[0, 3, 3, -1, -100], [1, 1, 2, 0, 0]], device=like.device)


def _mask(like):
    return torch.arange(4, device=like.device) % 3 == 0


_LRN = {"size": 4, "alpha": 1.1, "beta": 0.6, "k": 1.5}

# Each has a function and the shapes of its arguments; "complex" in a name makes the last complex.
CALLS = {
    "pad": (lambda x: pyops.pad(x, [(1, 3), (-1, 5)], ["edge", "reflect"]), [(2, 4)]),
    "pad, wrap": (lambda x: pyops.pad(x, (5, 2), "wrap", axes=0), [(3, 2)]),
    "pad, complex": (lambda x: pyops.pad(x, 2, "symmetric"), [(3,)]),
    "pad, a colour": (lambda x: pyops.pad(x, 1, constant=[1, 2], axes=0), [(3, 2)]),
    "pad, values": (lambda x: pyops.pad(x, 1, constant_values=(1, 2)), [(3, 2)]),
    "pad, a tensor": (lambda x, c: pyops.pad(x, 1, ["constant", "edge"], c), [(2, 3), (5,)]),
    "pad, a 0-d tensor": (lambda x, c: pyops.pad(x, 1, constant=c), [(2, 3), ()]),
    "pad_grad": (lambda g: pyops.pad_grad(g, (2, 1), "reflect"), [(5, 6)]),
    "pad_to": (lambda x: pyops.pad_to(x, (5, 2), "symmetric", side="center"), [(2, 5)]),
    "pad_batch": (
        lambda a, b: pyops.pad_batch(
            [a, b], (3, None), "reflect", side="before", multiple_of=(1, 2)
        ),
        [(2, 3), (4, 2)],
    ),
    "pad_batch, a tensor": (
        lambda a, b, c: pyops.pad_batch([a, b], constant=c),
        [(2,), (4,), (2, 1)],
    ),
    "flip": (lambda x: pyops.flip(x, (0, -1)), [(2, 3, 2)]),
    "where": (lambda x, y: pyops.where(_mask(x), x, y), [(3, 1), (4,)]),
    "where, a scalar": (lambda y: pyops.where(_mask(y), -1.5, y), [(2, 4)]),
    "where_grad": (lambda g: torch.cat(pyops.where_grad(g, _mask(g), (4,), (1,))), [(3, 4)]),
    "abs": (pyops.abs, [(2, 3)]),
    "abs, complex": (pyops.abs, [(2, 3)]),
    "abs_grad, complex": (pyops.abs_grad, [(2, 1), (3,)]),
    "index_sample": (
        lambda x: pyops.index_sample(x, _index(x), mode="clip", ignore_index=-100, fill_value=2),
        [(1, 4)],
    ),
    "index_sample_grad": (
        lambda g: pyops.index_sample_grad(g, _index(g), (2, 4), mode="fill"),
        [(2, 5)],
    ),
    "lrn": (lambda x: pyops.lrn(x, **_LRN), [(2, 6, 2)]),
    "lrn, a wide window": (lambda x: pyops.lrn(x, 9, 0.7, axis=0, average=False, before=1), [(3,)]),
    "lrn, with the scale": (lambda x: pyops.lrn(x, **_LRN, return_scale=True)[0], [(1, 5)]),
    "lrn_grad": (lambda g, x: pyops.lrn_grad(g, x, **_LRN), [(2, 5), (2, 5)]),
}
each_call = pytest.mark.parametrize("name", CALLS)


def arguments(name, place, batch=(), requires_grad=True):
    torch.manual_seed(0)
    shapes = CALLS[name][1]
    dtypes = [torch.float64] * len(shapes)
    dtypes[-1] = torch.complex128 if "complex" in name else torch.float64
    return [
        torch.randn((*batch, *shape), dtype=dtype, device=place, requires_grad=requires_grad)
        for shape, dtype in zip(shapes, dtypes, strict=True)
    ]


def loss_of(function):
    return lambda *inputs: (function(*inputs) + 0.5).abs().square().sum()


@each_call
def test_first_and_second_gradients(name, place):
    function, inputs = CALLS[name][0], arguments(name, place)
    direct = function(*[x.detach() for x in inputs])
    assert torch.equal(function(*inputs), direct)
    assert torch.autograd.gradcheck(function, inputs)
    assert torch.autograd.gradgradcheck(function, inputs)


@each_call
def test_vmap_and_grad(name, place):
    function = CALLS[name][0]
    batch = arguments(name, place, (3,), requires_grad=False)
    samples = [[x[k] for x in batch] for k in range(3)]
    expected = torch.stack([function(*sample) for sample in samples])
    torch.testing.assert_close(torch.func.vmap(function)(*batch), expected)

    last = [None] * (len(batch) - 1) + [-1]
    partly = torch.func.vmap(function, tuple(last))(*samples[0][:-1], batch[-1].movedim(0, -1))
    torch.testing.assert_close(partly[2], function(*samples[0][:-1], samples[2][-1]))

    numbers = tuple(range(len(batch)))
    per_sample = torch.func.vmap(torch.func.grad(loss_of(function), numbers))(*batch)
    leaves = [x.clone().requires_grad_() for x in samples[1]]
    expected = torch.autograd.grad(loss_of(function)(*leaves), leaves)
    torch.testing.assert_close([each[1] for each in per_sample], list(expected))


@each_call
def test_compiling_the_whole_graph(name, place):
    function, inputs = loss_of(CALLS[name][0]), arguments(name, place)
    torch.compiler.reset()
    results = []
    for version in function, torch.compile(function, fullgraph=True, backend="aot_eager"):
        loss = version(*inputs)
        results.append((loss, *torch.autograd.grad(loss, inputs)))
    torch.testing.assert_close(*results)


@each_call
def test_opcheck(name, place):
    function, inputs = CALLS[name][0], arguments(name, place)
    seen = []

    class Recorder(torch.utils._python_dispatch.TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
            if operator.namespace == "pyops":
                seen.append((operator, args))
            return operator(*args, **(kwargs or {}))

    with Recorder():
        function(*inputs)
    assert seen
    for operator, (tensors, *rest) in seen:
        leaves = [t.detach().requires_grad_(t.requires_grad) for t in tensors]
        torch.library.opcheck(operator, (leaves, *rest))


def test_the_default_compiler_with_changing_shapes_and_channels_last(place):
    def layers(x):
        x = pyops.lrn(pyops.torch.pad(x * 2, (1, 2, 1, 1), "reflect"), alpha=1.0)
        return pyops.pad(x.detach(), 1, "mean").sum() * pyops.index_sample(
            x, (x > 0).long(), 1, mode="clip"
        )

    torch.compiler.reset()
    compiled = torch.compile(layers, fullgraph=True)
    for side in 4, 7:
        x = torch.randn(2, side, side, 6, device=place).permute(0, 3, 1, 2).requires_grad_()
        results = [(y, *torch.autograd.grad(y.sum(), x)) for y in (layers(x), compiled(x))]
        torch.testing.assert_close(*results, rtol=1e-4, atol=1e-3)


def test_what_has_no_gradient_raises(place):
    x = torch.arange(4.0, device=place, requires_grad=True)
    for call in (
        lambda: pyops.pad(x, 1, "mean"),
        lambda: pyops.pad(x, 1, "reflect", reflect_type="odd"),
        lambda: torch.func.vmap(lambda row: pyops.pad(row, 1, "maximum"))(x[None]).sum().backward(),
        lambda: pyops.fill_halo(x, 1),
        lambda: pyops.fill_halo(x.detach().clone(), 1, constant=x),
        lambda: pyops.flip(x, out=torch.empty_like(x)),
        lambda: pyops.index_sample(x, [9], mode="fill", fill_value=x[0]),
        lambda: pyops.index_sample(x.detach(), [9], mode="fill", fill_value=x[0].cpu()),
        lambda: pyops.pad(x.detach(), 1, constant_values=x[:2]),
    ):
        with pytest.raises(NotImplementedError, match=r"gradient"):
            call()
    assert not pyops.lrn(x, axis=0, return_scale=True)[1].requires_grad


def test_a_repeated_call_follows_its_own_tensors(place):
    mask = torch.tensor([True, False], device=place)
    for value in 1.0, 2.0, 3.0:
        x, y = (torch.full((2,), v, device=place, requires_grad=True) for v in (value, -value))
        assert pyops.where(mask, x, x).tolist() == [value, value]
        assert pyops.where(mask, x, y).tolist() == [value, -value]
        assert pyops.where(~mask, x, np.float32(value + 1)).tolist() == [value + 1, value]
        assert pyops.pad(x, (1, 0), constant=np.array(value + 1)).tolist()[0] == value + 1


def test_a_changed_input_is_noticed(place):
    x = torch.ones(1, 3, device=place, requires_grad=True) * 2
    y = pyops.lrn(x)
    x.add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def test_mixed_dtypes_get_gradients_of_their_own(place):
    x = torch.ones(2, dtype=torch.float16, device=place, requires_grad=True)
    y = torch.ones((), dtype=torch.float64, requires_grad=True)
    pyops.where([True, False], x, y).sum().backward()
    assert (x.grad.tolist(), y.grad.item()) == ([1, 0], 1)


def _collate(rows):
    return pyops.pad_batch(rows, 300_000, "wrap")


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_dataloader_workers(method):
    rows = [torch.arange(1.0, n) for n in range(2, 10)]
    expected = _collate(rows)  # starts the pool
    loader = torch.utils.data.DataLoader(
        rows, 4, num_workers=1, collate_fn=_collate, multiprocessing_context=method, timeout=120
    )
    assert torch.equal(torch.cat(list(loader)), expected)


@pytest.mark.cuda
@each_call
def test_a_training_step_in_a_cuda_graph_on_a_side_stream(name):
    inputs = arguments(name, "cuda")
    function = loss_of(CALLS[name][0])
    if "index" in name:  # making a tensor from a list cannot be captured
        index = _index(inputs[0])
        sample = lambda x: pyops.index_sample(x, index, mode="fill")  # noqa: E731
        function = loss_of(sample)
    side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        torch.autograd.grad(function(*inputs), inputs)
        with torch.cuda.graph(graph, stream=side):
            captured = torch.autograd.grad(function(*inputs), inputs)
        for x in inputs:
            x.detach().mul_(-0.7)
        graph.replay()
        torch.testing.assert_close(captured, torch.autograd.grad(function(*inputs), inputs))
