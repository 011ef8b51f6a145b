"""Random programs that read and write arrays through chains of views, in loops and branches, and keep old values.

A program runs on tfc and on NumPy, and makes the same choices on both. Run this file to try many seeds.
"""

import random
import sys
from functools import partial

import numpy as np

import tfc
from support.window_programs import NUMPY, TFC

SHAPE = (6, 48)


def _key(choose, shape, counters):
    """The sizes are those at `SHAPE`, so that symbolic sizes get the same key."""

    def item(size):
        kind = choose.random()
        if kind < 0.3 and size:
            position = choose.randrange(size)
            return (choose.choice(counters) + position) % size - size * choose.randrange(2) if counters else position
        if kind < 0.5:
            return slice(None)
        start, stop = (choose.choice([None, 1, -1, 2, size // 2]) for _ in range(2))
        return slice(start, choose.choice([None, stop]), choose.choice([1, 1, 1, -1, 2, -3]))

    return tuple(map(item, shape))


def _view(choose, counters):
    """Steps from an array to a view of it, and the view's shape."""
    steps, like = [], np.empty(SHAPE)
    for _ in range(choose.randint(1, 3)):
        kind = choose.random()
        if kind < 0.2:
            steps.append("T")
            like = like.T
        elif kind < 0.3 and like.ndim > 1:
            steps.append("flat")
            like = like.reshape(-1)
        elif like.ndim:
            steps.append(_key(choose, like.shape, counters))
            like = like[tuple(each if isinstance(each, slice) else 0 for each in steps[-1])]
    return steps, like.shape


def _read(x, steps):
    for step in steps:
        x = x[step] if isinstance(step, tuple) else x.T if step == "T" else x.reshape(-1)
    return x


def _write(lib, x, steps, values, how):
    step, *rest = steps
    if isinstance(step, tuple) and not rest:
        return how(x, step, values)
    part = _read(x, [step])
    part = _write(lib, part, rest, values, how) if rest else how(part, ..., values)
    return lib.set(x, step, part) if isinstance(step, tuple) else part.T if step == "T" else part.reshape(x.shape)


def _block(seed, lib, arrays, outer, counters, depth):
    choose, arrays = random.Random(seed), list(arrays)
    for _ in range(choose.randint(1, 3) + 2 * (depth == 0)):
        kind, inner = choose.random(), choose.random()
        target, known = choose.randrange(len(arrays)), [*arrays, *arrays, *outer]
        run = partial(_block, lib=lib, outer=[choose.choice(known)], depth=depth + 1)
        if kind < 0.15 and depth < 2:
            body = lambda i, xs, run=run, inner=inner: run(inner, arrays=xs, counters=[*counters, i])  # noqa: E731
            arrays = list(lib.loop(0, choose.choice([0, 2, 3, 3]), body, tuple(arrays)))
        elif kind < 0.3 and depth < 2:
            holds = (choose.choice(counters) % 2 == 0) if counters else arrays[0][0, 0].real > 0
            yes, no = (partial(run, inner + i, arrays=tuple(arrays), counters=counters) for i in range(2))
            arrays = list(lib.cond(holds, yes, choose.choice([no, partial(tuple, tuple(arrays))])))
        elif kind < 0.4:
            arrays[target] = choose.choice(known) if inner < 0.6 else np.sin(choose.choice(known))
        else:
            steps, shape = _view(choose, counters)
            source = choose.choice(known)
            values = np.sin(_read(choose.choice(known), _view(choose, counters)[0]).sum() / 64)
            if inner < 0.6:
                part = _read(source[::-1] if inner < 0.2 else source, steps)
                values = values * (np.flip(part) if choose.random() < 0.3 and shape else part)
            outer = [*outer, arrays[target]] if choose.random() < 0.3 else outer
            arrays[target] = _write(lib, arrays[target], steps, values, choose.choice([lib.set, lib.set, lib.add]))
    return tuple(arrays)


def _loss(seed, lib, a, b):
    results = _block(seed, lib, (a, b * 2), [], [], 0)
    return sum(np.sin(x).sum() for x in results), results


def check(seed, **options):
    point, direction = np.random.default_rng(seed).uniform(-1, 1, (2, 2, *SHAPE))
    if seed % 2:
        options["signature"] = ("f64[n, m]",) * 2
    expected = _loss(seed, NUMPY, *point)[1]
    slope = _loss(seed, NUMPY, *(point + 1e-30j * direction))[0].imag * 1e30
    # Without a gradient, more is overwritten.
    found = tfc.jit(lambda a, b: _loss(seed, TFC, a, b)[1], **options)(*point)
    np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-9)
    gradient = tfc.jit(tfc.grad(lambda a, b: _loss(seed, TFC, a, b)[0], (0, 1)), **options)(*point)
    np.testing.assert_allclose(np.vdot(np.asarray(gradient), direction), slope, rtol=1e-8, atol=1e-8)


if __name__ == "__main__":
    for seed in range(*map(int, sys.argv[1:3])):
        print(seed, flush=True)
        check(seed, target=sys.argv[3] if sys.argv[3:] else "cpu")
