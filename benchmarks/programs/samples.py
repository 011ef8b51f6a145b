"""Statistics of weighted samples, which sort, gather and search."""

import numpy as np

from benchmarks.formulas import Case


def lorenz_curve(xp, incomes, weights):
    """The area under the curve of each row, as in Gini's coefficient."""
    order = xp.argsort(incomes, axis=-1)
    incomes, weights = xp.take_along_axis(incomes, order, -1), xp.take_along_axis(weights, order, -1)
    shares = xp.cumsum(incomes * weights, axis=-1)
    return xp.sum(weights * shares / shares[..., -1:])


def inverse_transform(xp, density, uniforms):
    """The mean square of samples that are drawn by inverting a tabulated distribution."""
    cumulative = xp.cumsum(density, axis=0) / xp.sum(density)
    cells = xp.searchsorted(cumulative, uniforms)
    beyond = (xp.take(cumulative, cells) - uniforms) / xp.take(density, cells)
    return xp.mean((cells - xp.sum(density) * beyond) ** 2)


def cases():
    uniform, lognormal = (random := np.random.default_rng(0)).uniform, random.lognormal
    arrays = lognormal(size=200_000), uniform(0.5, 1.5, 200_000)
    yield Case("sort, gather and cumsum of 200,000", lorenz_curve, arrays, ("[n]",) * 2)
    arrays = lognormal(size=(10_000, 20)), uniform(0.5, 1.5, (10_000, 20))
    yield Case("sort, gather and cumsum of 10,000 rows of 20", lorenz_curve, arrays, ("[m, n]",) * 2)
    arrays = uniform(0.5, 1.5, 10_000), uniform(0, 0.999, 200_000)
    yield Case("`searchsorted` of 200,000 in 10,000", inverse_transform, arrays, ("[n]", "[k]"), [0])
