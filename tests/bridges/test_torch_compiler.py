"""torch.compile neither trips over pyops nor puts into a CUDA graph what cannot be in one."""

import pytest

import pyops

torch = pytest.importorskip("torch")
import pyops.torch  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")

MEAN = [0.5, 1.5]


@pytest.fixture
def graphs():
    torch.compiler.reset()
    return []


def counting(graphs):
    return lambda graph, inputs: graphs.append(graph) or graph


def test_a_call_after_a_graph_break_in_a_loop_compiles_nothing(graphs):
    def steps(x):
        for width in range(1, 4):
            torch._dynamo.graph_break()
            x = pyops.pad_batch([pyops.torch.pad(pyops.pad(x, width), (1, 0), "symmetric")])[0]
        return x

    x = torch.arange(3.0)
    assert torch.equal(torch.compile(steps, backend=counting(graphs))(x), steps(x))
    assert not graphs


def test_a_global_list_under_dynamic_shapes(graphs):
    function = lambda x, start: pyops.crop(x, start, 2, axes=2, mean=MEAN, std=MEAN)  # noqa: E731
    compiled = torch.compile(function, dynamic=True, fullgraph=True, backend=counting(graphs))
    for count in 3, 5, 6:
        x, start = torch.randn(count, 2, 9), torch.ones(count, 1, dtype=torch.int64)
        assert torch.equal(compiled(x, start), function(x, start))
    assert len(graphs) == 1


@pytest.mark.cuda
def test_cuda_graphs_read_new_values_from_the_host(graphs):
    def step(x, start, fill):
        windows = pyops.crop(x * 2, start, 3, axes=2, mean=MEAN)
        return pyops.pad(windows, 1, constant=fill) + 1

    compiled = torch.compile(step, mode="reduce-overhead")
    for k in range(6):
        given = torch.randn(2, 2, 9, device="cuda"), torch.tensor([[k], [0]]), torch.tensor(k / 2)
        torch.testing.assert_close(compiled(*given), step(*given))


def test_a_compiled_gradient_keeps_its_checks(graphs):
    gradient = torch.func.grad(lambda x, index: pyops.index_sample(x, index).sum())
    with pytest.raises(IndexError):
        torch.compile(gradient, backend="aot_eager")(torch.ones(3), torch.tensor([9]))


@pytest.mark.parametrize("needed", ["x", "constant", "mean", "std"])
def test_only_what_a_needed_gradient_reads_is_saved(needed, place):
    shapes = {"x": (2, 5, 2), "constant": 2, "mean": 2, "std": 2}
    leaves = {n: torch.full((s,) if s == 2 else s, 2.0, device=place) for n, s in shapes.items()}
    given = {name: leaf.requires_grad_(name == needed) * 1 for name, leaf in leaves.items()}
    run = lambda x, **values: pyops.crop(x, [[-1], [0]], 3, axes=1, **values).sum()  # noqa: E731
    [expected] = torch.autograd.grad(run(**leaves), leaves[needed])
    loss = run(**given)
    for name in "x", "constant", "mean":
        given[name].add_(1)
    torch.testing.assert_close(torch.autograd.grad(loss, leaves[needed])[0], expected)


def test_the_second_derivative_of_a_complex_magnitude(place):
    x, tangent = torch.randn(2, 5, dtype=torch.complex128, device=place)
    found = []
    for function in pyops.abs, torch.abs:
        with torch.autograd.forward_ad.dual_level():
            dual = torch.autograd.forward_ad.make_dual(x.clone().requires_grad_(), tangent)
            [gradient] = torch.autograd.grad(function(dual).sum(), dual)
            found.append(torch.autograd.forward_ad.unpack_dual(gradient).tangent)
    torch.testing.assert_close(*found)
