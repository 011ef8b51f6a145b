"""Whole algorithms and solvers. Their peers differ from row to row."""

import importlib

from benchmarks import harness

SUITES = ("chains", "eigensolvers", "linear_solvers", "sparse_matrices", "truncation")


def _milliseconds(seconds):
    return f"{float(f'{1e3 * seconds:.3g}'):g}"


def report(suite, match, rounds):
    """A suite is imported only when it runs, since quimb and TeNPy take long to."""
    print(f"\n### {suite}\n\n| Workload | tfc, ms | Others, ms | Ratio | First call, s |\n|---|--:|---|--:|--:|")
    for workload in importlib.import_module(f"{__name__}.{suite}").workloads():
        if match in workload.name:
            result = harness.measure(workload, rounds)
            others = ", ".join(f"{who} {_milliseconds(time)}" for who, time in result.seconds.items() if who != "tfc")
            cells = _milliseconds(result.seconds["tfc"]), others, f"{result.ratio:.2f}", f"{result.first['tfc']:.1f}"
            print(f"| {result.name} | {' | '.join(cells)} |", flush=True)
