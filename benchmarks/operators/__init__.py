"""For each operator, a function from a case to its workload."""

from collections.abc import Callable

from benchmarks.machines import Machine
from benchmarks.operators import elementwise, index_sample, lrn, remap
from benchmarks.workload import Case, Workload

OPERATORS: dict[str, Callable[[Case, Machine], Workload]] = {
    "pad": remap.pad,
    "flip": remap.flip,
    "where": elementwise.where,
    "abs_grad": elementwise.abs_grad,
    "index_sample": index_sample.forward,
    "index_sample_grad": index_sample.gradient,
    "lrn": lrn.forward,
    "lrn_grad": lrn.gradient,
}
