"""Where torch accepts a call, a drop-in gives its values, strides, type and dtype."""

import numpy as np
import pytest

torch = pytest.importorskip("torch")
import pyops.torch  # noqa: E402

F = torch.nn.functional

MODES = ["constant", "reflect", "replicate", "circular"]
each_mode = pytest.mark.parametrize("mode", MODES)

LAYOUTS = {
    "dense": lambda x: x,
    "transposed": lambda x: x.mT.contiguous().mT,
    "channels last": lambda x: x.movedim(1, -1).contiguous().movedim(-1, 1),
    "a slice of channels last": lambda x: x.movedim(1, -1).contiguous().movedim(-1, 1)[:, :2],
    "one channel, last": lambda x: x[:, :1].movedim(1, -1).contiguous().movedim(-1, 1),
    "batch last": lambda x: x.movedim(0, -1).contiguous().movedim(-1, 0),
    "every other": lambda x: x[..., ::2],
    "expanded": lambda x: x[:1].expand_as(x),
}


def steps(tensor):
    """The strides that matter: those of axes with more than one cell."""
    return [stride for n, stride in zip(tensor.shape, tensor.stride(), strict=True) if n > 1]


def assert_same(ours, theirs, **tolerances):
    assert (type(ours), steps(ours)) == (type(theirs), steps(theirs))
    torch.testing.assert_close(ours, theirs, **tolerances)


@each_mode
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("requires_grad", [False, True])
def test_strides_of_a_pad(mode, layout, requires_grad, place):
    for rank, padded_axes in (3, 1), (3, 2), (4, 2), (4, 3), (5, 3):
        x = LAYOUTS[layout](torch.randn((3, 4, 5, 6, 7)[:rank], device=place))
        x.requires_grad_(requires_grad)
        for pair in (1, 0), (0, 0), (-1, 0), (-1, 1):
            widths = pair + (0, 0) * (padded_axes - 1)
            for _ in range(2):
                assert_same(pyops.torch.pad(x, widths, mode), F.pad(x, widths, mode))


@pytest.mark.parametrize("layout", [name for name in LAYOUTS if name != "transposed"])
def test_strides_of_a_normalisation(layout, place):
    for rank in 3, 4, 5:
        x = LAYOUTS[layout](torch.randn((3, 4, 5, 6, 7)[:rank], device=place))
        for _ in range(2):
            ours = pyops.torch.local_response_norm(x, 4, 1.0)
            assert_same(ours, F.local_response_norm(x, 4, 1.0))


@each_mode
@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float32", "float64"])
@pytest.mark.parametrize("autocast_dtype", ["bfloat16", "float16"])
def test_a_pad_under_autocast(mode, dtype, autocast_dtype, place):
    for rank in 3, 4, 5:
        x = torch.randn((2, 3, 4, 4, 4)[:rank], device=place).to(getattr(torch, dtype))
        widths = (1, 2) * (rank - 2)
        for enabled in False, False, True, True, False:
            with torch.autocast(place, getattr(torch, autocast_dtype), enabled):
                assert_same(pyops.torch.pad(x, widths, mode), F.pad(x, widths, mode))


def test_a_normalisation_keeps_a_half_type_under_autocast(place):
    x = torch.randn(2, 5, 3, 3, device=place)
    with torch.autocast(place, torch.bfloat16):
        assert pyops.torch.local_response_norm(x.bfloat16(), 3).dtype == torch.bfloat16
        assert pyops.torch.local_response_norm(x, 3).dtype == torch.float32


class Tagged(torch.Tensor):
    pass


@pytest.mark.parametrize("requires_grad", [False, True])
@pytest.mark.parametrize(
    "make", [lambda x: x.as_subclass(Tagged), torch.nn.Parameter], ids=["subclass", "parameter"]
)
def test_a_subclass_is_kept_as_torch_keeps_it(make, requires_grad, place):
    plain = torch.randn(2, 3, 4, device=place)
    mask, index = plain > 0, (plain > 0).long()
    pairs = [
        *(
            (lambda x, m=m: pyops.torch.pad(x, (1, 2), m), lambda x, m=m: F.pad(x, (1, 2), m))
            for m in MODES
        ),
        (lambda x: pyops.torch.local_response_norm(x, 3), lambda x: F.local_response_norm(x, 3)),
        (pyops.torch.ReflectionPad1d(1), torch.nn.ReflectionPad1d(1)),
        (lambda x: pyops.flip(x, 1), lambda x: x.flip(1)),
        (pyops.abs, torch.abs),
        (lambda x: pyops.where(mask, plain, x), lambda x: torch.where(mask, plain, x)),
        (lambda x: pyops.index_sample(x, index), lambda x: x.gather(-1, index)),
        (lambda x: pyops.pad_batch([plain, x]), lambda x: torch.stack([plain, x])),
    ]
    for ours, theirs in pairs:
        for x in plain, plain, make(plain).requires_grad_(requires_grad), plain:
            assert_same(ours(x), theirs(x))
            assert ours(x).requires_grad == theirs(x).requires_grad


@each_mode
@pytest.mark.parametrize(
    "widths",
    [
        [torch.tensor([1]), torch.tensor([2])],
        (torch.tensor(1), 2),
        (np.int64(1), np.uint8(2)),
        torch.Size([1, 2]),
        (1, True),
    ],
    ids=str,
)
def test_forms_of_the_widths(widths, mode, place):
    x = torch.randn(2, 3, 4, device=place)
    for _ in range(2):
        assert_same(pyops.torch.pad(x, widths, mode), F.pad(x, widths, mode))


@pytest.mark.parametrize(
    ("dtype", "mode", "value"),
    [
        ("float32", "reflect", 0),
        ("float32", "circular", 0.0),
        ("float32", "constant", torch.tensor(2.5)),
        ("float32", "constant", np.float32(2.5)),
        ("float16", "constant", -np.inf),
        ("int64", "constant", -2.7),
        ("int64", "constant", True),
        ("bool", "constant", 2),
        ("complex64", "constant", 1.5),
    ],
    ids=str,
)
def test_forms_of_the_value(dtype, mode, value, place):
    x = torch.ones(1, 2, 3, device=place).to(getattr(torch, dtype))
    for _ in range(2):
        assert_same(pyops.torch.pad(x, (1, 2), mode, value), F.pad(x, (1, 2), mode, value))


def test_empty_and_0d_tensors(place):
    for shape, widths, mode in [
        ((), (), "constant"),
        ((2, 3), (), "constant"),
        ((2, 0), (1, 1), "constant"),
        ((2, 3), (-1, -2), "constant"),
        *(((0, 2, 3), (1, 1), mode) for mode in MODES),
    ]:
        x = torch.ones(shape, device=place)
        torch.testing.assert_close(pyops.torch.pad(x, widths, mode), F.pad(x, widths, mode))
    x = torch.ones(0, 3, 2, device=place)
    torch.testing.assert_close(pyops.torch.local_response_norm(x, 2), F.local_response_norm(x, 2))
