"""Derivatives of random programs at special points, against differences with many digits.

For a long hunt, which prints each failure as a short script:
`PYTHONPATH=tests python tests/programs/test_special_points.py --help`.
"""

import argparse
import dataclasses
import gc
import sys
from collections import Counter
from functools import partial

import numpy as np
import pytest
from support.special_judge import Judge
from support.special_programs import KINDS, Line, Program, write

import tfc

# The order of each, its source, and the part of the judge's answer that it gives.
CHECKS = [
    (0, "f(x)", ()),
    (1, "tfc.jvp(f, (x,), (v,))[1]", 0),
    (1, "(tfc.grad(f)(x) * w).sum()", 1),
    (2, "(tfc.hvp(f, (x,), (v,)) * w).sum()", (0, 1)),
    (2, "tfc.jvp(lambda y: tfc.jvp(f, (y,), (v,))[1], (x,), (v,))[1]", (0, 0)),
    (2, "(tfc.grad(lambda y: (tfc.grad(f)(y) * w).sum())(x) * w).sum()", (1, 1)),
    (2, "(tfc.grad(lambda y: tfc.jvp(f, (y,), (w,))[1])(x) * v).sum()", (0, 1)),
]
WAYS = {
    "eager": "(lambda x, v, w: {})(x, v, w)",
    "static": "tfc.jit(lambda x, v, w: {}, dynamic=False)(x, v, w)",
    "symbolic": "tfc.jit(lambda x, v, w: {}, dynamic=True)(x, v, w)",
}


@dataclasses.dataclass
class Failure:
    judge: Judge
    way: str
    source: str
    found: object
    expected: float

    def __str__(self):
        judge, call = self.judge, self.source if self.way == "eager" else WAYS[self.way].format(self.source)
        return (
            f"import numpy as np, tfc\nfrom numpy import inf, nan\n{judge.program}\n"
            f"v = np.array({judge.v.tolist()})\nw = np.array({judge.w.tolist()})\n"
            f"print({call})\n# It should be {self.expected}, and is {self.found}\n"
        )


def _evaluate(judge, way, sources):
    """Compiled, they are one function, unless that raises."""
    scope = {"tfc": tfc, "f": partial(judge.program, tfc)}
    scope |= dict(zip("xvw", map(tfc.asarray, (judge.program.point, judge.v, judge.w))))
    try:
        with np.errstate(all="ignore"):
            return [float(x) for x in eval(WAYS[way].format(f"[{', '.join(sources)}]"), scope)]
    except Exception as error:
        if len(sources) == 1:
            return [f"{type(error).__name__}: {str(error).splitlines()[0]}"]
        return [_evaluate(judge, way, [source])[0] for source in sources]


def examine(program, way="eager", checks=CHECKS):
    """The highest order that could be judged, or -1, and the failures."""
    judge = Judge(program)
    tolerances, answers = judge.tolerances(), [np.array(float(judge.value)), *judge.derivatives]
    checks = [check for check in checks if check[0] < len(tolerances)]
    results = _evaluate(judge, way, [source for _, source, _ in checks]) if checks else []

    def failures():
        return [
            Failure(judge, way, source, found, answers[order][part])
            for (order, source, part), found in zip(checks, results)
            if order < len(tolerances)
            and (isinstance(found, str) or not abs(found - answers[order][part]) <= tolerances[order])
        ]

    if failures():
        tolerances = judge.confirmed_tolerances()
    return len(tolerances) - 1, failures()


def shrunk(failure):
    """Without the lines that it does not need."""
    checks = [check for check in CHECKS if check[1] == failure.source]
    for i in reversed(range(len(failure.judge.program.lines) - 1)):
        program = failure.judge.program
        shorter = dataclasses.replace(program, lines=program.lines[:i] + program.lines[i + 1 :])
        is_needed = i == 0 and (program.scale != 1 or not np.isfinite(program.point).all())
        if not is_needed and shorter.is_moderate():
            failure = next(iter(examine(shorter, failure.way, checks)[1]), failure)
    return failure


