"""The workloads that are one formula each."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

RANDOM = np.random.default_rng(0)


@dataclass
class Case:
    """`formula(library, *arrays)` gives one array. `signature` names the sizes that the symbolic run leaves open."""

    name: str
    formula: Callable
    arrays: tuple
    signature: tuple[str, ...]
    # The arguments that the gradient is for. By default, all that are not integers.
    wrt: list[int] = field(default_factory=list)
    # `torch.compile` takes many seconds, and has nothing to gain on a single call of BLAS.
    is_fusible: bool = False

    def __post_init__(self):
        self.wrt = self.wrt or [i for i, x in enumerate(self.arrays) if x.dtype.kind in "fc"]
        self.tolerance = 1e-4 if self.arrays[0].dtype == np.float32 else 1e-9


def _normal(*shapes, dtype=np.float64):
    parts = (RANDOM.normal(size=(2, *shape)) for shape in shapes)
    return tuple((real + 1j * imag if np.dtype(dtype).kind == "c" else real).astype(dtype) for real, imag in parts)


def product(name, dtype, left, right, fill=_normal):
    signature = ("[b, m, k]", "[b, k, n]") if len(left) == 3 else ("[m, k]", "[k, n]" if right[1:] else "[k]")
    return Case(f"{name}, {dtype}", lambda _, a, b: a @ b, fill(left, right, dtype=dtype), signature)


def products():
    for dtype in ("float32", "float64", "complex128"):
        for n in (16, 64, 256, 1024):
            yield product(f"{n}x{n}", dtype, (n, n), (n, n))
    for n in (512, 2048):
        yield product(f"{n}x{n}", "float64", (n, n), (n, n))
    yield product("1024 of 16x16", "float64", (1024, 16, 16), (1024, 16, 16))
    yield product("32 of 64x64", "complex128", (32, 64, 64), (32, 64, 64))
    yield product("16384x32 by 32x16", "float64", (16384, 32), (32, 16))
    yield product("16x16384 by 16384x16", "float64", (16, 16384), (16384, 16))
    yield product("1024x1024 by a vector", "float64", (1024, 1024), (1024,))


def permutations(shapes=((4, 32), (6, 10), (10, 4), (20, 2)), fill=_normal):
    for rank, size in shapes:
        axes = tuple(map(int, np.random.default_rng(rank).permutation(rank)))
        axes = axes[::-1] if axes[-1] == rank - 1 else axes
        signature = (f"[{', '.join(f'n{axis}' for axis in range(rank))}]",)
        formula = partial(lambda axes, xp, x: xp.transpose(x, axes), axes)
        yield Case(f"{rank} axes of {size}", formula, fill((size,) * rank), signature)


def fused(shape=(1024, 1024), fill=_normal):
    def bumps(axis, xp, x):
        return xp.sum(xp.tanh(x) * xp.exp(-x * x), axis)

    case = partial(Case, is_fusible=True)
    yield case("`a * b + a`", lambda _, a, b: a * b + a, fill(shape, shape), ("[m, n]", "[m, n]"))
    for axis in (0, 1, (0, 1)):
        yield case(f"`sum(tanh(x) * exp(-x*x), {axis})`", partial(bumps, axis), fill(shape), ("[m, n]",))
    yield case("softmax", lambda xp, x: xp.softmax(x, -1), fill(shape), ("[m, n]",))
    yield case("logsumexp", lambda xp, x: xp.logsumexp(x, -1), fill(shape), ("[m, n]",))


def layers():
    def perceptron(xp, x, w1, b1, w2, b2, w3):
        return xp.tanh(xp.tanh(x @ w1 + b1) @ w2 + b2) @ w3

    def attention(xp, q, k, v):
        return xp.softmax(q @ k.mT / 8, -1) @ v

    x, *weights = _normal((256, 256), (256, 512), (512,), (512, 512), (512,), (512, 10), dtype=np.float32)
    arrays, signature = (x, *(w / 16 for w in weights)), ("[n, a]", "[a, b]", "[b]", "[b, c]", "[c]", "[c, d]")
    yield Case("MLP 256-512-512-10 on 256 rows", perceptron, arrays, signature, [1, 2, 3, 4, 5], is_fusible=True)
    heads = _normal(*[(8, 256, 64)] * 3, dtype=np.float32)
    yield Case("attention, 8 heads of 256x64", attention, heads, ("[h, n, d]",) * 3, is_fusible=True)


def indexing():
    (table, updates), rows = _normal((20_000, 64), (50_000, 64)), RANDOM.integers(0, 20_000, 50_000)
    signature = ("[n, d]", "[k]", "[k, d]")
    yield Case("gather 50,000 rows of 20,000x64", lambda xp, *a: xp.take(*a), (table, rows), signature[:2])
    yield Case("scatter-add as many", lambda xp, *a: xp.add_at(*a), (table, rows, updates), signature)


def scans():
    def driven(xp, state, rates, forces):
        def step(x, force):
            x = rates * x - 0.001 * x * x + force
            return x, x

        return xp.scan(step, state, forces)[1]

    def recurrent(xp, state, weights, inputs):
        def step(x, given):
            x = xp.tanh(weights @ x + given)
            return x, x

        return xp.scan(step, state, inputs)[1]

    state, weights, inputs = _normal((16,), (16, 16), (1000, 16))
    arrays = state, np.linspace(0.5, 0.9, 16), inputs
    yield Case("1,000 elementwise steps on 16 values", driven, arrays, ("[n]", "[n]", "[t, n]"))
    yield Case("1,000 steps of `tanh(w @ x + u)`", recurrent, (state, weights / 8, inputs), ("[n]", "[n, n]", "[t, n]"))


def factorizations():
    """Squares make each function independent of the signs that a library gives its vectors."""

    def by_svd(xp, a, weights):
        u, s, vh = xp.linalg.svd(a, full_matrices=False)
        return (weights * (u * u + vh * vh)).sum() + s.sum()

    def by_qr(xp, a, weights):
        q, r = xp.linalg.qr(a)
        return (weights * (q * q + r * r)).sum()

    def by_eigh(xp, a, weights):
        w, v = xp.linalg.eigh(a + a.T)
        return (weights * v * v).sum() + (w * w).sum()

    for n in (4, 256):
        for name, loss in (("svd", by_svd), ("qr", by_qr), ("eigh", by_eigh)):
            yield Case(f"{name} of {n}x{n}", loss, _normal((n, n), (n, n)), ("[n, n]",) * 2, [0])
