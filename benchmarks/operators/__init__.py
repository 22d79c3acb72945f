"""For each operator, a function from a case to its workload."""

from collections.abc import Callable

from benchmarks.machines import Machine
from benchmarks.operators import elementwise, index_sample, lrn, pad_family, remap
from benchmarks.workload import Case, Workload

OPERATORS: dict[str, Callable[[Case, Machine], Workload]] = {
    "pad": remap.pad,
    "pad_computed": pad_family.computed,
    "pad_grad": pad_family.gradient,
    "fill_halo": pad_family.halo,
    "pad_batch": pad_family.batch,
    "flip": remap.flip,
    "where": elementwise.where,
    "where_grad": elementwise.where_grad,
    "abs": elementwise.absolute,
    "abs_grad": elementwise.abs_grad,
    "index_sample": index_sample.forward,
    "index_sample_grad": index_sample.gradient,
    "lrn": lrn.forward,
    "lrn_grad": lrn.gradient,
}
