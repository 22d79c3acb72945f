"""A tensor that is not plain strided memory gets an error, and never ends the process."""

import pytest

from tests.support.process import run_python

pytest.importorskip("torch")

PROGRAM = """
import warnings, torch, pyops
from tests.cases import CALLS
from tests.support.arrays import random_arrays
warnings.simplefilter("ignore")

class Wrapper(torch.Tensor):
    @staticmethod
    def __new__(cls, t):
        return cls._make_wrapper_subclass(cls, t.shape, dtype=t.dtype, device=t.device)

    @classmethod
    def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
        return NotImplemented

def freed(t):
    t = t.clone()
    t.untyped_storage().resize_(0)
    return t

ODD = {
    "nested": lambda t: torch.nested.nested_tensor([t[0], t[1, :2]]),
    "jagged": lambda t: torch.nested.nested_tensor([t[0], t[1, :2]], layout=torch.jagged),
    "sparse": lambda t: t.to_sparse(),
    "compressed": lambda t: t.to_sparse_csr(),
    "quantized": lambda t: torch.quantize_per_tensor(t.float(), 0.1, 0, torch.qint8),
    "wrapper": Wrapper,
    "freed": freed,
}
if PLACE == "cpu" and torch.backends.mkldnn.is_available():
    ODD["mkldnn"] = lambda t: t.float().to_mkldnn()

dense = random_arrays((2, 8)).map(lambda a: torch.as_tensor(a, device=PLACE))
for kind, make in ODD.items():
    errors = (TypeError, ValueError) if kind == "freed" else TypeError
    for name, call in CALLS.items():
        for _ in range(3):
            right = call(dense)
            call(dense, out=torch.empty_like(right))
        refused = 0
        for field, tensor in dense._asdict().items():
            if tensor.shape != dense.shape and kind in ("nested", "jagged", "compressed"):
                continue
            try:
                result = call(dense._replace(**{field: make(tensor)}))
            except errors:
                refused += 1
            else:  # the call does not use that field
                assert torch.equal(result, right), (kind, name, field)
        assert refused or torch.equal(call(dense._replace(x=-dense.x, y=-dense.y)), right), name
        assert torch.equal(call(dense), right)
    for call in (
        lambda odd: pyops.flip(dense.x, out=odd(dense.y)),
        lambda odd: pyops.pad(dense.x, 0, constant=odd(dense.y)),
        lambda odd: pyops.pad_batch([dense.x, odd(dense.y)]),
        lambda odd: pyops.fill_halo(odd(dense.y), 1, axes=1),
    ):
        for _ in range(3):
            call(torch.clone)
        try:
            call(make)
        except errors:
            continue
        raise AssertionError((kind, call.__code__.co_firstlineno))
print("survived")
"""


def test_each_operand_of_each_operator(place):
    assert run_python(f"PLACE = {place!r}" + PROGRAM) == "survived"
