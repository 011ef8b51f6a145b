"""Bounds on sizes, against every value that their symbols can take."""

import itertools
import random

from tfc.frontend.core import ranges
from tfc.ir import dims
from tfc.ir.extents import largest
from tfc.ir.relations import Relation

N, I, J = map(dims.symbol, "nij")  # noqa: E741
LIMITS = {"i": N - 1, "j": N - I - 2}
POINTS = [{"n": n, "i": i, "j": j} for n in range(7) for i in range(n) for j in range(n - i - 1)]


def random_size(rng, depth=3):
    if not depth:
        return rng.choice([N, I, J, rng.randint(-3, 3)])
    a, b = random_size(rng, depth - 1), random_size(rng, rng.randrange(depth))
    return rng.choice([a + b, a - b, a - b, a * b, a // 3, dims.maximum(a, b), dims.minimum(a, b)])


def test_the_largest_value_is_never_passed():
    rng = random.Random(0)
    for size in (random_size(rng) for _ in range(200)):
        bound = largest(size, LIMITS)
        assert dims.symbols([bound]) <= {"n"}
        assert all(dims.substitute(size - bound, point) <= 0 for point in POINTS), size


def test_what_is_decided_of_counters_holds_in_every_step():
    rng, gained = random.Random(1), 0
    for kind, _ in itertools.product(("le", "eq", "ne"), range(200)):
        relation = Relation(kind, a := random_size(rng, 1), b := random_size(rng, 2))
        if (verdict := ranges.decide(relation, LIMITS)) is not None:
            assert all(relation.substitute(point).decide() is verdict for point in POINTS), relation
            gained += relation.decide() is None
        ends = ranges.larger(a, b, LIMITS) - dims.maximum(a, b), ranges.smaller(a, b, LIMITS) - dims.minimum(a, b)
        assert not any(dims.substitute(end, point) for end in ends for point in POINTS)
    assert gained > 10
