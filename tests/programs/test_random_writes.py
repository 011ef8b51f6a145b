"""Random programs with writes, views and aliases, against plain NumPy and its central differences.

`PYTHONPATH=tests python tests/programs/test_random_writes.py --count 5000 --first 0` checks more of them, and prints
what became of them. Each program runs in every eager way, and in one compiled way, which its seed decides.
Compiles take most of the time: `--compile-every 10` leaves out nine in ten. `--shrink` shortens what fails.
"""

import argparse
import gc
import re
import sys
import time
import traceback
from collections import Counter, defaultdict
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pytest
from support.random_writes import PYTHON, SIZES, Program, laid_out
from support.recipes import learning

import tfc

REFUSALS = (tfc.AliasError, tfc.EffectError)
# Programs to a compile. Every other one has its gradient taken.
BATCH = 6
COMPILED_WAYS = ["static", "dynamic", "signature"]


def loss(results):
    """Its gradient differs from element to element, and from array to array."""
    inexact = [x for x in results if x.dtype.kind in "fc"]
    return sum((x * (x + (1 + j / 4))).real.sum() for j, x in enumerate(inexact)) / 16


@cache
def numpys(program, size):
    arguments = program.arguments(size)
    return program.function(PYTHON)(*arguments), arguments


@cache
def difference(program, size, step):
    ahead, behind = (loss(program.function(PYTHON)(*program.arguments(size, h))) for h in (step, -step))
    return (ahead - behind) / (2 * step)


def compare(program, size, results, arguments, slope=None):
    for kind, found, expected in zip(("result", "argument"), (results, arguments), numpys(program, size)):
        for j, (x, y) in enumerate(zip(found, expected, strict=True)):
            with tfc.no_grad():
                x, name = np.array(x), f"{kind} {j} for {SIZES[size]}"
            assert (x.shape, x.dtype) == (y.shape, y.dtype), f"{name}: {x.dtype}{x.shape} for {y.dtype}{y.shape}"
            assert abs(x - y).max() <= 1e-10 * (1 + abs(y).max()), f"{name}:\n{x}\nwhere NumPy has\n{y}"
    if slope is not None:
        # A long step may cross a jump or a kink, and a short one drowns in rounding.
        differences = map(partial(difference, program, size), (1e-6, 1e-7, 1e-8))
        assert any(np.isclose(slope, each, rtol=1e-6, atol=1e-6) for each in differences), (
            f"the slope for {SIZES[size]} is {slope}, and NumPy's is {difference(program, size, 1e-6)}"
        )


def slope_of(program, size, gradients):
    return sum(np.vdot(np.array(g), d).real for g, d in zip(gradients, program.directions[size], strict=True))


def with_loss(function, *arguments):
    results = function(*arguments)
    return loss(results), results


def with_gradients(function, *arguments):
    gradients, results = tfc.grad(partial(with_loss, function), (0, 1), has_aux=True)(*arguments)
    return results, gradients


def converted(program, size, makers):
    """The new arrays, and the arguments. A conversion copies, which closes gaps, so those are views taken after it."""
    made, arguments = [], []
    for make, x, layout in zip(makers, program.values[size], program.layouts):
        is_dense = layout in ("rows", "columns")
        made.append(make(laid_out(x, layout if is_dense else "rows")))
        arguments.append(made[-1] if is_dense else laid_out(made[-1], layout))
    return made, arguments


def on_arrays(program, size):
    _, arguments = converted(program, size, [tfc.asarray] * 3)
    return program.function(tfc)(*arguments), arguments


def on_the_tape(program, size):
    (*xs, _), arguments = converted(program, size, [tfc.variable, tfc.variable, tfc.asarray])
    total, results = with_loss(program.function(tfc), *arguments)
    # A program may overwrite both of its variables with constants.
    if isinstance(total, tfc.Variable):
        total.backward()
    return results, arguments, slope_of(program, size, [np.zeros(x.shape) if x.grad is None else x.grad for x in xs])


