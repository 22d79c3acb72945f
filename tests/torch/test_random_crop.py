import pickle

import pytest

torch = pytest.importorskip("torch")
from pyops.torch import RandomCrop  # noqa: E402


def numbered(count, side, place):
    return (
        torch.arange(1, side * side + 1, device=place).reshape(side, side).expand(count, 1, -1, -1)
    )


def corners(windows):
    return set(windows[:, 0, 0, 0].tolist())


def test_every_offset_occurs_and_no_other(place):
    images = numbered(500, 4, place)
    assert corners(RandomCrop(2)(images)) == {1, 2, 3, 5, 6, 7, 9, 10, 11}
    assert torch.equal(RandomCrop(4)(images), images)
    assert corners(RandomCrop(4, (0, 1), "wrap")(images)) == {4, 1, 2}


def test_given_windows_have_its_size():
    images = numbered(20, 4, "cpu")
    windows = RandomCrop(2).draw(images)
    corner = RandomCrop(2)(images, windows=windows)[:, 0, 0, 0]
    assert torch.equal(corner, windows.start @ torch.tensor([4, 1]) + 1)
    with pytest.raises(ValueError, match=r"extents other than size, \(2, 3\)"):
        RandomCrop((2, 3))(images, windows=windows)


def test_a_sample_smaller_than_the_window_is_padded_on_both_axes(place):
    windows = RandomCrop(3)(numbered(200, 2, place))
    assert (windows.sum((1, 2, 3)) == 10).all()
    assert set(windows[:, 0, 1, 1].tolist()) == {1, 2, 3, 4}


def test_flips(place):
    images = numbered(2000, 2, place)
    assert corners(RandomCrop(2, flip=1)(images)) == {2}
    assert corners(RandomCrop(2, flip=(1, 0.5))(images)) == {3, 4}
    assert 0.15 < (RandomCrop(2, flip=0.2)(images)[:, 0, 0, 0] == 2).float().mean() < 0.25
    with pytest.raises(ValueError, match="expected probabilities"):
        RandomCrop(2, flip=50)


def test_eval_mode_takes_the_centre_and_still_normalises(place):
    images = torch.randint(256, (9, 8, 7, 3), dtype=torch.uint8, device=place)
    mean, std = torch.tensor([[1.0, 2, 3], [4, 8, 16]], device=place)
    options = {"mean": mean.tolist(), "std": std, "dtype": torch.float16, "permute": (0, 3, 1, 2)}
    crop = RandomCrop(4, 2, axes=(1, 2), flip=1, **options).eval()
    expected = ((images[[5, 0], 2:6, 1:5] - mean) / std).half().permute(0, 3, 1, 2)
    assert torch.equal(crop(images, torch.tensor([5, 0], device=place)), expected)
    assert crop.state_dict() == {}
    assert torch.equal(pickle.loads(pickle.dumps(crop))(images, [5, 0]), expected)


def test_a_generator_on_either_device_seeds_it(place):
    images = numbered(50, 9, place)
    for device in {"cpu", place}:
        first, same, other = (
            RandomCrop(3, flip=0.5, generator=torch.Generator(device).manual_seed(seed))(images)
            for seed in (0, 0, 1)
        )
        assert torch.equal(first, same)
        assert not torch.equal(first, other)


def test_it_compiles_whole_and_passes_a_gradient(place):
    x = torch.rand(4, 2, 5, 5, device=place, requires_grad=True)
    crop = RandomCrop(5, 2, "wrap", flip=0.5, std=[2.0, 4.0]).to(place)
    torch.compile(crop, fullgraph=True, backend="aot_eager")(x).sum().backward()
    assert torch.equal(x.grad, torch.tensor([0.5, 0.25], device=place)[:, None, None].expand_as(x))


def test_a_layout_is_never_guessed():
    with pytest.raises(ValueError, match=r"one image or a batch; pass input\[None\]"):
        RandomCrop(2)(torch.ones(3, 8, 8))
    for given in torch.ones(2, 32, 32, 3), [torch.ones(32, 32, 3)]:
        with pytest.raises(ValueError, match=r"looks channels-last; give axes=\(1, 2\)"):
            RandomCrop(32)(given)
    assert RandomCrop(2, axes=(1, 2))(torch.ones(3, 8, 8)).shape == (3, 2, 2)
    assert RandomCrop(8, axes=(-2, -1))(torch.ones(2, 8, 8, 3)).shape == (2, 8, 8, 8)


class Drawn(torch.utils.data.Dataset):
    def __init__(self):
        self.crop = RandomCrop(1, generator=torch.Generator().manual_seed(0))

    def __len__(self):
        return 2

    def __getitem__(self, number):
        return self.crop(numbered(8, 30, "cpu")).flatten()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_workers_and_epochs_draw_differently_and_a_seeded_run_repeats():
    def run():
        torch.manual_seed(1)
        loader = torch.utils.data.DataLoader(
            Drawn(), None, num_workers=2, multiprocessing_context="fork"
        )
        return [tuple(each.tolist()) for _ in range(2) for each in loader]

    assert len(set(draws := run())) == 4
    assert run() == draws


def test_no_cast_or_move_changes_an_option(place):
    x = torch.full((2, 1, 3, 3), 200, dtype=torch.uint8, device=place)
    crop = RandomCrop(3, flip=0.5, mean=torch.tensor([123.675]), std=58.395)
    expected = crop(x)
    assert torch.equal(crop.bfloat16().to_empty(device="meta")(x), expected)
    for std in 0, [1, 0.0]:
        with pytest.raises(ValueError, match="divided by 0"):
            RandomCrop(3, std=std)


@pytest.mark.cuda
@pytest.mark.parametrize("as_list", [False, True])
def test_a_captured_module_draws_anew(as_list):
    crop, images = RandomCrop(2, flip=0.5, mean=[1.0]), numbered(40, 9, "cuda")
    given = list(images) if as_list else images
    crop(given)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        result = crop(given)
    found = []
    for _ in range(2):
        graph.replay()
        found.append(result.clone())
    assert not torch.equal(*found)


@pytest.mark.parametrize("training", [False, True])
def test_it_traces_with_a_changing_batch(training, place):
    torch.compiler.reset()
    crop = RandomCrop(5, 2, "wrap", flip=0.5, mean=[1.0, 2.0]).train(training)
    x = torch.rand(6, 2, 5, 5, device=place)
    shapes = ({0: torch.export.Dim.DYNAMIC},)
    exported = torch.export.export(crop, (x,), dynamic_shapes=shapes, strict=False).module()
    for traced in torch.compile(crop, fullgraph=True, backend="aot_eager"), exported:
        for count in 6, 4, 3:
            torch.testing.assert_close(traced(x[:count]).sum((2, 3)), crop(x[:count]).sum((2, 3)))
