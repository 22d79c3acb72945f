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
    assert torch.equal(x.grad, (1 / crop.std)[:, None, None].expand_as(x))