def assert_right(seeds, way):
    outcomes = [examine(write(seed), way) for seed in seeds]
    assert not (failures := [each[0] for _, each in outcomes if each]), "\n".join(map(str, failures))
    assert any(order == 2 for order, _ in outcomes)


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_eagerly(kind):
    assert_right(range(KINDS.index(kind), 5 * len(KINDS), len(KINDS)), "eager")


@pytest.mark.slow
@pytest.mark.parametrize(("way", "seed"), [("static", 40), ("symbolic", 58)])
def test_compiled(way, seed):
    assert_right([seed], way)


def _program(text, *point):
    return Program((Line(f"x = {text}", factorises="linalg" in text),), np.array(point, float))


@pytest.mark.parametrize(
    ("text", "point", "order"),
    [
        ("abs(x).sum()", (0, 1), 0),
        ("(x * abs(x)).sum()", (0, 1), 1),
        ("(abs(x) ** 2).sum()", (0, 1), 2),
        ("abs(x[0] * x[1])", (0, 0), 1),
        ("xp.sqrt(x).sum()", (0, 1), 0),
        ("xp.where(x > 0, 1 + x, x).sum()", (0, 1), 0),
        ("xp.sort(x)[0]", (1, 1), 0),
        ("(xp.sort(x) ** 2).sum()", (1, 1), 2),
        ("xp.linalg.eigvalsh(x + x.T)[0]", ((1, 0), (0, 1)), 0),
        ("xp.exp(xp.linalg.eigvalsh(x + x.T)).sum()", ((1, 0), (0, 1)), 2),
        # Derivatives that exist, but that rounding decides.
        ("xp.linalg.eigvalsh(x + x.T)[0]", ((1, 0), (0, 1 + 3e-16)), 0),
        ("xp.sin(1e15 * x).sum()", (1, 2), -1),
        ("((1e17 + x) - 1e17).sum()", (1, 2), -1),
    ],
)
def test_the_judge_knows_which_derivatives_can_be_asked_for(text, point, order):
    assert len(Judge(_program(text, *point)).confirmed_tolerances()) - 1 == order


def test_a_wrong_derivative_is_found_and_printed_as_a_script(monkeypatch, capsys):
    sine = tfc.sin
    monkeypatch.setattr(tfc, "sin", lambda x: sine(x) + 1e-6 * (x - tfc.stop_gradient(x)) ** 2)
    program = Program((Line("x = x * x"), Line("x = xp.sin(x).sum()")), np.array([0.5, 1]))
    order, failures = examine(program)
    assert order == 2 and [each.source for each in failures] == [check[1] for check in CHECKS if check[0] == 2]
    exec(str(failure := shrunk(failures[0])), {})
    assert len(failure.judge.program.lines) == 1 and float(capsys.readouterr().out) == pytest.approx(failure.found)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=100, help="how many programs")
    parser.add_argument("--first", type=int, default=0, help="the seed of the first")
    parser.add_argument("--kind", choices=KINDS, help="of point; by default each in turn")
    parser.add_argument("--compile-every", type=int, default=25, metavar="N", help="compile one in N too; 0 for none")
    parser.add_argument("--shrink", action="store_true", help="drop the lines that a failure does not need")
    options = parser.parse_args()
    # As in conftest.py: tracing makes many small objects.
    gc.freeze()
    gc.set_threshold(50_000)
    tally = {kind: Counter() for kind in KINDS}
    for seed in range(options.first, options.first + options.count):
        kind = options.kind or KINDS[seed % len(KINDS)]
        order, failures = examine(program := write(seed, kind))
        if options.compile_every and seed % options.compile_every == 0 and not failures:
            failures = examine(program, ("static", "symbolic")[seed // options.compile_every % 2])[1]
        tally[kind]["failed" if failures else f"right to order {order}" if order >= 0 else "not judged"] += 1
        if failures:
            print(f"# Seed {seed}, {kind}: {len(failures)} of the checks fail")
            print(shrunk(failures[0]) if options.shrink else failures[0], flush=True)
    print(*(f"# {kind}: {dict(sorted(counts.items()))}" for kind, counts in tally.items() if counts), sep="\n")
    return any(counts["failed"] for counts in tally.values())


if __name__ == "__main__":
    sys.exit(main())
