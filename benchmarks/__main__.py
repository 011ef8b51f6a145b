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
from benchmarks import factorizations, gather, loops, many_sizes, networks, products
from benchmarks.harness import report

SUITES = ("networks", "products", "gather", "sizes", "loops", "factorizations")


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--networks", type=Path, help="a folder of JSON files with subscripts, shapes and path")
    parser.add_argument("--only", choices=SUITES, action="append", help="run this suite; it can be repeated")
    parser.add_argument("--match", default="", help="run only the networks whose names contain this")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    suites = options.only or [suite for suite in SUITES if suite != "networks" or options.networks]
    files = sorted(options.networks.glob("*.json")) if options.networks else []
    files = [file for file in files if options.match in file.name]
    if "networks" in suites and not files:
        parser.error("--networks must name a folder with networks in it")

    # XLA always takes every usable core, so the others get as many. Use taskset for fewer.
    threads = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    os.environ["TFC_NUM_THREADS"] = str(threads)
    torch.set_num_threads(threads)
    threadpoolctl.threadpool_limits(threads)
    jax.config.update("jax_enable_x64", True)
    versions = ", ".join(f"{library.__name__} {library.__version__}" for library in (tfc, jax, torch, np))
    print(f"{versions}; {platform.machine()}, {threads} threads")

    with tempfile.TemporaryDirectory() as os.environ["TFC_CACHE_DIR"]:  # So that first calls really compile.
        if "networks" in suites:
            report("Tensor networks", networks.workloads(files), options.rounds)
        if "products" in suites:
            report("Matrix products", products.workloads(), options.rounds)
        if "gather" in suites:
            report("Gather", gather.workloads(), options.rounds)
        if "sizes" in suites:
            many_sizes.report()
        if "loops" in suites:
            loops.report(options.rounds, torch)
        if "factorizations" in suites:
            report("Factorisations", factorizations.workloads(), options.rounds)


if __name__ == "__main__":
    main()
