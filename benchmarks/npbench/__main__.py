"""Runs NPBench's NumPy programs under tfc.jit, and prints a Markdown table."""

import argparse
import os
import statistics
import tempfile
import warnings
from pathlib import Path

import numpy as np

from benchmarks.npbench import gradients, timing
from benchmarks.npbench.programs import Program, names_in


def parse_options():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.npbench", description=__doc__)
    parser.add_argument("folder", type=Path, help="a checkout of NPBench")
    parser.add_argument("programs", nargs="*", help="by default, all")
    parser.add_argument("--preset", choices=("S", "M", "L", "paper"), help="by default M, and S for gradients")
    parser.add_argument("--gradients", action="store_true", help="check gradients, and time nothing else")
    parser.add_argument("--numpy-only", action="store_true", help="leave out Numba and JAX")
    options = parser.parse_intermixed_args()
    known = names_in(options.folder)
    if not known or not set(options.programs) <= set(known):
        parser.error(f"the programs in {options.folder} are: {', '.join(known) or 'none'}")
    options.programs, options.preset = options.programs or known, options.preset or ("S" if options.gradients else "M")
    return options


def report_times(programs, with_peers):
    print("| Program | Right | First result, s | tfc, ms | Fastest peer | Its time, ms | Ratio |")
    print("|---|---|--:|--:|---|--:|--:|")
    rows = []
    for name, program in programs:
        seconds, expected = timing.numpy(program)
        times = {"NumPy": seconds} | timing.figures(program, expected, with_peers)
        is_right, first, own = (times.pop(key, np.nan) for key in ("right", "first", "tfc"))
        peer = min(times, key=times.get)
        rows.append((is_right is np.True_ or is_right is True, first, own / times[peer]))
        cells = f"{first:.2f} | {own * 1e3:.3g} | {peer} | {times[peer] * 1e3:.3g} | {rows[-1][2]:.2f}"
        print(f"| {name} | {'yes' if rows[-1][0] else 'NO'} | {cells} |", flush=True)
    right, firsts, ratios = zip(*rows)
    print(f"\n{sum(right)} of {len(rows)} are right. The slowest first result took {max(firsts):.1f} s.")
    print(f"The ratios have the geometric mean {statistics.geometric_mean(ratios):.2f}, and reach {max(ratios):.2f}.")


def report_gradients(programs):
    print("| Program | Relative difference | First gradient, s |\n|---|--:|--:|")
    for name, program in programs:
        with warnings.catch_warnings(action="ignore"):
            found = gradients.check(program)
        print(f"| {name} | {'{:.0e} | {:.1f}'.format(*found) if found else 'nothing is real |'} |", flush=True)


def main():
    options = parse_options()
    changes = gradients.SHORTENED if options.gradients else {}
    programs = ((x, Program.load(options.folder, x, options.preset, **changes.get(x, {}))) for x in options.programs)
    with tempfile.TemporaryDirectory() as os.environ["TFC_CACHE_DIR"]:  # So that first calls really compile.
        report_gradients(programs) if options.gradients else report_times(programs, not options.numpy_only)


if __name__ == "__main__":
    main()