def under_grad(program, size):
    results, gradients = with_gradients(program.function(tfc), *(arguments := program.arguments(size)))
    return results, arguments, slope_of(program, size, gradients)


def under_jvp(program, size):
    *xs, _ = program.arguments(size)
    function, k = partial(with_loss, program.function(tfc)), converted(program, size, [tfc.asarray] * 3)[1][-1]
    (_, results), (slope, _) = tfc.jvp(lambda *xs: function(*xs, k), tuple(xs), tuple(program.directions[size]))
    return results, [*xs, k], float(slope)


EAGER_WAYS = {
    "eager": on_arrays,
    "tape": on_the_tape,
    "grad": under_grad,
    "jvp": under_jvp,
}


class Failure(NamedTuple):
    way: str
    program: Program
    error: Exception

    def __str__(self):
        frames = 0 if isinstance(self.error, AssertionError) else -3
        return f"FAILED {self.way} {self.program}{''.join(traceback.format_exception(self.error, limit=frames))}"

    def shrunk(self):
        """Without the statements that it fails without. Each try of a compiled way takes a compile."""
        for program in self.program.shorter():
            tally = Tally()
            if self.way in EAGER_WAYS:
                check_eagerly(tally, program, [self.way])
            else:
                check_compiled(tally, [program], self.way.split()[0])
            if tally.failures and type(tally.failures[0].error) is type(self.error):
                return tally.failures[0].shrunk()
        return self


class Tally:
    def __init__(self):
        self.counts, self.refusals, self.failures = defaultdict(Counter), defaultdict(list), []

    def record(self, way, program, error=None):
        self.counts[way]["agreed" if error is None else "refused" if isinstance(error, REFUSALS) else "failed"] += 1
        if isinstance(error, REFUSALS):
            self.refusals[re.sub(r"\d+", "N", error.message)].append(f"{program.seed} {way}")
        elif error is not None:
            self.failures.append(Failure(way, program, error))

    def check(self, way, program, test):
        try:
            test()
        except Exception as error:
            self.record(way, program, error)
        else:
            self.record(way, program)

    def total(self, outcome):
        return sum(counts[outcome] for counts in self.counts.values())

    def __str__(self):
        outcomes = ["agreed", "refused", "failed"]
        lines = [f"{'':16}" + "".join(f"{each:>9}" for each in outcomes)]
        lines += [f"{way:16}" + "".join(f"{n[each]:9}" for each in outcomes) for way, n in sorted(self.counts.items())]
        lines += [f"{len(cases):5} x {text} ({', '.join(cases[:4])})" for text, cases in sorted(self.refusals.items())]
        return "\n".join(lines)


def check_eagerly(tally, program, ways=EAGER_WAYS):
    size = program.seed % len(SIZES)
    for way in ways:
        tally.check(way, program, lambda way=way: compare(program, size, *EAGER_WAYS[way](program, size)))


def run_together(functions, files, *arguments):
    outcomes = []
    for j, (function, file) in enumerate(zip(functions, files)):
        try:
            outcomes.append(function(*arguments[3 * j : 3 * j + 3]))
        except Exception as error:
            error.add_note(file)
            raise
    return outcomes


