"""Timing several libraries on one workload, in interleaved rounds, after checking that they agree."""

import ctypes
import math
import re
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import optree

import tfc

# Idle threads of OpenBLAS and OpenMP spin for a while, and would take cores from the next contender.
SETTLE_SECONDS = 0.12
ROUND_SECONDS = 0.06
OURS = ("tfc", "tfc symbolic")
PEERS = ("JAX", "PyTorch", "NumPy")


@dataclass
class Workload:
    """Each contender is a call without arguments. Its name is one of `OURS`, or starts with one of `PEERS`."""

    name: str
    contenders: dict[str, Callable]
    tolerance: float = 1e-9
    # For a contender whose conventions differ, what to do to its result before it is compared.
    conversions: dict[str, Callable] = field(default_factory=dict)


@dataclass
class Result:
    name: str
    first: dict[str, float] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    megabytes: dict[str, float] = field(default_factory=dict)

    def best_of(self, *libraries):
        """The name of their fastest contender, if they have one."""
        return min((name for name in self.seconds if name.startswith(libraries)), key=self.seconds.get, default=None)

    @property
    def ratio(self):
        return self.seconds["tfc"] / self.seconds[self.best_of(*PEERS)]

    @property
    def symbolic_ratio(self):
        return self.seconds.get("tfc symbolic", math.nan) / self.seconds["tfc"]


def host_arrays(result):
    """The leaves of any library's result, in NumPy."""
    leaves = optree.tree_leaves(result)
    return [x.numpy(force=True) if hasattr(x, "resolve_conj") else np.asarray(x) for x in leaves]


def timed(call):
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def _resident_megabytes(key):
    return int(re.search(rf"{key}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def _peak_megabytes(call):
    """How far one call raises the resident memory, once the allocators have given back what they keep."""
    tfc.release_memory()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = _resident_megabytes("VmRSS")
    call()
    return _resident_megabytes("VmHWM") - before


def check_agreement(what, found, expected, tolerance):
    for array, wanted in zip(found, expected, strict=True):
        error, largest = np.abs(array - wanted).max(initial=0), np.abs(wanted).max(initial=0)
        if not error <= tolerance * largest < math.inf:
            raise AssertionError(f"{what} is off by {error:.3g}, in values up to {largest:.3g}")


def measure(workload, rounds):
    """The time of a contender is the median, over the rounds, of its fastest call in a round."""
    result, expected = Result(workload.name), None
    for name, call in workload.contenders.items():
        result.first[name], output = timed(call)
        found = host_arrays(workload.conversions.get(name, lambda output: output)(output))
        check_agreement(f"{workload.name}: {name}", found, expected := expected or found, workload.tolerance)
    samples = {name: [] for name in workload.contenders}
    for _ in range(rounds):
        for name, call in workload.contenders.items():
            time.sleep(SETTLE_SECONDS)
            times = [spent := timed(call)[0]]
            while spent < ROUND_SECONDS:
                times.append(timed(call)[0])
                spent += times[-1]
            samples[name].append(min(times))
    result.seconds = {name: statistics.median(times) for name, times in samples.items()}
    for name in filter(None, ("tfc", result.best_of("PyTorch"))):
        result.megabytes[name] = _peak_megabytes(workload.contenders[name])
    return result


_HEADER = (
    *(f"{name}, ms" for name in ("tfc", *PEERS)),
    "Ratio",
    "Symbolic over static",
    "First call of tfc / JAX, s",
    "Peak of tfc / PyTorch, MB",
)


def _row(result):
    def figure(table, name, form):
        return format(table[name], form) if name in table else ""

    milliseconds = {name: float(f"{1e3 * seconds:.3g}") for name, seconds in result.seconds.items()}
    by_torch = result.best_of("PyTorch")
    cells = [figure(milliseconds, name, "g") for name in ("tfc", *map(result.best_of, PEERS))]
    cells[2] += "*" * (by_torch == "PyTorch compiled")
    cells += [f"{result.ratio:.2f}", f"{result.symbolic_ratio:.2f}".replace("nan", "")]
    cells.append(" / ".join(figure(result.first, name, ".1f") for name in ("tfc", "JAX")))
    cells.append(" / ".join(figure(result.megabytes, name, ".0f") for name in ("tfc", by_torch)))
    return f"| {result.name} | {' | '.join(cells)} |"


def report(title, workloads, rounds):
    """Print a Markdown table, a row as soon as it is measured."""
    print(f"\n### {title}\n\n| Workload | {' | '.join(_HEADER)} |\n|---|{'--:|' * len(_HEADER)}")
    results = []
    for workload in workloads:
        results.append(measure(workload, rounds))
        print(_row(results[-1]), flush=True)
    return results


def summarize(results):
    print(f"\n### Over {len(results)} workloads\n\n| Ratio | Geometric mean | Worst | Above 1.5 |\n|---|--:|--:|--:|")
    for title, ratios in {
        "tfc over the fastest peer": [result.ratio for result in results],
        "Symbolic over static": [result.symbolic_ratio for result in results if "tfc symbolic" in result.seconds],
    }.items():
        if ratios:
            mean, slow = statistics.geometric_mean(ratios), sum(ratio > 1.5 for ratio in ratios)
            print(f"| {title} | {mean:.2f} | {max(ratios):.2f} | {slow} |")
