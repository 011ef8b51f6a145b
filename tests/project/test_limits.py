"""Each limit of docs/limits.md: what is at it works, and what is past it is a `LimitError`."""

from functools import reduce

import numpy as np
import pytest

import tfc
from tfc.ir import dims
from tfc.ir.dim_text import parse_dim


def repeated(step, count, start):
    return reduce(lambda value, _: step(value), range(count), start)


@pytest.mark.parametrize("wrap", [lambda f: f, tfc.jit], ids=["eager", "jit"])
def test_rank(wrap):
    x = np.arange(2.0).reshape((2,) + (1,) * 63)
    np.testing.assert_array_equal(wrap(tfc.grad(lambda x: (x.T * x.T).sum()))(x), 2 * x, strict=True)
    for grow in (lambda x: x[None], lambda x: tfc.stack([x, x]), lambda x: tfc.tensordot(x, x, 0), tfc.jacfwd(tfc.sin)):
        with pytest.raises(tfc.LimitError, match="64"):
            wrap(grow)(tfc.asarray(x))


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_size_in_bytes_that_would_wrap_to_zero(dynamic):
    def fourth_power(x):
        kept = x[x > 0] if dynamic else x
        return kept[:, None, None, None] * x[:, None, None] * x[:, None] * x

    f = tfc.jit(fourth_power, dynamic=dynamic)
    with pytest.raises(tfc.AllocationError, match="not enough memory"):
        f(np.ones(2**16))
    assert f(np.array([2.0])).item() == 16


def test_nested_lists_as_an_array():
    assert tfc.asarray(repeated(lambda x: [x], 64, 1.0)).ndim == 64
    with pytest.raises(tfc.LimitError, match="64"):
        tfc.asarray(repeated(lambda x: [x], 65, 1.0))


def test_nested_containers():
    def innermost(tree):
        return repeated(lambda x: x["a"], 900, tree)

    assert innermost(tfc.grad(lambda tree: innermost(tree) ** 2)(repeated(lambda x: {"a": x}, 900, 3.0))) == 6
    circular = []
    circular.append(circular)
    for tree in (repeated(lambda x: {"a": x}, 5000, 3.0), circular):
        for f in (tfc.jit(innermost), tfc.grad(innermost), tfc.jit(lambda _, tree=tree: tree, static_argnums=0)):
            with pytest.raises(tfc.LimitError, match="nested too deeply"):
                f(tree)


NESTS = {
    "jvp": lambda f: lambda x: tfc.jvp(f, (x,), (1.0,))[0],
    "grad": tfc.grad,
    "vmap": lambda f: lambda x: tfc.vmap(f)(x[None])[0],
    "checkpoint": tfc.checkpoint,
    "cond": lambda f: lambda x: tfc.cond(x > 0, f, tfc.negative, x),
    "scan": lambda f: lambda x: tfc.scan(lambda y, _: (f(y), None), x, length=1)[0],
    "while_loop": lambda f: lambda x: tfc.while_loop(lambda y: y < 2, f, x),
}


@pytest.mark.parametrize("name", NESTS)
def test_nested_transforms_and_control_flow(name):
    with pytest.raises(tfc.LimitError, match="more than 64 deep"):
        tfc.jit(repeated(NESTS[name], 64, tfc.square))(np.array(1.0))


def test_a_nest_at_the_limit_runs():
    assert repeated(NESTS["vmap"], 64, tfc.square)(tfc.asarray(3.0)) == 9


def test_an_endless_recursion():
    @tfc.jit
    def f(x):
        return f(x)

    with pytest.raises(tfc.LimitError, match="deeper than Python allows"):
        f(1.0)


@pytest.mark.parametrize(
    ("step", "count", "message"),
    [
        (lambda n, m: n * m, 127, "product of more than 128"),
        (lambda n, m: n // m + 1, 64, "more than 64 deep"),
        (lambda n, m: (n + 1) % m, 12, "100000 characters"),
        (lambda n, m: n * n + m, 5, "1000 terms"),
    ],
)
def test_a_symbolic_size(step, count, message):
    def grown(count, n, m):
        return repeated(lambda size: step(size, m), count, n)

    size = grown(count, dims.symbol("n"), dims.symbol("m"))
    assert dims.substitute(parse_dim(str(size)), {"n": 5, "m": 3}) == grown(count, 5, 3)
    with pytest.raises(tfc.LimitError, match=message):
        tfc.jit(lambda x: grown(1000, *x.shape), signature="f64[n, m]").lower()


def test_the_terms_of_a_size():
    total = parse_dim(" + ".join(f"n{i}" for i in range(1000)))
    assert dims.estimate(total, 2) == 2000
    with pytest.raises(tfc.LimitError, match="1000 terms"):
        total + 1