def check_compiled(tally, programs, way):
    """In one compile. A program that raises is taken out, and the others are compiled again."""
    ways = [f"{way} grad" if program.seed % 2 else way for program in programs]
    functions = [program.function(tfc) for program in programs]
    functions = [partial(with_gradients, f) if each != way else f for f, each in zip(functions, ways)]
    signature = tuple(each for program in programs for each in program.signature)
    options = {"signature": signature} if way == "signature" else {"dynamic": way == "dynamic"}
    files = [program.file for program in programs]
    compiled = tfc.jit(lambda *arguments: run_together(functions, files, *arguments), **options)
    sizes = [programs[0].seed // BATCH // len(COMPILED_WAYS) % len(SIZES)] if way == "static" else range(len(SIZES))
    arguments = {size: [program.arguments(size) for program in programs] for size in sizes}
    try:
        outcomes = {size: compiled(*(x for each in arguments[size] for x in each)) for size in sizes}
    except Exception as error:
        text = "".join(traceback.format_exception_only(error))
        blamed = [j for j, file in enumerate(files) if file in text or len(files) == 1]
        if blamed:
            tally.record(ways[blamed[0]], programs[blamed[0]], error)
        middle, failures = len(programs) // 2, tally.total("failed") + tally.total("refused")
        parts = (
            [[p for p in programs if p is not programs[blamed[0]]]]
            if blamed
            else [programs[:middle], programs[middle:]]
        )
        for part in filter(None, parts):
            check_compiled(tally, part, way)
        if not blamed and failures == tally.total("failed") + tally.total("refused"):
            tally.record(f"{way} batch", programs[0], error)
        return

    def test(j):
        for size in sizes:
            results, gradients = outcomes[size][j] if ways[j] != way else (outcomes[size][j], None)
            slope = gradients and slope_of(programs[j], size, gradients)
            compare(programs[j], size, results, arguments[size][j], slope)

    for j, program in enumerate(programs):
        tally.check(ways[j], program, partial(test, j))


def check_batch(tally, seeds, is_eager=True, is_compiled=True):
    programs = [Program(seed) for seed in seeds]
    for program in programs if is_eager else ():
        check_eagerly(tally, program)
    if is_compiled:
        check_compiled(tally, programs, COMPILED_WAYS[seeds[0] // BATCH % len(COMPILED_WAYS)])
    numpys.cache_clear()
    difference.cache_clear()


@pytest.mark.slow
@pytest.mark.parametrize("first", [0, 30])
def test_eagerly(first):
    check_batch(tally := Tally(), range(first, first + 30), is_compiled=False)
    assert not tally.failures, "\n".join(map(str, tally.failures))
    assert tally.total("refused") <= tally.total("agreed") / 10, str(tally)


@pytest.mark.sampled(3)
@pytest.mark.parametrize("first", [60, 66, 72])
def test_by_recipes(first):
    with learning(at_once=True):
        check_batch(tally := Tally(), [*range(first, first + 6)] * 2, is_compiled=False)
    assert not tally.failures, "\n".join(map(str, tally.failures))
    assert tally.total("refused") <= tally.total("agreed") / 5, str(tally)


@pytest.mark.sampled(3)
@pytest.mark.parametrize("way", COMPILED_WAYS)
def test_compiled(way):
    first = COMPILED_WAYS.index(way) * BATCH
    check_batch(tally := Tally(), range(first, first + 4), is_eager=False)
    assert not tally.failures, "\n".join(map(str, tally.failures))
    assert tally.total("refused") <= 1, str(tally)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=100, help="how many programs")
    parser.add_argument("--first", type=int, default=0, help="the seed of the first")
    parser.add_argument("--compile-every", type=int, default=1, metavar="N", help="compile one batch in N; 0 for none")
    parser.add_argument("--shrink", action="store_true", help="drop the statements that a failure does not need")
    options = parser.parse_args()
    # As in conftest.py: tracing makes many small objects.
    gc.freeze()
    gc.set_threshold(50_000)
    tally, start, end = Tally(), time.perf_counter(), options.first + options.count
    for batch in range(options.first // BATCH, -(-end // BATCH)):
        # Rounds of all the compiled ways are skipped whole, so that each keeps its share.
        is_compiled = options.compile_every > 0 and batch // len(COMPILED_WAYS) % options.compile_every == 0
        seeds = range(max(batch * BATCH, options.first), min((batch + 1) * BATCH, end))
        check_batch(tally, seeds, is_compiled=is_compiled)
        for seed in seeds:
            if failures := [failure for failure in tally.failures if failure.program.seed == seed]:
                print(failures[0].shrunk() if options.shrink else failures[0], end="")
                print(f"The ways that fail: {', '.join(failure.way for failure in failures)}\n", flush=True)
        tally.failures.clear()
    print(f"{tally}\n{options.count} programs in {time.perf_counter() - start:.0f} s")
    return tally.total("failed") > 0


if __name__ == "__main__":
    sys.exit(main())
