"""Running one NumPy function in each of tfc's ways, and comparing results and arguments with NumPy's own."""

import copy

import numpy as np
import optree

import tfc


def fresh(arguments):
    """Copies with the same layout, gaps and reversed axes too."""

    def copied(x):
        if not isinstance(x, np.ndarray) or x.base is None:
            return copy.deepcopy(x)
        base = x.base.copy(order="K")
        return np.ndarray(x.shape, x.dtype, base.ravel(order="K"), x.ctypes.data - x.base.ctypes.data, x.strides)

    return optree.tree_map(copied, arguments)


def assert_same(found, expected):
    (found, nesting), (expected, wanted) = optree.tree_flatten(found), optree.tree_flatten(expected)
    assert nesting == wanted
    for a, b in zip(found, expected):
        a = a.detach() if isinstance(a, tfc.Variable) else a.eval() if isinstance(a, tfc.TracedTensor) else a
        np.testing.assert_allclose(
            np.array(a), np.asarray(b), rtol=1e-6 if "32" in str(np.asarray(b).dtype) else 1e-13, strict=True
        )


def on_arrays(make):
    def run(function, arguments):
        def converted(x):
            is_inexact = isinstance(x, np.ndarray) and x.dtype.kind in "fc"
            return make(x) if is_inexact else tfc.asarray(x) if isinstance(x, np.ndarray) else x

        given = optree.tree_map(converted, arguments)
        return function(*given), given

    return run


def transformed(transform):
    return lambda function, arguments: (transform(function)(*arguments), arguments)


EAGER_WAYS = {
    "eager": on_arrays(tfc.asarray),
    "tape": on_arrays(tfc.variable),
    "vjp": transformed(lambda f: lambda *arguments: tfc.vjp(f, *arguments)[0]),
    "checkpoint": on_arrays(tfc.variable),
}
EAGER_WAYS["checkpoint"] = lambda f, arguments: EAGER_WAYS["tape"](tfc.checkpoint(f), arguments)
COMPILED_WAYS = {
    "static": transformed(tfc.jit),
    "symbolic": transformed(lambda f: tfc.jit(f, dynamic=True)),
    "lazy": on_arrays(tfc.traced),
}
WAYS = EAGER_WAYS | COMPILED_WAYS


def check(way, function, *arguments):
    after = fresh(arguments)
    expected = function(*after)
    found, changed = (WAYS[way] if isinstance(way, str) else way)(function, fresh(arguments))
    assert_same(found, expected)
    assert_same(changed, after)


def check_gradient(function, *arguments, transform=lambda f: f):
    """Of a weighted sum of the result and of the changed arguments, against central differences in NumPy."""

    def loss(*given):
        leaves = optree.tree_leaves((function(*given), given))
        return sum(
            (x * np.cos(np.arange(1.0, x.size + 1).reshape(x.shape))).sum().real for x in leaves if hasattr(x, "shape")
        )

    wrt = tuple(i for i, x in enumerate(arguments) if isinstance(x, np.ndarray) and x.dtype in (float, complex))
    gradients = transform(tfc.grad(loss, wrt))(*fresh(arguments))
    random = np.random.default_rng(0)
    for i, gradient in zip(wrt, gradients):
        direction = random.normal(size=arguments[i].shape) * (1 + 0.5j if arguments[i].dtype.kind == "c" else 1)

        def moved(step, i=i, direction=direction):
            given = fresh(arguments)
            given[i][...] += step * direction
            return loss(*given)

        slope = (moved(1e-6) - moved(-1e-6)) / 2e-6
        np.testing.assert_allclose(np.vdot(np.asarray(gradient), direction).real, slope, rtol=1e-6, atol=1e-7)
