import numpy as np

import pyops
from tests.cases import pad, pad_to
from tests.cases.record import MOVED_DTYPES, Case, Operand, Sample
from tests.support.data import as_bytes, random_bits, random_numbers
from tests.support.workload import Workload, on_host


def reference(*arrays, shape=None, constant=None, axes=None, multiple_of=1, dtype=None, **options):
    arrays = [x.astype(dtype or x.dtype, copy=False) for x in arrays]
    axes = list(range(arrays[0].ndim) if axes is None else np.atleast_1d(axes))
    lengths = []
    for axis, n, step in zip(
        axes,
        pad_to.per_axis(shape, len(axes)),
        pad_to.per_axis(multiple_of, len(axes)),
        strict=True,
    ):
        n = max(x.shape[axis] for x in arrays) if n is None else n
        lengths.append(-(-n // step) * step)
    constants = constant if np.ndim(constant) > arrays[0].ndim else [constant] * len(arrays)
    padded = [
        as_bytes(pad_to.reference(x, lengths, constant=value, axes=axes, **options))
        for x, value in zip(arrays, constants, strict=True)
    ]
    return np.stack(padded).view(arrays[0].dtype)


def mask_and_lengths(*arrays, axes=None, mode=None, **options):
    axes = list(range(arrays[0].ndim) if axes is None else np.atleast_1d(axes))
    places = [sorted(axes).index(axis) for axis in axes]
    trues = [np.ones([x.shape[axis] for axis in sorted(axes)], bool) for x in arrays]
    mask = reference(*trues, axes=places, **options)
    kept = [[min(x.shape[k], mask.shape[1 + k]) for k in places] for x in trues]
    return mask, np.int64(kept).reshape(len(arrays), *[len(axes)] * (len(axes) != 1))


def pad_batch(*arrays, **options):
    """The generic tests put positional arrays on the device."""
    return pyops.pad_batch(arrays, **options)


def samples(dtype):
    def arrays(*shapes):
        return [random_bits(shape, dtype, seed) for seed, shape in enumerate(shapes)]

    images = arrays((3, 4, 5), (7, 2, 5), (1, 9, 5))
    value = pad.constant_for(dtype)
    for mode in pad.MODES:
        yield Sample(*images, mode=mode, side="center")
        yield Sample(*arrays(1, 40, 7, 2), mode=mode, side="before", multiple_of=16)
    yield Sample(*images, shape=(4, None), constant=value, axes=(0, 1), multiple_of=(1, 4))
    yield Sample(
        *images, mode=["wrap", "constant", "edge"], shape=6, side=["after", "before", "center"]
    )
    yield Sample(*images, constant=random_bits(5, dtype))
    yield Sample(*images, constant=random_bits((3, 1, 9, 1), dtype))
    yield Sample(*images, constant=Operand(random_bits((3, 1, 1, 5), dtype), has_gradient=True))
    yield Sample(*arrays((2, 16), (0, 16), (5, 16)), constant=value)
    yield Sample(*arrays((0, 3), (2, 0)), constant=value)
    yield Sample(*arrays(0, 0))
    yield Sample(*arrays((), ()))
    yield Sample(*arrays(5))
    if dtype == "f4":
        yield Sample(*[random_numbers(n, dtype) for n in (3, 5)], constant=0.1, dtype="float64")


def _with_the_others(place, name):
    """The generic tests take one result, so they see each of the three in turn."""

    def chosen(*arrays, out=None, **options):
        outs = out if out is None else [out if k == place else None for k in range(3)]
        more = {"return_mask": True, "return_lengths": True, "out": outs}
        return pyops.pad_batch(arrays, **more, **options)[place]

    def expected(*arrays, **options):
        return (reference(*arrays, **options), *mask_and_lengths(*arrays, **options))[place]

    def few_samples(dtype):
        images = [random_bits(shape, dtype) for shape in [(3, 4, 5), (7, 2, 5), (1, 9, 5)]]
        yield Sample(*images, shape=(4, None), axes=(1, 0), mode="wrap", side="center")
        yield Sample(images[0], images[0][:0], axes=0, side="before", multiple_of=4)

    chosen.__name__ = name
    dtypes = [np.dtype("f4")]
    return Case(chosen, expected, dtypes, few_samples, keeps_order=False, differentiable=place == 0)


def workload(row, machine):
    shortest, longest = row["lengths"]
    lengths = np.random.default_rng(0).integers(shortest, longest + 1, row["count"])

    def stacked(*arrays):
        return np.stack([np.pad(a, (0, lengths.max() - len(a))) for a in arrays])

    return Workload(
        inputs=[machine.indices([n], 50_000) for n in lengths.tolist()],
        ours=lambda *arrays, out=None: pyops.pad_batch(arrays, out=out),
        reference=on_host(stacked),
        with_torch=lambda torch, *arrays: torch.nn.utils.rnn.pad_sequence(arrays, batch_first=True),
    )


_X = random_bits((2, 3), "f4")

CASES = [
    Case(
        function=pad_batch,
        reference=reference,
        dtypes=MOVED_DTYPES,
        samples=samples,
        errors=[
            (Sample(), ValueError, "arrays is empty"),
            (Sample(_X, _X, _X[0]), ValueError, r"arrays\[2\] has rank 1, but arrays\[0\] has 2"),
            (Sample(_X, _X.view("i4").astype("M8[s]")), TypeError, "datetime64"),
            (Sample(_X, _X.T, axes=0), ValueError, r"arrays\[1\] has length 2 on axis 1"),
            (Sample(_X, dtype="int64"), TypeError, r"cannot cast arrays\[0\] .* fractions"),
            (Sample(_X, multiple_of=0), ValueError, "multiple_of is 0"),
            (Sample(_X, shape=2**70), ValueError, "too large"),
            (Sample(_X, _X[:0], mode="edge"), ValueError, r"arrays\[1\]: can't extend empty axis"),
            (Sample(_X, mode="mean"), ValueError, "mode 'mean' is not supported here"),
        ],
        keeps_order=False,
        calls={
            "pad_batch": lambda a, **k: pyops.pad_batch(
                [a.x], a.shape[-1] + 3, "wrap", axes=-1, **k
            )
        },
        workloads={"pad_batch": workload},
    ),
    _with_the_others(0, "pad_batch_beside_its_mask"),
    _with_the_others(1, "pad_batch_mask"),
    _with_the_others(2, "pad_batch_lengths"),
]
