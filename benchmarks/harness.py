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

SETTLE_SECONDS, GLANCE_SECONDS = 0.2, 0.01
ROUND_SECONDS = 0.06
# Below this, a call is little but its fixed cost.
TINY_SECONDS = 20e-6
# The allocators take memory in pieces, so smaller differences between peaks mean nothing.
PEAK_RESOLUTION_MB = 1
OURS = ("tfc", "tfc symbolic")
COLUMNS = ("JAX", "PyTorch", "NumPy")
PEERS = (*COLUMNS, "SciPy", "quimb", "TeNPy")


@dataclass
class Workload:
    """Each contender is a call without arguments. Its name is one of `OURS`, or starts with one of `PEERS`."""

    name: str
    contenders: dict[str, Callable]
    tolerance: float = 1e-9
    # For a contender whose conventions differ, what to do to its result before it is compared.
    conversions: dict[str, Callable] = field(default_factory=dict)
    is_gradient: bool = False


@dataclass
class Result:
    name: str
    first: dict[str, float] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    megabytes: dict[str, float] = field(default_factory=dict)
    is_gradient: bool = False

    def best_of(self, *libraries):
        """The name of their fastest contender, if they have one."""
        return min((name for name in self.seconds if name.startswith(libraries)), key=self.seconds.get, default=None)

    @property
    def ratio(self):
        return self.seconds["tfc"] / self.seconds[self.best_of(*PEERS)]

    @property
    def symbolic_ratio(self):
        return self.seconds.get("tfc symbolic", math.nan) / self.seconds["tfc"]

    @property
    def is_tiny(self):
        return self.seconds.get("NumPy", math.inf) < TINY_SECONDS

    @property
    def extra_megabytes(self):
        return self.megabytes["tfc"] - self.megabytes[self.best_of("PyTorch")]


def host_arrays(result):
    """The leaves of any library's result, in NumPy."""
    leaves = optree.tree_leaves(result)
    return [x.numpy(force=True) if hasattr(x, "resolve_conj") else np.asarray(x) for x in leaves]


def timed(call):
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def _settle():
    """Idle threads of OpenBLAS and OpenMP spin for a while, and would take cores from the next contender."""
    for _ in range(round(SETTLE_SECONDS / GLANCE_SECONDS)):
        before = time.process_time()
        time.sleep(GLANCE_SECONDS)
        if time.process_time() - before < GLANCE_SECONDS / 20:
            return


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


def _hopeless(samples):
    """A long time, and so far behind another peer's that more rounds could change no ratio."""
    peers = [min(times) for name, times in samples.items() if name.startswith(PEERS) and times]
    return max(10 * min(peers, default=math.inf), 2 * ROUND_SECONDS)


def measure(workload, rounds):
    """The time of a contender is the median, over the rounds, of its fastest call in a round."""
    result, expected = Result(workload.name, is_gradient=workload.is_gradient), None
    for name, call in workload.contenders.items():
        result.first[name], output = timed(call)
        found = host_arrays(workload.conversions.get(name, lambda output: output)(output))
        check_agreement(f"{workload.name}: {name}", found, expected := expected or found, workload.tolerance)
    samples = {name: [] for name in workload.contenders}
    for _ in range(rounds):
        for name, call in workload.contenders.items():
            if name not in OURS and samples[name] and min(samples[name]) > _hopeless(samples):
                continue
            _settle()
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
    *(f"{name}, ms" for name in ("tfc", *COLUMNS)),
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
    cells = [figure(milliseconds, name, "g") for name in ("tfc", *map(result.best_of, COLUMNS))]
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


def _print_ratios(title, ratios, limits):
    if ratios:
        counts = " | ".join(str(sum(ratio > limit for ratio in ratios)) for limit in limits)
        print(f"| {title} | {len(ratios)} | {statistics.geometric_mean(ratios):.2f} | {max(ratios):.2f} | {counts} |")


def summarize(what, results, limits):
    """Ratios above each of the `limits` are counted."""
    tiny, others = ([result for result in results if result.is_tiny == wanted] for wanted in (True, False))
    columns = ["Workloads", "Geometric mean", "Worst", *(f"Above {limit}" for limit in limits)]
    print(f"\n### Over {len(results)} {what}\n\n| Ratio | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for title, ratios in {
        "tfc over the fastest peer" + ", but for tiny ones" * bool(tiny): [result.ratio for result in others],
        "Tiny ones, tfc over JAX": [result.seconds["tfc"] / result.seconds["JAX"] for result in tiny],
        "Symbolic over static": [result.symbolic_ratio for result in results if "tfc symbolic" in result.seconds],
        "First call, tfc over JAX": [result.first["tfc"] / result.first["JAX"] for result in results],
    }.items():
        _print_ratios(title, ratios, limits)
    if extra := [1e6 * (result.seconds["tfc"] - result.seconds["NumPy"]) for result in tiny]:
        print(f"\nNumPy takes under {1e6 * TINY_SECONDS:.0f} µs for a tiny one.", end=" ")
        print(f"tfc takes {statistics.median(extra):.1f} µs more in the median, and {max(extra):.1f} at worst.")
    if gradients := [result for result in results if result.is_gradient]:
        larger = sum(result.extra_megabytes > PEAK_RESOLUTION_MB for result in gradients)
        print(f"\nThe peak memory is over {PEAK_RESOLUTION_MB} MB above PyTorch's in {larger} of", end=" ")
        print(f"{len(gradients)} gradients.")
