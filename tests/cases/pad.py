import numpy as np

import pyops
from tests.cases.record import MOVED_DTYPES, Case, Sample
from tests.support.data import as_bytes, random_bits
from tests.support.workload import OnnxNode, Workload, take

MODES = ["constant", "edge", "reflect", "symmetric", "wrap"]


def reference(x, pad_width, mode="constant", constant=None, *, axes=None):
    """Crops by slicing, and has numpy.pad say which cell goes where."""
    axes = range(x.ndim) if axes is None else np.atleast_1d(axes)
    widths = np.broadcast_to(pad_width, (len(axes), 2)) if len(axes) else []
    modes = [mode] * len(axes) if isinstance(mode, str) else mode
    if isinstance(constant, np.ndarray):
        is_source = reference(np.ones(x.shape, bool), pad_width, mode, axes=axes)
        moved = as_bytes(reference(x, pad_width, mode, axes=axes))
        return np.where(is_source, moved, as_bytes(constant)).view(x.dtype)
    fill = np.zeros((), x.dtype)
    fill[()] = 0 if constant is None else constant
    result = as_bytes(x)
    for axis, (before, after), name in zip(axes, widths, modes, strict=True):
        n = result.shape[axis]
        kept = np.arange(max(-before, 0), n - max(-after, 0))
        if kept.size == 0:
            sources = np.full(n + before + after, n)
        else:
            extra = {"constant_values": n} if name == "constant" else {}
            sources = np.pad(kept, (max(before, 0), max(after, 0)), name, **extra)
        slab = list(result.shape)
        slab[axis] = 1
        filled = np.concatenate([result, np.broadcast_to(as_bytes(fill), slab)], axis)
        result = filled.take(sources, axis)
    return result.view(x.dtype)


