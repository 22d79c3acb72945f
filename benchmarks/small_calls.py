"""Times small calls that step beside the cached path: other forms, new values and new shapes."""

import argparse
import itertools
import random
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

import pyops
from benchmarks import report
from benchmarks.machines import Machine, add_device_argument, machine_for
from benchmarks.measure import time_all

Call = Callable[[], Any]

BATCH_SIZES = 4, 8, 32, 100, 1000
LONGEST_ROW = 128

# More than any cache of plans holds, so that a case is forgotten before it comes again.
NEW_CASES = 20_000


def check(result: Any, expected: Any) -> None:
    if result.tolist() != expected.tolist():
        raise AssertionError(f"{result} should be {expected}")


def print_rows(times: dict[str, float], ours: Iterable[str], base: str) -> None:
    for name in ours:
        cells = name, f"{times[name] * 1e6:.1f}", base, f"{times[base] * 1e6:.1f}"
        print(f"| {' | '.join(cells)} | {times[name] / times[base]:.2f} |", flush=True)


def time_forms(calls: dict[str, Call], machine: Machine) -> None:
    """The first is the plain form. Each gives the same result the first time."""
    plain, *others = calls
    for name in others:
        check(calls[name](), calls[plain]())
    print_rows(time_all(calls, machine), others, plain)


def scalar_forms(name: str, call: Callable[..., Any], machine: Machine) -> dict[str, Call]:
    import torch

    def given(values: Iterable[Any], **keywords: Any) -> Call:
        take = iter(values).__next__
        return lambda: call(take(), **keywords)

    forms = {
        name: given(itertools.repeat(0.5)),
        f"{name}, a NumPy scalar": given(itertools.repeat(np.float32(0.5))),
        f"{name}, a 0-d tensor": given(itertools.repeat(torch.tensor(0.5))),
        f"{name}, a new value": given(itertools.count(0.5, 2**-20)),
    }
    if machine.on_cuda:
        forms[f"{name}, stream="] = given(itertools.repeat(0.5), stream=torch.cuda.current_stream())
    return forms


def argument_forms(machine: Machine, kind: str, put: Callable[[Any], Any]) -> None:
    import torch

    x, mask = (put(machine.random((8, 8), dtype)) for dtype in ("float32", "bool"))
    index = put(machine.indices((8, 8), 9))
    with_scalar: dict[str, Callable[..., Any]] = {
        "pad": lambda value, stream=None: pyops.pad(x, 1, "constant", value, stream=stream),
        "where": lambda value, stream=None: pyops.where(mask, x, value, stream=stream),
        "index_sample": lambda value, stream=None: pyops.index_sample(
            x, index, mode="fill", fill_value=value, stream=stream
        ),
    }
    for name, call in with_scalar.items():
        time_forms(scalar_forms(f"{name} of {kind}", call, machine), machine)

    integers: dict[str, Any] = {"": 1, ", a NumPy scalar": np.int64(1)}
    integers[", a 0-d tensor"] = torch.tensor(1)
    shapes = {"": (9, 9), ", a torch.Size": torch.Size((9, 9))}
    for name, call, forms in [
        ("pad's width", partial(pyops.pad, x), integers),
        ("flip's axis", partial(pyops.flip, x), integers),
        ("pad_to's shape", partial(pyops.pad_to, x), shapes),
    ]:
        calls: dict[str, Call] = {
            f"{name} for {kind}{form}": partial(call, value) for form, value in forms.items()
        }
        time_forms(calls, machine)


def in_turn(function: Callable[[Any], Any], cases: Iterable[Any]) -> Call:
    take = itertools.cycle(cases).__next__
    return lambda: function(take())


def new_shapes(machine: Machine) -> None:
    """The peer pads the same values on the host."""
    shapes = random.Random(0).sample([*itertools.product(range(3, 35), range(3, 700))], NEW_CASES)
    host = np.random.default_rng(0).standard_normal(35 * 700, np.float32)
    ours, theirs = (
        [block[: rows * width].reshape(rows, width) for rows, width in shapes]
        for block in (machine.put(host), host)
    )
    for mode in "constant", "reflect":
        name, peer = f"pad, {mode}, a new shape", f"numpy.pad, {mode}"
        options: dict[str, Any] = {"pad_width": 2, "mode": mode}
        check(pyops.pad(ours[-1], **options), np.pad(theirs[-1], **options))
        calls = {
            name: in_turn(partial(pyops.pad, **options), ours),
            peer: in_turn(partial(np.pad, **options), theirs),
        }
        print_rows(time_all(calls, machine), [name], peer)


def numpy_loop(rows: Any) -> Any:
    batch = np.zeros((len(rows), max(map(len, rows))), np.int64)
    for k, row in enumerate(rows):
        batch[k, : len(row)] = row
    return batch


def new_batches(machine: Machine) -> None:
    import torch

    pad_sequence = partial(torch.nn.utils.rnn.pad_sequence, batch_first=True)
    arrays = [np.arange(n) for n in range(1, LONGEST_ROW + 1)]
    tensors = [torch.as_tensor(machine.put(array)) for array in arrays]
    kinds: list[tuple[str, list[Any], str, Callable[[Any], Any]]] = [
        ("arrays", arrays, "a NumPy loop", numpy_loop),
        ("lists", [array.tolist() for array in arrays], "a NumPy loop", numpy_loop),
        ("tensors", tensors, "pad_sequence", pad_sequence),
    ]
    generator = random.Random(0)
    for kind, rows, peer_name, peer in kinds[2:] if machine.on_cuda else kinds:
        for size in BATCH_SIZES:
            batches = [generator.choices(rows, k=size) for _ in range(NEW_CASES * 8 // size)]
            check(pyops.pad_batch(batches[-1]), peer(batches[-1]))
            name = f"pad_batch of {size} {kind}"
            calls = {name: in_turn(pyops.pad_batch, batches), peer_name: in_turn(peer, batches)}
            print_rows(time_all(calls, machine), [name], peer_name)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.small_calls", description=__doc__)
    parser.add_argument("--only", choices=["forms", "shapes", "batches"])
    add_device_argument(parser)
    arguments = parser.parse_args()
    machine = machine_for(arguments.device)
    machine.round_seconds = 0.02

    import torch

    print(report.heading(machine.describe()), end="\n\n")
    print("| Call | µs | Beside | µs | Times as long |\n|---|--:|---|--:|--:|")
    if arguments.only in (None, "forms"):
        if not machine.on_cuda:
            argument_forms(machine, "an ndarray", np.asarray)
        argument_forms(machine, "a tensor", torch.as_tensor)
    if arguments.only in (None, "shapes"):
        new_shapes(machine)
    if arguments.only in (None, "batches"):
        new_batches(machine)


if __name__ == "__main__":
    main()
