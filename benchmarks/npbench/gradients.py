"""The gradient of a random sum of all that a program gives, against NumPy's finite differences in one direction."""

import time
import types

import numpy as np

from benchmarks.npbench.programs import outcome

# Over longer runs these are so chaotic that no finite difference has more than three digits.
SHORTENED = {"mandelbrot1": {"maxiter": 15}, "nbody": {"tEnd": 0.5}}
# The best step differs by many orders between programs.
_STEPS = 10.0 ** -np.arange(2, 14)


def _is_inexact(x):
    return np.asarray(x).dtype.kind in "fc"


def _like(x, rng):
    real = rng.standard_normal(np.shape(x))
    return real + 1j * rng.standard_normal(np.shape(x)) if np.iscomplexobj(x) else real


def check(program):
    """The least relative difference, and the seconds to the first gradient. None if nothing is real."""
    import tfc

    function, rng = program.port("numpy"), np.random.default_rng(0)
    # Some programs round to float32 on the way, which would drown the differences.
    function.__globals__["np"] = types.SimpleNamespace(**vars(np) | {"float32": np.float64})
    places = [i for i, x in enumerate(program.arguments) if _is_inexact(x)]
    point = [np.asarray(program.arguments[i]) for i in places]
    point = [x.astype(np.result_type(x, np.float64))[()] for x in point]
    others = [None if i in places else x for i, x in enumerate(program.arguments)]

    def results(values):
        given = dict(zip(places, values))
        arguments = [given[i].copy() if i in given else x for i, x in enumerate(others)]
        return [x for x in outcome(function(*arguments), arguments) if getattr(x, "dtype", np.dtype(int)).kind in "fc"]

    if not places or not (weights := [_like(x, rng) for x in results(point)]):
        return None

    def total(values, weights):
        return sum(np.sum(x * w).real for x, w in zip(results(values), weights))

    start = time.perf_counter()
    gradient = tfc.jit(tfc.grad(total))(point, weights)
    seconds = time.perf_counter() - start
    direction = [_like(x, rng) * (np.abs(x).mean() or 1) for x in point]
    slope, least = sum(np.vdot(np.asarray(g), d).real for g, d in zip(gradient, direction)), np.inf
    for step in _STEPS:
        try:
            ahead, behind = (results([x + sign * step * d for x, d in zip(point, direction)]) for sign in (1, -1))
        except np.linalg.LinAlgError:
            continue
        estimate = sum(np.sum((a - b) * w).real for a, b, w in zip(ahead, behind, weights)) / (2 * step)
        if (least := np.fmin(least, abs(estimate - slope) / abs(estimate))) < 1e-7:
            break
    return least, seconds