def constant_for(dtype):
    """A value whose bytes are not all alike."""
    dtype = np.dtype(dtype)
    if dtype.names:
        return 7, 1.5, b"letters"
    if dtype.kind in "SU":
        return "".join(chr(97 + k % 23) for k in range(dtype.itemsize // dtype.alignment))
    return {"b": True, "u": 201, "i": -300, "M": 1234567, "c": 1.5 - 2.25j}.get(dtype.kind, -1.75)


def samples(dtype):
    x = random_bits((3, 4, 19), dtype)
    value = constant_for(dtype)
    for mode in MODES:
        yield Sample(x, [(1, 0), (2, 3), (4, 1)], mode)
        yield Sample(x, [(0, 0), (9, 14), (45, 3)], mode)
        yield Sample(x, [(-1, 2), (1, -2), (-3, -4)], mode)
        yield Sample(x, (2, 1), mode, axes=1)
        yield Sample(random_bits((1, 2, 1), dtype), 3, mode)
    yield Sample(x, 2, constant=value)
    yield Sample(x, [(1, 2), (3, 0)], constant=value, axes=(-1, 0))
    yield Sample(x, 2, ["wrap", "constant", "edge"], value)
    yield Sample(x, [(-5, 4), (0, 0), (1, 1)], constant=value)
    yield Sample(x, [(0, 0), (0, 0), (-12, -7)])
    yield Sample(x, 0)
    yield Sample(x, (2, 1), "constant", random_bits(19, dtype), axes=(0, 1))
    yield Sample(
        x,
        [(1, 2), (-1, 3), (2, 0)],
        ["constant", "wrap", "constant"],
        random_bits((6, 1, 21), dtype),
    )
    yield Sample(x, 1, "constant", random_bits((), dtype))
    yield Sample(random_bits((), dtype), 2)
    yield Sample(random_bits((0, 3), dtype), 2, constant=value)
    yield Sample(random_bits(0, dtype), (1, 0), constant=value)
    yield Sample(random_bits((2,) * 7, dtype), (1, 0), "reflect")


_TORCH_MODES = {
    "constant": "constant",
    "edge": "replicate",
    "reflect": "reflect",
    "wrap": "circular",
}


def _torch_pad(pads, mode):
    """F.pad takes the last axis first and, but for constants, needs one or two unpadded axes."""
    if mode not in _TORCH_MODES:
        return None
    padded = [axis for axis, pair in enumerate(pads) if any(pair)]
    first = padded[0] if padded else len(pads) - 1
    widths = [width for pair in reversed(pads[first:]) for width in pair]
    if first == 0 and mode != "constant":
        return lambda torch, x: torch.nn.functional.pad(x[None], widths, _TORCH_MODES[mode])[0]
    return lambda torch, x: torch.nn.functional.pad(x, widths, _TORCH_MODES[mode])


def workload(row, machine):
    pads, mode = tuple(map(tuple, row["pads"])), row["mode"]

    def taken(xp, x):
        for axis, pair in enumerate(pads):
            if any(pair):
                x = take(xp, x, axis, np.pad(np.arange(1, x.shape[axis] + 1), pair, mode) - 1)
        return x

    onnx_pad = OnnxNode("Pad", [np.array(pads).T.ravel()], {"mode": mode})
    return Workload(
        inputs=[machine.random(machine.shape(row), row["dtype"])],
        ours=lambda x, out=None: pyops.pad(x, pads, mode, out=out),
        reference=taken,
        with_numpy=lambda xp, x: xp.pad(x, pads, mode),
        with_torch=_torch_pad(row["pads"], mode),
        with_onnx=None if mode == "symmetric" else onnx_pad,
    )


def along_rows(*args, **fixed):
    return lambda a, **keywords: pyops.pad(a.x, *args, axes=-1, **fixed, **keywords)


_X = random_bits((2, 3), "f4")
_BYTES = random_bits(3, "u1")

CASES = [
    Case(
        function=pyops.pad,
        reference=reference,
        dtypes=MOVED_DTYPES,
        samples=samples,
        errors=[
            (Sample(_X, 1.0), TypeError, "`pad_width` must be of integral type, not 1.0"),
            (Sample(_X, None), TypeError, "`pad_width` must be of integral type, not None"),
            (Sample(_X, [(1, 1), (1, 1.0)]), TypeError, "`pad_width` must be of integral type"),
            (Sample(_X, (1, 2, 3)), ValueError, r"pad_width \(1, 2, 3\)"),
            (Sample(_X, [(1, 1)] * 3), ValueError, "3 pairs for 2 axes"),
            (Sample(_X, [(1, 1), 2]), ValueError, "mixes single values with pairs"),
            (Sample(_X, [[[1]]]), ValueError, r"expected \(before, after\)"),
            (Sample(_X, {2: 1}), np.exceptions.AxisError, "pad_width: axis 2"),
            (Sample(_X, {0: 1}, axes=1), ValueError, "not in axes"),
            (Sample(_X, (-2, -1)), ValueError, "axis 0 of length 2 a negative length"),
            (Sample(_X, 2**63 - 1), ValueError, "too large"),
            (Sample(_X, 2**64 + 1), ValueError, "too large"),
            (Sample(_X, (2**70, -(2**70))), ValueError, "too large"),
            (Sample(_X, 2**31), ValueError, "too large"),
            (Sample(_X, 1, "mirror"), ValueError, "mode 'mirror' is not supported"),
            (Sample(_X, 1, len), TypeError, "mode must be a name"),
            (Sample(_X, 1, ["edge"]), ValueError, "1 names for 2 axes"),
            (Sample(_X, 1, axes=2), np.exceptions.AxisError, "axes: axis 2"),
            (Sample(_X, 1, axes=(0, 0)), ValueError, "axes has a repeated axis"),
            (
                Sample(_X, 1, "edge", 5),
                ValueError,
                "constant is 5, but mode 'edge' does not use it",
            ),
            (
                Sample(_X, 1, constant=[1, 2]),
                ValueError,
                r"constant has shape \(2,\), which does not",
            ),
            (Sample(_X, 1, "edge", [1]), ValueError, "constant is an array, but mode 'edge'"),
            (Sample(_BYTES, 1, constant=[1, 2, 3, 4, 256]), OverflowError, "constant is 256"),
            (Sample(_X, 1, constant=1, constant_values=1), TypeError, "cannot both be given"),
            (Sample(_X, 1, "edge", stat_length=1), ValueError, "for mode 'edge': stat_length"),
            (Sample(_X, 1, ["edge", "mean"]), ValueError, "mode 'mean' is not supported here"),
            (Sample(_X, 1, constant_values=[1, 2, 3]), ValueError, r"constant_values \[1, 2, 3\]"),
            (Sample(_X, 1, constant="many"), ValueError, "constant is 'many'"),
            (
                Sample(_BYTES, 1, constant=256),
                OverflowError,
                "constant is 256, out of range for .*uint8",
            ),
            (Sample(_BYTES, 1, constant=float("nan")), ValueError, "constant is nan"),
            (Sample(_BYTES[:0], 1, "reflect"), ValueError, "can't extend empty axis 0"),
            (Sample(_BYTES, (-3, 2), "edge"), ValueError, "the crop comes first"),
        ],
        lazy=True,
        calls={
            "pad": along_rows((2, 1), "reflect"),
            "pad constant": along_rows((1, 2), constant_values=(3, 4)),
        },
        workloads={"pad": workload},
    )
]
