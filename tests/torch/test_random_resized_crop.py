"""RandomResizedCrop."""

import math
import random

import numpy as np
import pytest

torch = pytest.importorskip("torch")

import pyops.torch  # noqa: E402
from pyops.torch import RandomResizedCrop  # noqa: E402


def drawn_one_by_one(height, width, rng):
    """As torchvision's documentation describes it."""
    for _ in range(10):
        area, ratio = height * width * rng.uniform(0.08, 1), (4 / 3) ** rng.uniform(-1, 1)
        rows, columns = round(math.sqrt(area / ratio)), round(math.sqrt(area * ratio))
        if 0 < rows <= height and 0 < columns <= width:
            return rng.randint(0, height - rows), rng.randint(0, width - columns), rows, columns
    rows, columns = min(height, round(width * 4 / 3)), min(width, round(height * 4 / 3))
    return (height - rows) // 2, (width - columns) // 2, rows, columns


@pytest.mark.parametrize("shape", [(375, 500), (40, 400), (3, 2)])
def test_the_boxes_have_torchvisions_distribution(place, shape):
    torch.manual_seed(0)
    start, extent, flip = RandomResizedCrop(8, flip=0.25).draw(
        torch.empty(1, 1, *shape, device=place).expand(20_000, 1, -1, -1)
    )
    found, rng = torch.cat([start, extent], 1).cpu().numpy(), random.Random(0)
    expected = np.array([drawn_one_by_one(*shape, rng) for _ in found])
    for ours, theirs in zip(np.sort(found.T), np.sort(expected.T), strict=True):
        values = np.unique(theirs)
        assert abs(ours.searchsorted(values) - theirs.searchsorted(values)).max() < 0.025 * len(
            ours
        )
    assert (found[:, :2] >= 0).all()
    assert (found[:, :2] + found[:, 2:] <= shape).all()
    np.testing.assert_allclose(flip.float().mean(0).cpu(), [0, 0.25], atol=0.02)


def test_a_second_module_cuts_the_labels_alike(place):
    images = [torch.rand(3, *shape, device=place) for shape in [(30, 40), (25, 17)]]
    augment, labels = (
        RandomResizedCrop((8, 6), flip=0.5),
        RandomResizedCrop((8, 6), method="nearest"),
    )
    windows = augment.draw(images)
    found = augment(images, windows=windows), labels(images, windows=windows)
    for k, ((top, left), (rows, columns), flip) in enumerate(
        zip(*[w.tolist() for w in windows], strict=True)
    ):
        box = images[k][:, top : top + rows, left : left + columns]
        for own, method in zip(found, ("linear", "nearest"), strict=True):
            torch.testing.assert_close(
                own[k], pyops.resize(box, (8, 6), method, axes=(1, 2), flip=flip)
            )


def test_eval_is_a_resize_and_a_centre_crop():
    image = pytest.importorskip("PIL.Image")
    photo = image.fromarray(np.random.default_rng(0).integers(0, 255, (128, 192, 3), "u1"))
    found = RandomResizedCrop(56, axes=(1, 2), flip=1.0).eval()([photo])
    expected = np.asarray(photo.resize((96, 64), image.Resampling.BILINEAR))[4:60, 20:76]
    assert abs(found[0].numpy().astype(int) - expected).max() <= 1


@pytest.mark.parametrize("start_method", ["fork", "spawn"])
def test_it_is_a_collate_function(start_method):
    images = [np.random.default_rng(0).integers(0, 255, (20, 30, 3), "u1")] * 4
    augment = RandomResizedCrop(8, axes=(1, 2), mean=120, generator=torch.Generator())
    loader = torch.utils.data.DataLoader(
        images, 2, collate_fn=augment, num_workers=1, multiprocessing_context=start_method
    )
    first, second = loader
    assert first.shape == (2, 8, 8, 3)
    assert not torch.equal(first, second)


def test_it_compiles(place):
    augment = torch.compile(
        RandomResizedCrop(8, flip=0.5, std=2), fullgraph=True, backend="aot_eager"
    )
    for count in 4, 3:
        found = augment(torch.ones(count, 3, 20, 30, device=place))
        torch.testing.assert_close(found, torch.full((count, 3, 8, 8), 0.5, device=place))


@pytest.mark.cuda
def test_a_cuda_graph_draws_new_boxes():
    augment, x = (
        RandomResizedCrop(8, flip=0.5, mean=[1.0, 2.0, 3.0]),
        torch.rand(4, 3, 20, 30, device="cuda"),
    )
    augment(x)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        result = augment(x)
    first, second = [(graph.replay(), result.clone())[1] for _ in range(2)]
    assert not torch.equal(first, second)
    assert -3 <= first.min() <= first.max() <= 0


@pytest.mark.parametrize(
    "options",
    [
        {"size": 0},
        {"scale": (1, 0.5)},
        {"scale": 1},
        {"ratio": (0, 1)},
        {"flip": 2},
        {"eval_fraction": 0},
        {"method": "box"},
    ],
    ids=str,
)
def test_a_bad_option_is_named(options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} is"):
        RandomResizedCrop(**{"size": 8} | options)


def test_a_bad_item_is_named():
    with pytest.raises(ValueError, match=r"x\[1\] has length 4 on axis 3"):
        RandomResizedCrop(8, axes=(1, 2))([np.zeros((9, 9, 3), "u1"), np.zeros((9, 9, 4), "u1")])
