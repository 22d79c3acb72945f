"""The ordinary functions under torch's autograd, transforms and compiler."""

import numpy as np
import pytest

import pyops
from tests import cases
from tests.cases.record import Sample
from tests.support.arrays import random_arrays

torch = pytest.importorskip("torch")
from torch.utils._python_dispatch import TorchDispatchMode  # noqa: E402
from torch.utils._pytree import tree_map_only  # noqa: E402

import pyops.torch  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")

DIFFERENTIABLE = [case for case in cases.ALL if case.differentiable]
each_case = pytest.mark.parametrize("case", DIFFERENTIABLE, ids=lambda case: case.name)
each_case_and_dtype = pytest.mark.parametrize(
    ("case", "dtype"),
    [
        pytest.param(case, dtype, id=f"{case.name}-{dtype}")
        for case in DIFFERENTIABLE
        for dtype in map(np.dtype, ["f8", "c16"])
        if dtype in case.dtypes
    ],
)


class Varied:
    """A sample as a function of those of its operands that have a gradient."""

    def __init__(self, function, sample, place):
        self.function, self.sample = function, sample
        self.tensors = [
            torch.as_tensor(each.values.copy(), device=place) for each in sample.operands
        ]
        self.places = [k for k, each in enumerate(sample.operands) if each.has_gradient]
        torch.manual_seed(0)

    def __call__(self, *inputs):
        tensors = list(self.tensors)
        for k, x in zip(self.places, inputs, strict=True):
            tensors[k] = x
        return self.sample.on(self.function, tensors)

    def inputs(self, batch=(), requires_grad=True):
        """New values, since a sample's may be NaN or lie on a kink."""
        chosen = [self.tensors[k] for k in self.places]
        values = [torch.randn_like(x.expand((*batch, *x.shape)).contiguous()) for x in chosen]
        return [(x + x.sgn() / 8).requires_grad_(requires_grad) for x in values]


def varied_samples(case, dtype, place):
    varied = [Varied(case.function, sample, place) for sample in case.samples(dtype)]
    return [each for each in varied if each.places]


def loss_of(function):
    return lambda *inputs: (function(*inputs) + 0.5).abs().square().sum()


def check_gradients(function, fast_mode):
    inputs = function.inputs()
    assert torch.equal(function(*inputs), function(*[x.detach() for x in inputs]))
    assert torch.autograd.gradcheck(function, inputs, fast_mode=fast_mode), function.sample
    assert torch.autograd.gradgradcheck(function, inputs, fast_mode=fast_mode), function.sample


@each_case_and_dtype
def test_first_and_second_gradients(case, dtype, place):
    """Along random directions, and for small samples along every one."""
    for function in varied_samples(case, dtype, place):
        inputs = function.inputs(requires_grad=False)
        cells = sum(x.numel() for x in (*inputs, function(*inputs)))
        check_gradients(function, fast_mode=cells > 60)


@pytest.mark.parametrize(
    "call",
    [
        lambda x: pyops.pad(x, 1, constant=[1, 2], axes=0),
        lambda x: pyops.pad(x, 1, constant_values=(1, 2)),
        lambda x: pyops.where([True, False], -1.5, x),
        lambda x: torch.cat(pyops.where_grad(x, [True, False], (2,), (1,))),
        lambda x: pyops.index_sample(x, [[5, -100]], mode="clip", ignore_index=-100, fill_value=2),
        lambda x: pyops.index_sample(x, [[5, 1]], mode="fill", fill_value=x[1, 1]),
        lambda x: pyops.index_sample(x, [[5, 1]], mode="fill", fill_value=x[1, 1].cpu()),
        lambda x: pyops.lrn(x, 4, 1.1, 0.6, 1.5, return_scale=True)[0],
    ],
)
def test_gradients_of_forms_that_no_record_has(call, place):
    check_gradients(Varied(call, Sample(np.zeros((3, 2))), place), fast_mode=False)


@each_case_and_dtype
def test_vmap_and_grad(case, dtype, place):
    for function in varied_samples(case, dtype, place):
        batch = function.inputs((3,), requires_grad=False)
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


@pytest.mark.parametrize("name", [name for name in cases.CALLS if name != "fill_halo"])
def test_vmap_over_every_operand(name, place):
    call = cases.CALLS[name]
    samples = [random_arrays((2, 7), seed=seed) for seed in range(3)]
    samples = [arrays.map(lambda a: torch.as_tensor(a, device=place)) for arrays in samples]
    batch = samples[0]._make(map(torch.stack, zip(*samples, strict=True)))
    torch.testing.assert_close(torch.func.vmap(call)(batch), torch.stack([*map(call, samples)]))


@each_case
def test_compiling_the_whole_graph(case, place):
    varied = Varied(case.function, case.first_sample("f8"), place)
    function, inputs = loss_of(varied), varied.inputs()
    torch.compiler.reset()
    results = []
    for version in function, torch.compile(function, fullgraph=True, backend="aot_eager"):
        loss = version(*inputs)
        results.append((loss, *torch.autograd.grad(loss, inputs)))
    torch.testing.assert_close(*results)


@each_case
def test_opcheck(case, place):
    function, seen = Varied(case.function, case.first_sample("f8"), place), []

    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
            if operator.namespace == "pyops":
                seen.append((operator, args, kwargs or {}))
            return operator(*args, **(kwargs or {}))

    inputs = function.inputs()
    with Recorder():
        function(*inputs)
    assert seen
    for operator, *arguments in seen:
        leaf = lambda t: t.detach().requires_grad_(t.requires_grad)  # noqa: E731
        torch.library.opcheck(operator, *tree_map_only(torch.Tensor, leaf, arguments))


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
        lambda: pyops.lrn(x, alpha=x[0], axis=0),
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
@pytest.mark.parametrize("name", cases.calls_of(lambda case: case.differentiable))
def test_a_training_step_in_a_cuda_graph_on_a_side_stream(name):
    arrays = random_arrays((2, 7), "f8").map(lambda a: torch.as_tensor(a, device="cuda"))
    inputs = [(arrays.x + 0.3).requires_grad_()]
    function = loss_of(lambda x: cases.CALLS[name](arrays._replace(x=x, y=x.cos())))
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
