"""pack and unpack by a mask, the offsets, and sequence_positions."""

import numpy as np

import pyops
from tests.cases.pad import constant_for
from tests.cases.record import INTEGER_DTYPES, MOVED_DTYPES, Case, Operand, Sample
from tests.cases.resize_workloads import dtype_for
from tests.support.data import as_bytes, random_bits
from tests.support.workload import Workload

_MASK = np.array([[0, 1, 1, 0, 1], [0, 0, 0, 0, 0], [256, 0, -1, 1, 1]])


def pack_by_mask(x, mask, total=None, **options):
    return pyops.pack(x, None, total, mask=mask, **options)


def pack_reference(x, mask, total=None, check=True):
    cells = as_bytes(x)[np.asarray(mask) != 0][:total]
    result = np.zeros((len(cells) if total is None else total, *x.shape[2:]), x.dtype)
    as_bytes(result)[: len(cells)] = cells
    return result


def pack_samples(dtype):
    x = random_bits((3, 5, 2, 4), dtype)
    yield Sample(x, _MASK, 9)
    yield Sample(x, _MASK != 0).from_values()
    yield Sample(x[..., 0, 0], _MASK.astype("i2"), 4, check=False)
    yield Sample(x, (_MASK * 0).tolist(), 2)
    yield Sample(x[:, :0], _MASK[:, :0], 1)


def unpack_by_mask(values, mask, constant=None, **options):
    return pyops.unpack(values, mask=mask, constant=constant, **options)


def unpack_reference(values, mask, constant=None, check=True):
    result = np.zeros((*np.shape(mask), *values.shape[1:]), values.dtype)
    if not isinstance(constant, np.ndarray):
        constant = np.array([0 if constant is None else constant], values.dtype)
    as_bytes(result)[...] = as_bytes(constant)
    rows, cells = [each[: len(values)] for each in np.nonzero(mask)]
    as_bytes(result)[rows, cells] = as_bytes(values)[: len(rows)]
    return result


def unpack_samples(dtype):
    values = random_bits((8, 2, 4), dtype)
    yield Sample(values, _MASK)
    yield Sample(values, _MASK != 0, constant_for(dtype))
    yield Sample(values, _MASK, random_bits(4, dtype))
    yield Sample(values[:4, 0, 0], _MASK.astype("i2"), check=False)
    yield Sample(values[:0], _MASK * 0)


def pack_offsets(x, lengths=None, total=None, *, out=None, **options):
    return pyops.pack(x, lengths, total, return_offsets=True, out=(None, out), **options)[1]


def offsets_reference(x, lengths=None, total=None, mask=None):
    return np.cumsum([0, *(lengths if mask is None else (mask != 0).sum(1))]).astype("i4")


def offsets_samples(dtype):
    x = Operand(np.zeros((3, 5), "i2"))
    yield Sample(x, np.array([2, 0, 5], dtype), 8)
    yield Sample(x, None, 7, mask=Operand((_MASK != 0).astype(dtype)))


def positions_reference(lengths, total=None, check=True):
    found = [k for n in np.asarray(lengths).tolist() for k in range(min(n, 99))][:total]
    return np.array(found + [0] * ((total or 0) - len(found)), np.int64)


def positions_samples(dtype):
    yield Sample(np.array([3, 0, 2, 1], dtype), 8)
    yield Sample(np.array([3, 0, 2], dtype)).from_values()
    yield Sample(np.array([2, -1, 100]).astype(dtype), 5, check=False)
    yield Sample(np.zeros(0, dtype), 2)


def workload(row, machine):
    shape = machine.shape(row)
    mask = np.random.default_rng(0).random(shape[:2]) < 0.6
    total = int(mask.sum())
    return Workload(
        inputs=[machine.random(shape, dtype_for(row, machine)), machine.put(mask)],
        ours=lambda x, mask, out=None: pack_by_mask(x, mask, total, check=False, out=out),
        reference=lambda xp, x, mask: x[mask],
        with_torch=lambda torch, x, mask: x[mask],
        bytes_read=lambda x, mask: x.nbytes // mask.nbytes * total + mask.nbytes,
    )


_X = random_bits((3, 5), "f4")

CASES = [
    Case(
        function=pack_by_mask,
        reference=pack_reference,
        dtypes=MOVED_DTYPES,
        samples=pack_samples,
        errors=[
            (Sample(_X, _MASK[:2], 9), ValueError, r"mask has shape \(2, 5\); expected \(B, L\)"),
            (Sample(_X, _X, 9), TypeError, "mask has dtype float32"),
            (
                Sample(_X, _MASK, 6).from_values(),
                ValueError,
                "7 true cells, more than the 6 cells of total",
            ),
        ],
        keeps_order=False,
        calls={
            "pack by a mask": lambda a, **k: pack_by_mask(
                a.x, a.mask, 3 * a.shape[0], check=False, **k
            )
        },
        repeats_in=(),
        workloads={"pack_mask": workload},
    ),
    Case(
        function=unpack_by_mask,
        reference=unpack_reference,
        dtypes=MOVED_DTYPES,
        samples=unpack_samples,
        errors=[
            (
                Sample(_X, _MASK).from_values(),
                ValueError,
                "7 true cells, more than the 3 packed values",
            ),
            (Sample(_X, _MASK, mode="edge"), ValueError, "only the constant mode"),
            (Sample(_X, _MASK, length=4), ValueError, "length is 4, but mask has shape"),
            (
                Sample(_X, _MASK, lengths=[1]),
                TypeError,
                "either lengths or offsets, or else a mask",
            ),
        ],
        keeps_order=False,
    ),
    Case(
        function=pack_offsets,
        reference=offsets_reference,
        dtypes=INTEGER_DTYPES,
        samples=offsets_samples,
        keeps_order=False,
        differentiable=False,
    ),
    Case(
        function=pyops.sequence_positions,
        reference=positions_reference,
        dtypes=INTEGER_DTYPES,
        samples=positions_samples,
        errors=[
            (Sample(_MASK, 9), ValueError, r"lengths has shape \(3, 5\); expected \(B,\)"),
            (Sample(np.array([2, -1]), 9).from_values(), ValueError, "length -1 at position 1"),
            (Sample(np.array([2, 3]), 4).from_values(), ValueError, "past the 4 cells of total"),
        ],
        keeps_order=False,
        differentiable=False,
    ),
]
