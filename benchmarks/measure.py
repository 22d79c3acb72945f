"""Checks and times one case."""

import fnmatch
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import pyops
from benchmarks.catalog import workload
from benchmarks.machines import Machine
from benchmarks.peers import PEERS, under_jit
from tests.support.workload import Case

ROUNDS = 5

JITTED, FRESH = "pyops under jit", "pyops without reuse"

# Long enough for the last contender's threads to stop spinning.
CPU_PAUSE_SECONDS = 0.06


def _matches(result: Any, expected: Any, tolerance: float, machine: Machine) -> bool:
    if isinstance(expected, tuple):
        return all(
            _matches(*pair, tolerance, machine) for pair in zip(result, expected, strict=True)
        )
    machine.wait(result)
    result = machine.xp.from_dlpack(result) if machine.on_cuda else np.asarray(result)
    if result.shape != expected.shape:
        return False
    if tolerance == 0:
        return bool((result == expected).all())
    return bool(abs(result - expected).max() <= tolerance * abs(expected).max())


def _seconds_per_call(call: Callable[[], Any], count: int, machine: Machine) -> float:
    start = time.perf_counter()
    for _ in range(count - 1):
        call()
    machine.wait(call())
    return (time.perf_counter() - start) / count


def time_all(
    calls: dict[str, Callable[[], Any]], machine: Machine, pause: float = 0
) -> dict[str, float]:
    """Contenders take turns within each round, so that a drift in the machine hits all alike."""
    counts = {}
    for name, call in calls.items():
        count = 2
        while (
            seconds := _seconds_per_call(call, count, machine)
        ) * count < machine.round_seconds / 8:
            count *= 4
        counts[name] = max(2, round(machine.round_seconds / seconds))
    rounds: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(ROUNDS):
        for name, call in calls.items():
            time.sleep(pause)
            machine.wait(call())
            rounds[name].append(_seconds_per_call(call, counts[name], machine))
    return {name: statistics.median(times) for name, times in rounds.items()}


def _on_two_threads(call: Callable[[], Any], machine: Machine) -> float | None:
    """Only for a CPU that has more."""
    threads = pyops.get_num_threads()
    if machine.on_cuda or threads <= 2:
        return None
    pyops.set_num_threads(2)
    try:
        return time_all({"pyops": call}, machine)["pyops"]
    finally:
        pyops.set_num_threads(threads)


def _empty_like(result: Any, machine: Machine) -> Any:
    if isinstance(result, tuple):
        return tuple(map(machine.xp.empty_like, result))
    return machine.xp.empty_like(result)


def _without_reuse(call: Callable[[], object]) -> object:
    pyops.empty_cache()
    return call()


def _reason(error: Exception) -> str:
    return f"{type(error).__name__}: {str(error)[:200]}"


def measure(case: Case, machine: Machine, peer_patterns: list[str] | None) -> dict[str, Any]:
    """Return the case's times in seconds. A wrong result of ours stops the run.

    With None for the peers, only the plain call and the floor are timed.
    """
    work = workload(case, machine)
    expected = work.reference(machine.xp, *work.inputs)
    work.inputs = [machine.arranged(array, case) for array in work.inputs]
    out = work.ours(*work.inputs)
    calls: dict[str, Callable[[], Any]] = {"pyops": partial(work.ours, *work.inputs)}
    if peer_patterns is not None:
        out = _empty_like(out, machine)
        calls["pyops out="] = partial(work.ours, *work.inputs, out=out)
    left_out, peers = {}, PEERS | work.own_peers
    if any(fnmatch.fnmatch("jax.jit", pattern) for pattern in peer_patterns or []):
        try:
            jitted = under_jit(work.ours, work, machine)
            jitted()
            calls[JITTED] = jitted
        except Exception as error:  # no JAX, a layout that it lacks, or a call that writes in place
            left_out[JITTED] = _reason(error)
    for name, call in calls.items():
        if not _matches(call(), expected, work.tolerance, machine):
            raise AssertionError(f"{name} gives a wrong result for {case['name']}")

    for name, peer in peers.items():
        if not any(fnmatch.fnmatch(name, pattern) for pattern in peer_patterns or []):
            continue
        if name not in case.get("peers", peers):
            continue
        try:
            if (peer_call := peer(work, machine)) is None:
                continue
            if _matches(peer_call(), expected, work.peer_tolerance or work.tolerance, machine):
                calls[name] = peer_call
            else:
                left_out[name] = "its result differs"
        except Exception as error:  # not installed, or no support for the case
            left_out[name] = _reason(error)
    del expected

    read = work.bytes_read(*work.inputs) if work.bytes_read else sum(a.nbytes for a in work.inputs)
    moved = read + sum(result.nbytes for result in (out if isinstance(out, tuple) else [out]))
    copies = {f"copy {k}": copy for k, copy in enumerate(machine.copies(moved // 2))}
    pause = CPU_PAUSE_SECONDS if peer_patterns and not machine.on_cuda else 0
    reused = {}
    if peer_patterns and case["size"] == "large" and not machine.on_cuda:
        in_place = enumerate(machine.copies_in_place(moved // 2))
        reused = {f"copy {k} in place": copy for k, copy in in_place}
        calls[FRESH] = partial(_without_reuse, calls["pyops"])
    times = time_all(calls | copies | reused, machine, pause)
    return {
        "name": case["name"],
        "size": case["size"],
        "bytes": moved,
        "floor": min(times[name] for name in copies),
        "floor_reused": min((times[name] for name in reused), default=None),
        "pyops": times["pyops"],
        "pyops_fresh": times.get(FRESH),
        "pyops_out": times.get("pyops out="),
        "pyops_jit": times.get(JITTED),
        "pyops_two_threads": _on_two_threads(calls["pyops"], machine) if peer_patterns else None,
        "peers": {name: times[name] for name in peers if name in times},
        "left_out": left_out,
    }
