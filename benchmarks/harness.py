"""Timing several libraries on one workload, in interleaved rounds, after checking that they agree."""

import math
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import jax
import numpy as np
import torch

# Idle threads of OpenBLAS and OpenMP spin for a while, and would take cores from the next contender.
SETTLE_SECONDS = 0.15
ROUND_SECONDS = 0.1


@dataclass
class Workload:
    """Each contender is a call without arguments. Those whose names start with "tfc" are ours."""

    name: str
    contenders: dict[str, Callable]
    tolerance: float = 1e-9


@dataclass
class Result:
    name: str
    first: dict[str, float] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)

    @property
    def best_peer(self):
        return min((name for name in self.seconds if not name.startswith("tfc")), key=self.seconds.get)

    def ratio(self, name="tfc"):
        return self.seconds[name] / self.seconds[self.best_peer]


def _arrays(result):
    leaves = jax.tree.leaves(result)
    return [leaf.detach().cpu().numpy() if isinstance(leaf, torch.Tensor) else np.asarray(leaf) for leaf in leaves]


def _timed(call):
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def measure(workload, rounds):
    """The time of a contender is the median, over the rounds, of its fastest call in a round."""
    result, expected = Result(workload.name), None
    for name, call in workload.contenders.items():
        result.first[name], output = _timed(call)
        expected = expected or _arrays(output)
        for found, wanted in zip(_arrays(output), expected, strict=True):
            error = np.abs(found - wanted).max(initial=0)
            if not error <= workload.tolerance * np.abs(wanted).max(initial=0) < math.inf:
                raise AssertionError(f"{workload.name}: {name} differs from the first contender by {error}")
    samples = {name: [] for name in workload.contenders}
    for _ in range(rounds):
        for name, call in workload.contenders.items():
            time.sleep(SETTLE_SECONDS)
            times = [_timed(call)[0]]
            while sum(times) < ROUND_SECONDS:
                times.append(_timed(call)[0])
            samples[name].append(min(times))
    result.seconds = {name: statistics.median(times) for name, times in samples.items()}
    return result


def report(title, workloads, rounds):
    """Print a Markdown table, a row as soon as it is measured."""
    print(f"\n## {title}\n")
    results = []
    for workload in workloads:
        result = measure(workload, rounds)
        ours = [name for name in result.seconds if name.startswith("tfc")]
        if not results:
            header = [f"{name}, ms" for name in result.seconds] + [f"{name} / best peer" for name in ours]
            header += [f"first call of {name}, s" for name in ("tfc", "JAX") if name in result.first]
            print("| workload | " + " | ".join(header) + " |\n|---|" + "--:|" * len(header))
        cells = [f"{1e3 * seconds:.4g}" for seconds in result.seconds.values()]
        cells += [f"{result.ratio(name):.2f}" for name in ours]
        cells += [f"{result.first[name]:.1f}" for name in ("tfc", "JAX") if name in result.first]
        print(f"| {result.name} | " + " | ".join(cells) + " |", flush=True)
        results.append(result)
    for name in ours if results else ():
        mean = statistics.geometric_mean(result.ratio(name) for result in results)
        print(f"\nGeometric mean of {name} / best peer: {mean:.2f}")
