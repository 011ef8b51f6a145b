"""Runs the benchmarks and prints Markdown tables."""

import argparse
import os
import platform
import tempfile
from pathlib import Path

import jax
import numpy as np
import threadpoolctl
import torch

import tfc
from benchmarks import (
    algorithms,
    cases,
    compiles,
    formulas,
    harness,
    latency,
    loops,
    networks,
    physics,
    programs,
    writes,
)

FORMULAS = {
    "products": "Matrix products",
    "permutations": "Permutations",
    "fused": "Elementwise maths and reductions, 1024x1024",
    "layers": "Layers in float32",
    "indexing": "Gather and scatter",
    "scans": "Scans",
    "factorizations": "Factorisations",
}
SUITES = ("networks", *FORMULAS, "physics", "programs", *algorithms.SUITES, "latency", "compiles", "loops", "writes")


def parse_options():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--networks", type=Path, help="a folder of JSON files with subscripts, shapes and path")
    parser.add_argument("--only", choices=SUITES, action="append", help="run this suite; it can be repeated")
    parser.add_argument("--match", default="", help="run only the workloads whose names contain this")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--eager-torch", action="store_true", help="leave out torch.compile, which needs g++")
    options = parser.parse_args()
    options.only = options.only or [suite for suite in SUITES if suite != "networks" or options.networks]
    if "networks" in options.only and not (options.networks and any(options.networks.glob("*.json"))):
        parser.error("--networks must name a folder with networks in it")
    return options


def tables(options):
    if "networks" in options.only:
        files = sorted(file for file in options.networks.glob("*.json") if options.match in file.name)
        yield "Tensor networks", networks.workloads(files)
    for suite, title in FORMULAS.items():
        if suite in options.only:
            chosen = (case for case in getattr(formulas, suite)() if options.match in case.name)
            yield title, cases.workloads(chosen, not options.eager_torch)
    if "physics" in options.only:
        yield "Physics", physics.workloads()


def main():
    options = parse_options()
    # XLA always takes every usable core, so the others get as many. Use taskset for fewer.
    threads = len(os.sched_getaffinity(0))
    os.environ["TFC_NUM_THREADS"] = str(threads)
    torch.set_num_threads(threads)
    threadpoolctl.threadpool_limits(threads)
    if "programs" in options.only:  # With a pool of two threads, JAX 0.10.2 hangs on a stack of solves.
        os.environ["PJRT_NPROC"] = str(max(threads, 4))
    jax.config.update("jax_enable_x64", True)
    versions = ", ".join(f"{library.__name__} {library.__version__}" for library in (tfc, jax, torch, np))
    print(f"{versions}; {platform.machine()}, {threads} threads")

    with tempfile.TemporaryDirectory() as os.environ["TFC_CACHE_DIR"]:  # So that first calls really compile.
        results = [result for table in tables(options) for result in harness.report(*table, options.rounds)]
        if results:
            harness.summarize("workloads", results, limits=(1.25, 1.5))
        if "programs" in options.only:
            chosen = (cases.program(case) for case in programs.cases() if options.match in case.name)
            if results := harness.report("Whole programs, with their gradients", chosen, options.rounds):
                harness.summarize("programs", results, limits=(1.1, 1.25))
        for suite in algorithms.SUITES:
            if suite in options.only:
                algorithms.report(suite, options.match, options.rounds)
        if "latency" in options.only:
            latency.report()
        if "compiles" in options.only:
            compiles.report(options.match)
        if "loops" in options.only:
            loops.report(options.rounds, torch)
        if "writes" in options.only:
            writes.report(options.rounds, options.match)


if __name__ == "__main__":
    main()
